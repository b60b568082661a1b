package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/preview"
	"github.com/xflow-etl/xflow/core/internal/site"
)

func (a *app) schemaCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "schema PIPELINE [FILES]", Short: "Print the DDL of a pipeline's target, and what cannot be carried", Args: cobra.MinimumNArgs(1),
		Long: "Print the statements by which a pipeline's loads would make their tables in an empty database, and list what cannot be carried.\n" +
			"It changes nothing. This machine must be able to reach both the source and the target.",
	}
	f.register(cmd)
	f.plugins.register(cmd)
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "only the loads at this `node`; repeat it for several")
	load := cmd.Flags().String("load", "", "only the load block of this `name`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := f.structure(args[1:])
		if err != nil {
			return err
		}
		log, _ := forTerminal(a.log, nil)
		choice, err := f.choice(args[1:], log)
		if err != nil {
			return err
		}
		loads, err := site.Schema(cmd.Context(), choice, c, args[0], *load)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), schemaReport(loads))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), schemaScript(loads))
		return err
	}
	return cmd
}

// schemaScript returns SQL, in which all but the statements is comments.
func schemaScript(loads []preview.Load) string {
	var sections []string
	for _, l := range loads {
		var b strings.Builder
		writeComment(&b, fmt.Sprintf("Load %q at %s.", l.Block, l.Node))
		for _, note := range l.Notes {
			writeComment(&b, note)
		}
		// Those of several lines stand apart.
		apart := true
		for _, statement := range l.Statements {
			long := strings.Contains(statement, "\n")
			if apart || long {
				b.WriteString("\n")
			}
			b.WriteString(statement + ";\n")
			apart = long
		}
		if len(l.Omitted) > 0 {
			b.WriteString("\n")
			writeComment(&b, "Not carried, or not wholly:")
		}
		for _, o := range l.Omitted {
			if o.Table != "" {
				o.Text = fmt.Sprintf("table %q: %s", o.Table, o.Text)
			}
			writeComment(&b, "  "+o.Text)
		}
		sections = append(sections, b.String())
	}
	return strings.Join(sections, "\n")
}

// writeComment keeps text to one line, so that none of it can be run.
func writeComment(b *strings.Builder, text string) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	b.WriteString("-- " + text + "\n")
}

type loadSchema struct {
	Node       string           `json:"node"`
	Block      string           `json:"block"`
	Statements []string         `json:"statements"`
	Omitted    []schemaOmission `json:"omitted"`
	Notes      []string         `json:"notes"`
}

type schemaOmission struct {
	Table string `json:"table,omitempty"`
	Text  string `json:"text"`
}

func schemaReport(loads []preview.Load) map[string][]loadSchema {
	var list []loadSchema
	for _, l := range loads {
		out := loadSchema{
			Node: l.Node, Block: l.Block,
			Statements: append([]string{}, l.Statements...), Omitted: []schemaOmission{}, Notes: append([]string{}, l.Notes...),
		}
		for _, o := range l.Omitted {
			out.Omitted = append(out.Omitted, schemaOmission(o))
		}
		list = append(list, out)
	}
	return map[string][]loadSchema{"loads": list}
}
