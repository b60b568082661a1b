package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
)

type waitReport struct {
	Task string `json:"task"`
	From string `json:"from"`
	To   string `json:"to"`
	// Retired is set for a recipient that gets nothing, and so was not waited for.
	Retired bool `json:"retired,omitempty"`
	// Concerns name what is set aside or in doubt.
	Concerns []string `json:"concerns,omitempty"`
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait PIPELINE [FILES]", Short: "Return once all that the source has committed is applied", Args: cobra.MinimumNArgs(1),
		Long: `Return once all that the source has committed is applied. Later writes are not waited for.

Run it where the source's node is. If that is not running, the pipeline is run meanwhile.
The exit status is 1 if a stream stays held or is paused, 3 if something is
set aside or in doubt, and 4 if --timeout passes.`,
	}
	f := newAwaitFlags(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		streams, replies, err := f.await(a, cmd, args, node.Request{Action: node.Wait}, func([]site.SentStream) error { return nil })
		if err != nil {
			return err
		}
		var reports []waitReport
		for i, s := range streams {
			reports = append(reports, waitReport{Task: s.Task, From: s.From, To: s.To, Retired: replies[i].IsRetired, Concerns: replies[i].Status.Concerns})
		}
		if !slices.ContainsFunc(reports, func(r waitReport) bool { return !r.Retired }) {
			return fmt.Errorf("nothing is applied, since %s is retired; xflow resync brings it back", reports[0].To)
		}
		right := !slices.ContainsFunc(reports, func(r waitReport) bool { return len(r.Concerns) > 0 })
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), map[string]any{"right": right, "streams": reports})
		} else {
			printWaits(cmd.OutOrStdout(), reports)
		}
		if err == nil && !right {
			return exitError{exitAside, fmt.Errorf("%s has caught up, but something is set aside or in doubt", args[0])}
		}
		return err
	}
	return cmd
}

func printWaits(w io.Writer, reports []waitReport) {
	for _, r := range reports {
		switch {
		case r.Retired:
			fmt.Fprintf(w, "%s -> %s  %s: not waited for, since %s is retired\n", r.From, r.To, r.Task, r.To)
		case len(r.Concerns) == 0:
			fmt.Fprintf(w, "%s -> %s  %s: all is applied\n", r.From, r.To, r.Task)
		default:
			fmt.Fprintf(w, "%s -> %s  %s: caught up, but\n", r.From, r.To, r.Task)
			printConcerns(w, r.Concerns)
		}
	}
}

func printConcerns(w io.Writer, concerns []string) {
	for _, concern := range concerns {
		fmt.Fprintln(w, " ", printable(concern))
	}
}
