package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// shownRows is how many rows of a table the text report names.
const shownRows = 50

func (a *app) verifyCommand() *cobra.Command {
	var f stateFlags
	run := runFlags{idle: true}
	cmd := &cobra.Command{
		Use: "verify PIPELINE [FILES]", Short: "Compare source and target tables by checksums, and name the rows that differ", Args: cobra.MinimumNArgs(1),
		Long: `Compare source and target tables by checksums, and name the rows that differ.

Run it where the source's node is; the recipients must be running, or have their
state here too. Changes that are waiting are sent first. The exit status is 1 if rows differ.`,
	}
	f.register(cmd)
	run.registerLink(cmd)
	repair := cmd.Flags().Bool("repair", false, "make the rows that differ at the target as they are at the source")
	deleteExtra := cmd.Flags().Bool("delete-extra", false, "with --repair, also delete extra rows from tables that had rows before the pipeline first wrote to them")
	to := cmd.Flags().String("to", "", "compare only with this recipient `node`")
	only := tableFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := run.check(cmd); err != nil {
			return err
		}
		action := node.Verify
		switch {
		case *deleteExtra && !*repair:
			return usageError("--delete-extra needs --repair")
		case *deleteExtra:
			action = node.Reclaim
		case *repair:
			action = node.Repair
		}
		c, clients, err := f.visit(args[1:])
		if err != nil {
			return err
		}
		defer clients.Close()
		streams, err := clients.Sent(c, args[0], *to)
		if err == nil {
			err = checkComparable(streams, *repair)
		}
		if err != nil {
			return err
		}
		run.configFlags = f.configFlags
		_, replies, err := a.askSenders(cmd.Context(), &run, args[1:], streams, node.Request{Action: action, Tables: *only})
		tables := []verify.TableReport{}
		for _, reply := range replies {
			tables = append(tables, reply.Tables...)
		}
		if *asJSON && err == nil {
			err = printJSON(cmd.OutOrStdout(), map[string]any{"equal": verify.Verdict(tables) == nil, "tables": tables})
		} else if !*asJSON {
			printTables(cmd.OutOrStdout(), tables)
		}
		if err != nil {
			return err
		}
		return verify.Verdict(tables)
	}
	return cmd
}

func checkComparable(streams []site.SentStream, repair bool) error {
	for _, s := range streams {
		if err := verify.Comparable(s.Stream); err != nil {
			return exitError{exitUsage, err}
		}
		if repair && s.Pipeline.TwoWay() && s.From != streams[0].From {
			return usageError("this pipeline is two-way; say with --node which side is right")
		}
	}
	return nil
}

func tableFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("table", nil, "only this `table`, by name or pattern; repeat it for several")
}

// askSenders puts a request to the sender of each stream that its tables concern, and returns those streams
// with their replies. If a sender is not running, the nodes that are not are run for this alone.
func (a *app) askSenders(ctx context.Context, run *runFlags, files []string, streams []site.SentStream, r node.Request) ([]site.SentStream, []node.Reply, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if run.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, run.timeout, exitError{exitTimeout, errors.New("--timeout passed")})
		defer cancel()
	}
	host := a.host(run, files)
	streams, err := site.KeepToTables(ctx, streams, r.Tables, host)
	if err != nil {
		return nil, nil, err
	}
	replies, err := site.AskSenders(ctx, streams, r.Action, host)
	return streams, replies, err
}

func printTables(w io.Writer, tables []verify.TableReport) {
	printDifferences(w, tables)
	var traffic int64
	for _, t := range tables {
		traffic += t.Bytes
	}
	if traffic > 0 {
		fmt.Fprintf(w, "Comparing took %s of messages.\n", humanize.Bytes(uint64(traffic)))
	}
}

func printDifferences(w io.Writer, tables []verify.TableReport) {
	for _, t := range tables {
		state := "equal"
		switch {
		case t.Skipped != "":
			state = "not compared: " + t.Skipped
		case t.Left != nil:
			state = fmt.Sprintf("%d differed, %d repaired", t.Differing, max(t.Differing-*t.Left, 0))
		case t.Differing > 0:
			state = fmt.Sprintf("%d differ", t.Differing)
		}
		if t.Skipped == "" {
			state = count(int(t.SourceRows), "row") + ", " + state
		}
		if t.Changing > 0 {
			state += fmt.Sprintf("; %d were being written, and are not judged", t.Changing)
		}
		if t.Others > 0 || (t.Shared && t.TargetRows > t.SourceRows) {
			state += "; the target's other rows are not judged"
		}
		fmt.Fprintf(w, "%s -> %s  %s: %s\n", t.From, t.To, printable(t.Table), state)
		for _, d := range t.Rows[:min(len(t.Rows), shownRows)] {
			var key []string
			for i, value := range d.Key[:min(len(d.Key), len(t.Key))] {
				key = append(key, t.Key[i]+"="+value)
			}
			fmt.Fprintf(w, "  %-9s  %s\n", d.Kind, printable(strings.Join(key, ", ")))
		}
		if t.Differing > shownRows {
			fmt.Fprintf(w, "  and %d more\n", t.Differing-shownRows)
		}
	}
}
