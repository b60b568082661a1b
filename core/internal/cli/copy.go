package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/oneoff"
	"github.com/xflow-etl/xflow/core/internal/status"
)

type copyFlags struct {
	request                    oneoff.Request
	reading                    readingFlags
	run                        runFlags
	parent                     string
	printHCL, restart, discard bool
}

func (a *app) copyCommand() *cobra.Command {
	f := copyFlags{run: runFlags{once: true, drain: 10 * time.Second}}
	f.run.observe.pace.Silence = status.DefaultSilence
	f.run.observe.unsaid = []string{"made identities", "running"}
	cmd := &cobra.Command{
		Use: "copy SOURCE TARGET", Short: "Copy a file, a folder or a database to another, with no pipeline to write", Args: cobra.ExactArgs(2),
		Long: `Copy a file, a folder or a database to another, with no pipeline to write.

A database is postgres://user@host/name, mysql://user@host/name or sqlite:PATH. Other users can see
arguments, so put a URL that has a password in a variable, and write env:NAME.

The source is only read. If the copy is stopped, the same command resumes it.`,
		Example: `  xflow copy readings.csv env:PG_URL --table readings --key id
  xflow copy sqlite:shop.db orders.xlsx --table orders
  xflow copy orders.xlsx orders.csv
  xflow copy env:OLD_URL env:NEW_URL --set load.schema=full`,
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := f.plan(args)
			if err == nil && f.discard {
				err = a.discardCopy(cmd, &f, plan)
			} else if err == nil {
				err = a.copy(cmd, &f, plan)
			}
			if _, wrong := errors.AsType[oneoff.UsageError](err); wrong {
				return exitError{exitUsage, errors.New(printableLines(err.Error()))}
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.request.Tables, "table", nil, "a `table` to read, and may repeat (default: all); or the table that files fill (default: each file's name)")
	flags.StringArrayVar(&f.request.Key, "key", nil, "a `column` that identifies a row, so that it replaces the target's; repeat it for several")
	flags.BoolVar(&f.request.Append, "append", false, "add the rows to a table that has some already, although there is no key")
	flags.StringVar(&f.request.Existing, "existing", "", "`replace` a file that is in the way, or keep both; replace also lets rows replace those with the same primary key (default: refuse)")
	flags.StringVar(&f.request.To, "to", "", "the `format` to write, where the extension does not tell: csv, jsonl, json, xml or xlsx")
	f.reading.register(cmd, "another setting of the parser, as `NAME=VALUE`; or format.NAME=VALUE, or load.NAME=VALUE")
	flags.BoolVar(&f.printHCL, "print-hcl", false, "print the pipeline for xflow run, and copy nothing")
	flags.BoolVar(&f.restart, "restart", false, "drop what an unfinished copy has set aside, and copy everything again")
	flags.BoolVar(&f.discard, "discard", false, "give up an unfinished copy, with what it has set aside, and copy nothing")
	flags.StringVar(&f.parent, "state", "", "the `folder` in which an unfinished copy is kept (default: $XDG_STATE_HOME, or ~/.local/state)")
	f.run.registerWaits(cmd)
	// It fails only for a flag that is missing. Elsewhere, --to names a node.
	_ = cmd.RegisterFlagCompletionFunc("to", fileFormats)
	return cmd
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func (f *copyFlags) plan(args []string) (*oneoff.Plan, error) {
	if (f.printHCL && f.restart) || (f.discard && (f.printHCL || f.restart)) {
		return nil, usageError("give only one of --print-hcl, --restart and --discard")
	}
	parse, others, err := f.reading.read("format", "load")
	if err != nil {
		return nil, err
	}
	r := f.request
	r.Source, r.Target = args[0], args[1]
	r.From, r.Parse = f.reading.from, parse
	r.Format, r.Load = others["format"], others["load"]
	newPlan := oneoff.New
	if f.discard {
		newPlan = oneoff.Identify
	}
	plan, err := newPlan(r)
	if err != nil {
		return nil, err
	}
	return plan, plan.Export()
}

func (a *app) copy(cmd *cobra.Command, f *copyFlags, plan *oneoff.Plan) (err error) {
	log, _ := forTerminal(a.log, nil)
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	reader, end, err := f.run.plugins.startReader(ctx, log)
	if err != nil {
		return err
	}
	defer end()
	if err := plan.Validate(ctx, reader); err != nil {
		return err
	}
	if left, example := plan.Left(); left > 0 {
		log.Warn("files whose names tell no format are left out; --from reads every file", "files", left, "first", example)
	}
	if f.printHCL {
		_, err = io.WriteString(cmd.OutOrStdout(), plan.HCL())
		return err
	}

	host := copyHost{app: a, plugins: f.run.plugins}
	job, err := f.open(ctx, plan, host)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	start, err := job.Prepare(ctx, reader, f.restart)
	if err != nil {
		return err
	}
	// The run has plugins of its own, and drains at a signal.
	end()
	stop()
	announce(log, job, start)
	if start != oneoff.Finished {
		if err := a.runCopy(cmd, f, job, host); err != nil {
			f.survey(cmd.Context(), log, job)
			return err
		}
	}
	if err := job.Finish(cmd.Context()); err != nil {
		return fmt.Errorf("all is copied, but: %w; run the same command again to finish", err)
	}
	return nil
}

// surveyPatience keeps a target that hangs from holding up a copy that has failed.
const surveyPatience = 10 * time.Second

// survey only warns of a failure, which leaves the job as a kill would.
func (f *copyFlags) survey(ctx context.Context, log *slog.Logger, job *oneoff.Job) {
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	reader, end, err := f.run.plugins.startReader(ctx, log)
	if err == nil {
		defer end()
		err = job.Survey(ctx, reader)
	}
	if err != nil {
		log.Warn("could not note what has arrived at the target", "error", err)
	}
}

func (f *copyFlags) open(ctx context.Context, plan *oneoff.Plan, host copyHost) (job *oneoff.Job, err error) {
	if f.parent == "" {
		if f.parent, err = oneoff.DefaultParent(); err != nil {
			return nil, err
		}
	}
	return oneoff.Open(ctx, plan, f.parent, host)
}

func (a *app) discardCopy(cmd *cobra.Command, f *copyFlags, plan *oneoff.Plan) error {
	job, err := f.open(cmd.Context(), plan, copyHost{app: a, plugins: f.run.plugins})
	if err != nil {
		return err
	}
	found, err := job.Discard(cmd.Context())
	if err := errors.Join(err, job.Close()); err != nil {
		return err
	}
	text := "There is no such unfinished copy."
	if found {
		text = "Discarded. What had arrived stays at the target."
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

func announce(log *slog.Logger, job *oneoff.Job, start oneoff.Start) {
	message := map[oneoff.Start]string{
		oneoff.Resuming: "resuming an earlier copy; --restart begins again",
		oneoff.Retrying: "retrying only what an earlier copy left; --restart reads the source again",
		oneoff.Finished: "an earlier copy is complete, and only its state is left to remove",
	}[start]
	if message != "" {
		log.Warn(message, "begun", job.Begun().Format(time.RFC3339))
	}
}

// runCopy runs a job's pipeline. It fails unless the target is right, with nothing set aside by this run or an earlier one.
func (a *app) runCopy(cmd *cobra.Command, f *copyFlags, job *oneoff.Job, host copyHost) error {
	dir := shellWord(job.Dir())
	f.run.observe.files = " " + dir
	verdict := a.run(cmd.Context(), &f.run, []string{job.Dir()})
	if verdict != nil && statusOf(verdict) != exitAside {
		return fmt.Errorf("%w\nThe same command resumes the copy, and with --discard gives it up. Its state is in %s", verdict, dir)
	}
	items, err := host.CountAside(job.Dir())
	if err != nil || (items == 0 && verdict == nil) {
		return err
	}
	if err := job.Keep(); err != nil {
		return err
	}
	if items == 0 {
		return fmt.Errorf("%w\nSee why with: xflow doubts %s\nMend the cause and run the same command again, or add --discard to accept the target as it is", verdict, dir)
	}
	return exitError{exitAside, fmt.Errorf(`done, with %s set aside; the rest has arrived
  To see why:         xflow aside list %[2]s
  To have the rows:   xflow aside export %[2]s --out FOLDER
  To retry them:      the same command, once the target is mended
  To copy all again:  the same command with --restart, once the source or the flags are mended
  To give them up:    the same command with --discard`, count(items, "item"), dir)}
}
