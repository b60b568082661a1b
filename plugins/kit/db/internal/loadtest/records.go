package loadtest

import (
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Records makes a run of text. The heading is like "t: id* name", with a star on the key. A row is
// like "1,a": it may start with an operation such as "update ", and end with " was " and old values.
// "NULL" is null, and "?" absent.
func Records(heading string, rows ...string) *sdk.Rows {
	return build(heading, rows, func(*sdk.Row, int) {})
}

// Changes is [Records] as a database would send them. Their clocks count up from first, unless that is 0.
func Changes(first int64, heading string, rows ...string) *sdk.Rows {
	run := build(heading, rows, func(row *sdk.Row, i int) {
		if first != 0 {
			row.Version = sdk.Version{Clock: first + int64(i), Node: "peer"}
		}
	})
	run.Table.SetCaptured(true)
	return run
}

// File is [Records] as a whole file would bring them.
func File(name, heading string, rows ...string) *sdk.Rows {
	run := build(heading, rows, func(row *sdk.Row, i int) { row.Number = int64(i + 1) })
	run.File = &sdk.File{ID: name, Name: name, Size: 1}
	run.First, run.Last = true, true
	return run
}

func build(heading string, rows []string, finish func(row *sdk.Row, i int)) *sdk.Rows {
	name, columns, _ := strings.Cut(heading, ": ")
	run := &sdk.Rows{Table: sdk.Table{Name: name}}
	for column := range strings.FieldsSeq(columns) {
		column, key := strings.CutSuffix(column, "*")
		run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: column, Type: sdk.TypeText})
		if key {
			run.Table.Key = append(run.Table.Key, column)
		}
	}
	for i, text := range rows {
		var row sdk.Row
		for op := range sdk.OpTruncate + 1 {
			if rest, ok := strings.CutPrefix(text, op.String()+" "); ok {
				row.Op, text = op, rest
			}
		}
		text, old, hasOld := strings.Cut(text, " was ")
		row.Values = values(text)
		if hasOld {
			row.Old = values(old)
		}
		finish(&row, i)
		run.Append(row)
	}
	return run
}

func values(text string) (list []sdk.Value) {
	for field := range strings.SplitSeq(text, ",") {
		switch field {
		case "NULL":
			list = append(list, sdk.Null())
		case "?":
			list = append(list, sdk.Value{})
		default:
			list = append(list, sdk.Text(field))
		}
	}
	return list
}

// Show writes a row as [Records] reads it, always with its operation.
func Show(row sdk.Row) string {
	show := func(v sdk.Value) string {
		switch v.Type() {
		case sdk.TypeAbsent:
			return "?"
		case sdk.TypeNull:
			return "NULL"
		default:
			return v.String()
		}
	}
	text := row.Op.String() + " " + tables.Join(row.Values, ",", show)
	if row.Old != nil {
		text += " was " + tables.Join(row.Old, ",", show)
	}
	return text
}
