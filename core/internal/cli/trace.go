package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/trace"
)

type traceReport struct {
	Journeys []trace.Journey `json:"journeys"`
	// More is set if the limit left some out.
	More     bool     `json:"more"`
	Exported []string `json:"exported,omitempty"`
}

func traceCommand() *cobra.Command {
	var f stateFlags
	cmd := &cobra.Command{
		Use: "trace EVENT-OR-FILE [FILES]", Short: "Show where a file or a packet has been, and who has signed for it", Args: cobra.MinimumNArgs(1),
		Long: `Show where a file or a packet has been, and who has signed for it.

Give an event ID, or the name of a file or a table. A file's folders may be left
out; if no name is the same, those that contain the text are shown. The newest
comes first. It reads the task logs of the nodes that have run here.`,
		Example: `  xflow trace report.csv
  xflow trace report.csv --export receipts && xflow inspect receipts/bureau-*.receipt .`,
	}
	f.register(cmd)
	limit := cmd.Flags().Int("limit", 3, "show at most this `number` of files, versions or packets")
	export := cmd.Flags().String("export", "", "write each recipient's signed receipt into this `folder`, for xflow inspect")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit < 1 || *limit > 1_000_000 || args[0] == "" {
			return usageError("give a name or an event ID, and a --limit from 1 to 1000000")
		}
		c, err := f.structure(args[1:])
		if err != nil {
			return err
		}
		scene, leave, err := f.look(cmd.Context(), c, status.Options{}, nil)
		defer leave()
		if err != nil {
			return err
		}
		var r traceReport
		if r.Journeys, r.More, err = trace.Find(scene, trace.Query{Text: args[0], Limit: *limit}); err != nil {
			return err
		}
		if *export != "" {
			if err := r.export(*export); err != nil {
				return err
			}
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), r)
		} else {
			err = terminal.Open(cmd.OutOrStdout()).Print(r.lines()...)
		}
		switch {
		case len(scene.Folders) == 0:
			return fmt.Errorf("no node has run with the state folder %s; if one has run here, give its --state", f.state)
		case len(r.Journeys) == 0:
			return fmt.Errorf("the task logs here have nothing like %q; it has not been read yet, has only been relayed here, or is older than they reach", args[0])
		case *export != "" && len(r.Exported) == 0:
			return fmt.Errorf("there is no receipt to export; the sender has one once all of %q has arrived", args[0])
		}
		return err
	}
	return cmd
}

// export names each receipt by its signer and its own event, so that none overwrites another.
func (r *traceReport) export(dir string) error {
	done := map[string]bool{}
	for _, j := range r.Journeys {
		for _, o := range j.Outcomes {
			p, err := packet.Parse(o.Receipt)
			if err != nil {
				continue
			}
			// The recipient chose the event ID, so it must not choose a path.
			path := filepath.Join(dir, fmt.Sprintf("%s-%s.receipt", o.Node, packet.Digest(p.Event, p.Body)[:12]))
			if done[path] {
				continue
			}
			if err := os.MkdirAll(dir, 0o777); err != nil {
				return err
			}
			if err := os.WriteFile(path, o.Receipt, 0o666); err != nil {
				return err
			}
			done[path], r.Exported = true, append(r.Exported, path)
		}
	}
	return nil
}

func (r *traceReport) lines() (lines []terminal.Line) {
	for i, j := range r.Journeys {
		if i > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, j.Lines()...)
	}
	if r.More || len(r.Exported) > 0 {
		lines = append(lines, nil)
	}
	if r.More {
		lines = append(lines, terminal.Line{terminal.Faint.Say("There are older ones; raise --limit to see them.")})
	}
	for _, path := range r.Exported {
		lines = append(lines, terminal.Line{{Text: "Wrote " + path}})
	}
	return lines
}
