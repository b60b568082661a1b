package records

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// A row that is set aside holds only text. So that a retry reads it as the parser would
// have, attributes of its columns note what the file said beside the text.
const (
	// cellAttribute has the cell's type, and the clue that decided how it was read, in cellForm.
	cellAttribute = "parse.cell"
	cellForm      = "%d,%d"
	// faultAttribute has a fault that no setting can mend once the row is cut from its file.
	faultAttribute = "parse.fault"
)

// aside describes a record that cannot be read. row has its place in the file.
func (t *typer) aside(like *sdk.Rows, row sdk.Row, r *Record, column int, fault error) sdk.Aside {
	a := sdk.Aside{Rows: like.Like(), Row: row, Reason: fault}
	a.Rows.Table.Columns, a.Row.Values = make([]sdk.Column, len(r.Cells)), make([]sdk.Value, len(r.Cells))
	for i, c := range r.Cells {
		a.Rows.Table.Columns[i] = sdk.Column{Name: t.columns[i].Name, Type: sdk.TypeText, Attributes: sdk.Attributes{}.With(cellAttribute, fmt.Sprintf(cellForm, c.Type, t.used[i]))}
		a.Row.Values[i] = sdk.Raw(sdk.TypeText, c.Text)
		if c.Type == sdk.TypeNull || (c.Type == Bare && len(c.Text) == 0 && IsNull(t.settings.Nulls, nil)) {
			a.Row.Values[i] = sdk.Null()
		}
	}
	if column > 0 {
		a.Column = t.columns[column-1].Name
	}
	if r.Fault != nil {
		a.Rows.Table.Columns[max(column-1, 0)].Attributes = sdk.Attributes{}.With(faultAttribute, strings.ToValidUTF8(fault.Error(), "?"))
	}
	return a
}

// Apply reads rows that were set aside again, under the present settings.
func (p *parser) Apply(_ context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	out := &sdk.Batch{Parts: in.Parts, Origin: in.Origin}
	for _, rows := range in.Rows {
		read, err := p.retry(rows)
		if err != nil {
			return nil, err
		}
		out.Rows = append(out.Rows, read)
	}
	return out, nil
}

func (p *parser) retry(rows *sdk.Rows) (*sdk.Rows, error) {
	width := len(rows.Table.Columns)
	columns := make([]sdk.Column, width)
	types, clues := make([]sdk.Type, width), make([]convert.Clue, width)
	r := Record{Cells: make([]Cell, width)}
	for i, c := range rows.Table.Columns {
		columns[i] = sdk.Column{Name: c.Name, Type: sdk.TypeText}
		notes := retryNotes(c)
		if reason := notes.Get(faultAttribute); reason != "" {
			r.Fault = errors.New(reason)
		} else if _, err := fmt.Sscanf(notes.Get(cellAttribute), cellForm, &types[i], &clues[i]); err == nil && types[i] > sdk.TypeNull {
			columns[i].Type = types[i]
		}
	}
	out := rows.Like()
	table, _, err := p.settings.table(rows.Table.Name, columns)
	if err == nil {
		out.Table = table
	} else {
		// The run goes on, empty, and its notes must stay at this node.
		out.Table.Columns = columns
		r.Fault = err
	}
	t := newTyper(p.settings, out.Table.Columns)
	t.strict = true
	for _, row := range rows.All() {
		for i, v := range row.Values {
			r.Cells[i] = Cell{types[i], v.Bytes()}
			if v.IsNull() {
				r.Cells[i] = Null
			}
		}
		copy(t.seen, clues)
		column, fault := t.read(&r)
		if fault == nil {
			row.Values = t.values
			out.Append(row)
			continue
		}
		a := sdk.Aside{Rows: rows, Row: row, Reason: fault}
		if column > 0 {
			a.Column = t.columns[column-1].Name
		}
		if err := p.env.SetAside(a); err != nil {
			return nil, err
		}
	}
	return out, nil
}
