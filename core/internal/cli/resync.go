package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
)

// A sentStream is a stream whose sender has state here.
type sentStream struct {
	*route.Stream
	sender nodeState
}

// sent returns those of a pipeline, to one recipient unless that is empty.
func (states nodeStates) sent(c *config.Config, pipeline, to string) ([]sentStream, error) {
	p, err := checkPipeline(c, pipeline)
	if err != nil {
		return nil, err
	}
	var streams []sentStream
	var senders, recipients []string
	for _, s := range route.New(c).Streams {
		if s.Pipeline != p {
			continue
		}
		if recipients = append(recipients, s.To); to != "" && s.To != to {
			continue
		}
		senders = append(senders, s.From)
		if i := slices.IndexFunc(states, func(n nodeState) bool { return n.name == s.From }); i >= 0 {
			streams = append(streams, sentStream{s, states[i]})
		}
	}
	switch {
	case len(senders) == 0:
		return nil, usageError("pipeline %q sends nothing to %q. %s", pipeline, to, config.Suggest(to, slices.Compact(slices.Sorted(slices.Values(recipients)))))
	case len(streams) == 0:
		return nil, usageError("this is done by the sender, %s, which has not run with this state folder; use its machine, or --state", senders[0])
	}
	return streams, nil
}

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
		c, states, err := f.visit(args[1:])
		if err != nil {
			return err
		}
		defer states.close()
		streams, err := states.sent(c, args[0], *to)
		if err != nil {
			return err
		}
		var reports []resyncReport
		for _, s := range streams {
			// A stream that has never run begins with a copy by itself.
			if _, err := s.sender.alter(cmd.Context(), node.Request{Action: node.Resync, Task: s.Task, Recipient: s.To}); err != nil {
				return err
			}
			reports = append(reports, resyncReport{s.Task, s.From, s.To})
			if when := map[bool]string{true: "is sending", false: "will, when it next runs, send"}; !*asJSON {
				fmt.Fprintf(cmd.OutOrStdout(), "%s %s %s a fresh copy of %s.\n", s.From, when[s.sender.Running()], s.To, s.Task)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]resyncReport{"streams": reports})
		}
		return nil
	}
	return cmd
}
