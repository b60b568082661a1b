package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
)

type routeReport struct {
	Pipeline string `json:"pipeline"`
	Task     string `json:"task"`
	From     string `json:"from"`
	To       string `json:"to"`
	Origin   string `json:"origin"`
	// Onward is the task under which a transforming hub sends the data on.
	Onward   string   `json:"onward,omitempty"`
	Path     []string `json:"path"`
	Priority int      `json:"priority"`
	Lane     string   `json:"lane"`
	// Queues are those of the broker that packets pass, in order.
	Queues []string      `json:"queues"`
	Stages packet.Stages `json:"stages"`
}

func routesCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{Use: "routes [FILES]", Short: "Show the routing table: each stream, and the nodes that it passes"}
	f.register(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := f.structure(args)
		if err != nil {
			return err
		}
		routes := []routeReport{}
		for _, s := range route.New(c).Streams {
			routes = append(routes, describeRoute(s))
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), struct {
				Routes []routeReport `json:"routes"`
			}{routes})
		}
		rows := [][]string{{"TASK", "PATH", "LANE", "STAGES"}}
		for _, r := range routes {
			rows = append(rows, []string{r.Task, strings.Join(r.Path, " -> "), r.Lane, stageCodes(r.Stages)})
		}
		return printTable(cmd.OutOrStdout(), rows)
	}
	return cmd
}

func describeRoute(s *route.Stream) routeReport {
	r := routeReport{
		Pipeline: s.Pipeline.Name, Task: s.Task, From: s.From, To: s.To, Origin: s.Origin, Onward: s.Onward, Path: s.Path,
		Priority: s.Pipeline.Priority, Lane: string(s.Lane()), Queues: []string{}, Stages: s.Pipeline.Stages(),
	}
	for _, node := range s.Path {
		if q, _ := s.Forward(node); s.From != s.To && !slices.Contains(r.Queues, q.String()) {
			r.Queues = append(r.Queues, q.String())
		}
	}
	return r
}

func stageCodes(stages packet.Stages) string {
	codes := make([]string, len(stages))
	for i, s := range stages {
		if codes[i] = s.Code; s.Code != s.Plugin {
			codes[i] += " (" + s.Plugin + ")"
		}
	}
	return strings.Join(codes, ", ")
}

func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
