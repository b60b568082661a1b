package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
)

type resyncReport struct {
	Task string `json:"task"`
	From string `json:"from"`
	To   string `json:"to"`
}

func resyncCommand() *cobra.Command {
	var f stateFlags
	cmd := &cobra.Command{
		Use: "resync PIPELINE --to NODE [FILES]", Short: "Send a recipient a fresh copy of all that the source holds", Args: cobra.MinimumNArgs(1),
		Long: "Send a recipient a fresh copy of all that the source holds. It deletes nothing there.\nRun it where the sender is; a sender that is not running makes the copy when it next runs.",
	}
	f.register(cmd)
	to := cmd.Flags().String("to", "", "the recipient `node`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *to == "" {
			return usageError("--to must name the recipient")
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
		var reports []resyncReport
		for _, s := range streams {
			// A stream that has never run begins with a copy by itself.
			if _, err := s.Sender.Alter(cmd.Context(), node.Request{Action: node.Resync, Task: s.Task, Recipient: s.To}); err != nil {
				return err
			}
			reports = append(reports, resyncReport{s.Task, s.From, s.To})
			if when := map[bool]string{true: "is sending", false: "will, when it next runs, send"}; !*asJSON {
				fmt.Fprintf(cmd.OutOrStdout(), "%s %s %s a fresh copy of %s.\n", s.From, when[s.Sender.Running()], s.To, s.Task)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]resyncReport{"streams": reports})
		}
		return nil
	}
	return cmd
}
