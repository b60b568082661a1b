package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
	"github.com/xflow-etl/xflow/core/internal/store"
)

type retireReport struct {
	Node string `json:"node"`
	store.Retired
}

func retireCommand() *cobra.Command {
	var f stateFlags
	cmd := &cobra.Command{
		Use: "retire NODE [FILES]", Short: "Give up a recipient for good, and drop what waits for it", Args: cobra.MinimumNArgs(1),
		Long: `Give up a recipient for good, and drop what waits for it.

Run it where each sender is. The senders stop waiting for NODE, so a source with
after = "delete" may then delete files that NODE never had. xflow resync brings it back.`,
	}
	f.register(cmd)
	pipeline := cmd.Flags().String("pipeline", "", "only in this `pipeline`, which the files need no longer have")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, clients, err := f.visit(args[1:])
		if err != nil {
			return err
		}
		defer clients.Close()
		if p, err := site.FindPipeline(c, *pipeline); err == nil {
			*pipeline = p.ID
		}
		var reports []retireReport
		for _, s := range clients {
			reply, err := s.Alter(cmd.Context(), node.Request{Action: node.Retire, Recipient: args[0], Pipeline: *pipeline})
			if err != nil {
				return err
			}
			if r := reply.Retired; r.Streams > 0 {
				if reports = append(reports, retireReport{s.Node, r}); !*asJSON {
					fmt.Fprintf(cmd.OutOrStdout(), "%s has retired %s from %s, and dropped %s.\n", s.Node, args[0], count(r.Streams, "stream"), count(r.Packets, "unsigned packet"))
				}
			}
		}
		if len(reports) == 0 {
			return usageError("no node that has run here sends to %q", args[0])
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]retireReport{"senders": reports})
		}
		return nil
	}
	return cmd
}
