package cli

import (
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/sdk"
)

type asideReport struct {
	ID       int64     `json:"id"`
	Node     string    `json:"node"`
	Pipeline string    `json:"pipeline"`
	Origin   string    `json:"origin"`
	Stage    string    `json:"stage"`
	Time     time.Time `json:"time"`
	// Kind is "row" or "file".
	Kind   string `json:"kind"`
	Table  string `json:"table,omitempty"`
	File   string `json:"file,omitempty"`
	Sheet  string `json:"sheet,omitempty"`
	Line   int64  `json:"line,omitempty"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Retry is "asked", "automatic" or empty.
	Retry  string        `json:"retry,omitempty"`
	Op     string        `json:"op,omitempty"`
	Values []valueReport `json:"values,omitempty"`
}

// A valueReport has its value as text, in hex if that is not UTF-8 or is bytes.
type valueReport struct {
	Column string  `json:"column"`
	Type   string  `json:"type"`
	Text   *string `json:"text,omitempty"`
	Hex    *string `json:"hex,omitempty"`
}

func reportOn(it aside.Kept) asideReport {
	pipeline, _, _ := strings.Cut(it.Task, "/")
	r := asideReport{
		ID: it.ID, Node: it.Holder.Node, Pipeline: pipeline, Origin: it.Origin, Stage: it.Stage, Time: time.UnixMicro(it.Time).UTC(), Kind: "row",
		Table: it.Table, File: it.File, Sheet: it.Sheet, Line: it.Line, Column: it.Column, Reason: it.Reason,
	}
	if it.Whole {
		r.Kind = "file"
	}
	if it.Again {
		r.Retry = "automatic"
	} else if it.Retry.Valid {
		r.Retry = "asked"
	}
	return r
}

func fullReportOn(it aside.Kept) (asideReport, error) {
	r := reportOn(it)
	rows, row, err := aside.Record(it.Aside)
	if rows == nil {
		return r, err
	}
	r.Op = row.Op.String()
	for i, v := range row.Values {
		value := valueReport{Column: rows.Table.Columns[i].Name, Type: v.Type().String()}
		switch {
		case v.IsNull():
		case v.Type() == sdk.TypeBytes || !utf8.Valid(v.Bytes()):
			value.Hex = new(hex.EncodeToString(v.Bytes()))
		default:
			value.Text = new(v.String())
		}
		r.Values = append(r.Values, value)
	}
	return r, nil
}

// printable escapes what a terminal would act on.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func asideListCommand() *cobra.Command {
	var f asideFlags
	cmd := &cobra.Command{Use: "list [ITEMS] [FILES]", Short: "List items, with where each is from and why it is here"}
	f.register(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := f.choose(args)
		if err != nil {
			return err
		}
		defer s.clients.Close()
		reports, rows := []asideReport{}, [][]string{{"ITEM", "NODE", "PIPELINE", "WHERE", "REASON"}}
		for it, err := range s.items.Items() {
			if err != nil {
				return err
			}
			if r := reportOn(it); *asJSON {
				reports = append(reports, r)
			} else {
				rows = append(rows, []string{strconv.FormatInt(r.ID, 10), r.Node, r.Pipeline, aside.Where(it.Aside), r.Reason})
			}
		}
		switch {
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), map[string][]asideReport{"items": reports})
		case len(rows) == 1:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Nothing is set aside.")
			return err
		}
		return printTable(cmd.OutOrStdout(), rows)
	}
	return cmd
}

func asideShowCommand() *cobra.Command {
	f := asideFlags{all: new(false)}
	cmd := &cobra.Command{Use: "show ITEMS [FILES]", Short: "Show items with their values"}
	f.register(cmd)
	cmd.Flags().BoolVar(f.all, "all", false, "show every item")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := f.choose(args)
		if err != nil {
			return err
		}
		defer s.clients.Close()
		reports, gap := []asideReport{}, ""
		for it, err := range s.items.Items() {
			if err != nil {
				return err
			}
			r, err := fullReportOn(it)
			if err == nil && *asJSON {
				reports = append(reports, r)
			} else if err == nil {
				err, gap = printItem(cmd.OutOrStdout(), gap, it, r), "\n"
			}
			if err != nil {
				return fmt.Errorf("item %d: %w", it.ID, err)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]asideReport{"items": reports})
		}
		return nil
	}
	return cmd
}

func printItem(w io.Writer, gap string, it aside.Kept, r asideReport) error {
	const longest = 500
	fmt.Fprintf(w, "%sItem %d: %s: %s\n", gap, r.ID, printable(aside.Where(it.Aside)), printable(r.Reason))
	fmt.Fprintf(w, "A %s from %s in pipeline %q, set aside at %s by %s on %s.\n",
		r.Kind, r.Origin, r.Pipeline, r.Node, aside.Stage{Name: r.Stage}, r.Time.Local().Format(time.DateTime))
	if r.Retry == "automatic" {
		fmt.Fprintln(w, "It is retried as more data arrives.")
	}
	if r.Op != "" && r.Op != sdk.OpInsert.String() {
		fmt.Fprintln(w, "Operation:", r.Op)
	}
	var rows [][]string
	for _, v := range r.Values {
		text := v.Type
		if v.Text != nil {
			if text = *v.Text; v.Type == sdk.TypeText.String() {
				text = strconv.QuoteToGraphic(text)
			}
		} else if v.Hex != nil {
			text = "0x" + *v.Hex
		}
		if len(text) > longest {
			text = strings.ToValidUTF8(text[:longest], "") + "… (--json has all of it)"
		}
		rows = append(rows, []string{"", v.Column, text})
	}
	return printTable(w, rows)
}
