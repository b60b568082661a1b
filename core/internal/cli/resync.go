package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
)

type resyncReport struct {
	Task string `json:"task"`
	From string `json:"from"`
	To   string `json:"to"`
	// Tables is empty for all of them.
	Tables []string `json:"tables,omitempty"`
}

func (a *app) resyncCommand() *cobra.Command {
	var f stateFlags
	run := runFlags{idle: true}
	cmd := &cobra.Command{
		Use: "resync PIPELINE --to NODE [FILES]", Short: "Send a recipient a fresh copy of all that the source holds", Args: cobra.MinimumNArgs(1),
		Long: "Send a recipient a fresh copy of all that the source holds. It deletes nothing there.\nRun it where the sender is; a sender that is not running makes the copy when it next runs.",
	}
	f.register(cmd)
	to := cmd.Flags().String("to", "", "the recipient `node`")
	run.registerLink(cmd)
	only := tableFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *to == "" {
			return usageError("--to must name the recipient")
		}
		if err := run.check(cmd); err != nil {
			return err
		}
		c, clients, err := f.visit(args[1:])
		if err != nil {
			return err
		}
		defer clients.Close()
		streams, err := clients.Sent(c, args[0], *to)
		if err != nil {
			return err
		}
		run.configFlags = f.configFlags
		streams, replies, err := a.resync(cmd.Context(), &run, args[1:], streams, *only)
		if err != nil {
			return err
		}
		var reports []resyncReport
		for i, s := range streams {
			reports = append(reports, resyncReport{Task: s.Task, From: s.From, To: s.To, Tables: replies[i].Copied})
			what := cmp.Or(printable(strings.Join(replies[i].Copied, ", ")), s.Task)
			if when := map[bool]string{true: "is sending", false: "will, when it next runs, send"}; !*asJSON {
				fmt.Fprintf(cmd.OutOrStdout(), "%s %s %s a fresh copy of %s.\n", s.From, when[s.Sender.Running()], s.To, what)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]resyncReport{"streams": reports})
		}
		return nil
	}
	return cmd
}

// resync has the senders start their copies, and returns the streams that get one.
// Only a node that runs can tell which tables its source has.
func (a *app) resync(ctx context.Context, run *runFlags, files []string, streams []site.SentStream, tables []string) ([]site.SentStream, []node.Reply, error) {
	if len(tables) > 0 {
		if s := streams[0]; s.From != s.Origin {
			return nil, nil, usageError("--table: %s has no tables, since it only passes on what %s sends; give --to %s there", s.From, s.Origin, s.From)
		}
		return a.askSenders(ctx, run, files, streams, node.Request{Action: node.Resync, Tables: tables})
	}
	for _, s := range streams {
		// A stream that has never run begins with a copy by itself.
		if _, err := s.Sender.Alter(ctx, node.Request{Action: node.Resync, Task: s.Task, Recipient: s.To}); err != nil {
			return nil, nil, err
		}
	}
	return streams, make([]node.Reply, len(streams)), nil
}
