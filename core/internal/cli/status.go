package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/site"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/trace"
	"github.com/xflow-etl/xflow/internal/pause"
)

// paceFlags say when waiting is a fault.
type paceFlags status.Options

func (f *paceFlags) register(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.Silence, "silence", status.DefaultSilence, "how long a receipt may be owed before the stream counts as silent or stalled")
	cmd.Flags().DurationVar(&f.MaxLag, "max-lag", 0, "count it as a problem if a stream is further behind than this")
}

func (f *paceFlags) check() error {
	if f.Silence <= 0 || f.MaxLag < 0 {
		return usageError("--silence and --max-lag must be more than 0")
	}
	return nil
}

type statusFlags struct {
	stateFlags
	pace         paceFlags
	plugins      pluginFlags
	watch, check bool
	json         *bool
}

func (a *app) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use: "status [FILES]", Short: "Show whether each stream flows, and how far behind it is",
		Long: `Show whether each stream flows, and how far behind it is.

It reads the state folder, so it works whether the nodes there run or not.
It also asks each database source what still waits there.
With --check it exits with 0 if all is well, 1 if there is a problem, and 3 if
the only one is that something is set aside or in doubt.`,
	}
	f.register(cmd)
	f.pace.register(cmd)
	f.plugins.register(cmd)
	f.json = jsonFlag(cmd)
	cmd.Flags().BoolVar(&f.watch, "watch", false, "show it afresh every second; with --json, a report to a line")
	cmd.Flags().BoolVar(&f.check, "check", false, "print only the problems, and tell of them by the exit status")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.pace.check(); err != nil {
			return err
		}
		if f.watch && f.check {
			return usageError("--check ends with a verdict, so it cannot go with --watch")
		}
		c, err := f.structure(args)
		if err != nil {
			return err
		}
		prober := &site.Prober{Config: c, StartPlugins: func(ctx context.Context) (*service.Manager, error) { return f.plugins.start(ctx, a.log) }}
		defer prober.Close()
		if f.watch {
			return f.keepShowing(cmd.Context(), prober, cmd.OutOrStdout())
		}
		report, err := f.report(cmd.Context(), prober)
		if err != nil {
			return err
		}
		return f.show(report, cmd.OutOrStdout())
	}
	return cmd
}

// look opens the state of the chosen nodes, with that of their relaying processes, and reports on it.
// prober, which may be nil, asks the sources of those that are stopped.
func (f *stateFlags) look(ctx context.Context, c *config.Config, opts status.Options, prober *site.Prober) (scene trace.Scene, leave func(), err error) {
	nodes, err := site.SelectNodes(c, f.nodes)
	if err != nil {
		return scene, func() {}, err
	}
	clients, err := f.folder().VisitAll(nodes)
	leave = clients.Close
	if err != nil {
		return scene, leave, err
	}
	for _, client := range clients {
		scene.Folders = append(scene.Folders, status.Folder{Node: client.Node, Store: client.Store})
	}
	sights, err := status.Visit(ctx, scene.Folders)
	if err == nil && prober != nil {
		prober.Probe(ctx, scene.Folders, sights)
	}
	// A node that was asked for by name is expected here, even if it has never run.
	for _, name := range f.nodes {
		if !slices.ContainsFunc(sights, func(s status.Sight) bool { return s.Node == name }) {
			sights = append(sights, status.Sight{Live: status.Live{Node: name}})
		}
	}
	scene.Routes = route.New(c)
	scene.Report = status.Build(c, scene.Routes, sights, opts, time.Now())
	return scene, leave, err
}

func (f *statusFlags) report(ctx context.Context, prober *site.Prober) (*status.Report, error) {
	scene, leave, err := f.look(ctx, prober.Config, status.Options(f.pace), prober)
	leave()
	return scene.Report, err
}

func (f *statusFlags) show(r *status.Report, out io.Writer) (err error) {
	screen := terminal.Open(out)
	switch {
	case *f.json:
		err = printJSON(out, r)
	case !f.check:
		err = screen.Print(r.Lines(screen.Columns())...)
	default:
		err = screen.Print(verdictLines(r)...)
	}
	switch {
	case err != nil || !f.check:
		return err
	case len(r.Problems) > 0:
		return errors.New(count(len(r.Problems), "problem"))
	case r.Aside > 0:
		return exitError{exitAside, fmt.Errorf("%s set aside", count(int(r.Aside), "item"))}
	case len(r.Doubts) > 0:
		return exitError{exitAside, errors.New(count(len(r.Doubts), "doubt"))}
	}
	return nil
}

// verdictLines are what --check prints.
func verdictLines(r *status.Report) (lines []terminal.Line) {
	for _, problem := range r.Problems {
		lines = append(lines, terminal.Line{terminal.Bad.Say("PROBLEM: "), {Text: problem}})
	}
	if len(lines) == 0 && r.Aside > 0 {
		lines = append(lines, terminal.Line{terminal.Caution.Say("ASIDE: "), {Text: terminal.Count(r.Aside, "item") + "; see xflow aside list"}})
	}
	for _, d := range r.Doubts {
		lines = append(lines, terminal.Line{terminal.Caution.Say("DOUBT: "), {Text: d.String()}})
	}
	if len(lines) == 0 {
		lines = append(lines, append(terminal.Line{terminal.Good.Say("OK: ")}, r.Tally()...))
	}
	return lines
}

func (f *statusFlags) keepShowing(ctx context.Context, prober *site.Prober, out io.Writer) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	screen := terminal.Open(out)
	for next := time.Now(); pause.For(ctx, time.Until(next)); {
		next = time.Now().Add(time.Second)
		r, err := f.report(ctx, prober)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
		case *f.json:
			err = json.NewEncoder(out).Encode(r)
		default:
			lines := append([]terminal.Line{{terminal.Faint.Say("%s", r.Time.Local().Format(time.DateTime))}}, r.Lines(screen.Columns())...)
			if screen.SetFooter(lines); !screen.IsTerminal() {
				err = screen.Print(append(lines, nil)...)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
