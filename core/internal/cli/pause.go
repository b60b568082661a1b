package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/site"
)

type pauseReport struct {
	Node   string `json:"node"`
	Paused bool   `json:"paused"`
	// Changed is unset if it was so already, and Busy set if a batch is still under way.
	Changed bool `json:"changed"`
	Busy    bool `json:"busy,omitempty"`
}

func pauseCommand() *cobra.Command {
	return switchCommand(node.Pause, &cobra.Command{
		Use: "pause PIPELINE [FILES]", Short: "Stop reading and loading for a pipeline, until it is resumed",
		Long: `Stop reading and loading for a pipeline, until it is resumed.

It acts on the nodes that have state here, running or not, and outlasts restarts. Changes wait
at the source meanwhile, within log_limit. A node on another machine needs its own pause.
The exit status is 4 if a batch is still under way after 30 seconds.`,
	})
}

func resumeCommand() *cobra.Command {
	return switchCommand(node.Resume, &cobra.Command{Use: "resume PIPELINE [FILES]", Short: "Go on with a pipeline that is paused"})
}

func switchCommand(action node.Action, cmd *cobra.Command) *cobra.Command {
	var f stateFlags
	cmd.Args = cobra.MinimumNArgs(1)
	f.register(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, clients, err := f.visit(args[1:])
		if err != nil {
			return err
		}
		defer clients.Close()
		p, err := site.FindPipeline(c, args[0])
		if err != nil {
			return err
		}
		streams := route.New(c).Streams
		var reports []pauseReport
		for _, client := range clients {
			if !slices.ContainsFunc(streams, func(s *route.Stream) bool { return s.Pipeline == p && (s.From == client.Node || s.To == client.Node) }) {
				continue
			}
			reply, err := client.Alter(cmd.Context(), node.Request{Action: action, Pipeline: p.ID})
			if err != nil {
				return err
			}
			report := pauseReport{Node: client.Node, Paused: action == node.Pause, Changed: reply.Known, Busy: reply.Busy}
			reports = append(reports, report)
			if !*asJSON {
				fmt.Fprintln(cmd.OutOrStdout(), report.describe(p.Name))
			}
		}
		if reports == nil {
			return usageError("no node of %q has run with this state folder; use its machine, or --state", p.Name)
		}
		if *asJSON {
			if err := printJSON(cmd.OutOrStdout(), map[string][]pauseReport{"nodes": reports}); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(reports, func(r pauseReport) bool { return r.Busy }) {
			return exitError{exitTimeout, errors.New("a batch is still under way; run this again to wait for it")}
		}
		return nil
	}
	return cmd
}

func (r pauseReport) describe(pipeline string) string {
	format := "%s goes on at %s."
	switch {
	case r.Busy:
		format = "%s is paused at %s, but for a batch that is still under way."
	case r.Paused && r.Changed:
		format = "%s is paused at %s."
	case r.Paused:
		format = "%s was paused already at %s."
	case !r.Changed:
		format = "%s was not paused at %s."
	}
	return fmt.Sprintf(format, pipeline, r.Node)
}
