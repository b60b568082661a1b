// Package aside is the logic of what is set aside: how an item is described,
// superseded by a later change, and put back into a batch for a retry. A node's [Retries]
// say when that happens, and its [Quota] how many items it may keep.
package aside

import (
	"fmt"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

const maxReason = 2000

// A Stage is where in a node items are set aside.
type Stage struct {
	// Name is "kind/block".
	Name string
	// Step counts the transforms that come before it at this node.
	Step int
	// KeepsRows is set for a load that ignores deletes, which thus supersede nothing.
	KeepsRows bool
}

// KindRoute is the kind of a route's stage, whose block is its recipient.
const KindRoute sdk.Kind = "route"

func (s Stage) String() string {
	kind, block, _ := strings.Cut(s.Name, "/")
	return fmt.Sprintf("%s %q", kind, block)
}

// NewStage names the stage of a block.
func NewStage(kind sdk.Kind, block string, step int) Stage {
	return Stage{Name: string(kind) + "/" + block, Step: step}
}

// KindOf returns the kind of the stage that set an item aside, and its block.
func KindOf(a *store.Aside) (kind sdk.Kind, block string) {
	name, block, _ := strings.Cut(a.Stage, "/")
	return sdk.Kind(name), block
}

// An item is a stored aside, with its record if it is one.
type item struct {
	*store.Aside
	rows *sdk.Rows
	row  sdk.Row
}

// read gives a stored aside its record.
func read(a *store.Aside) (item, *sdk.Batch, error) {
	b, err := sdk.ReadBatch(a.Batch)
	switch {
	case err != nil:
		return item{}, nil, fmt.Errorf("what is set aside is damaged: %v", err) //nolint:errorlint // It must hold, so its class goes.
	case len(b.Rows) == 1 && b.Rows[0].Len() == 1:
		return item{Aside: a, rows: b.Rows[0], row: b.Rows[0].Collect()[0]}, b, nil
	}
	return item{Aside: a}, b, nil
}

// Record returns an item's record with its table. rows is nil for a file.
func Record(a *store.Aside) (rows *sdk.Rows, row sdk.Row, err error) {
	it, _, err := read(a)
	return it.rows, it.row, err
}

// describe reads where an aside is from.
func describe(stage Stage, origin string, now time.Time, w *wire.Aside) (item, error) {
	it, b, err := read(&store.Aside{
		Time: now.UnixMicro(), Stage: stage.Name, Step: stage.Step, Origin: origin, Batch: w.Batch,
		Reason: strings.ToValidUTF8(w.Reason[:min(len(w.Reason), maxReason)], "?"), Column: w.Column, Again: w.Again, Foreign: w.Foreign,
	})
	switch {
	case err != nil:
	case it.rows != nil:
		it.Table, it.Sheet, it.Line = it.rows.Table.Name, it.rows.Sheet, it.row.Line
		if f := it.rows.File; f != nil {
			if it.File = f.Name; it.row.Number > 0 {
				it.Identity = fmt.Sprintf("%s %q %d", f.ID, it.Sheet, it.row.Number)
			}
		}
	case len(b.Parts) > 0:
		p := b.Parts[0]
		it.Whole, it.File, it.Identity = true, p.File.Name, fmt.Sprintf("%s at %d", p.File.ID, p.Offset)
	default:
		it.Whole = true
	}
	return it, err
}

// Where says where an item is from, as in: a.xlsx sheet "May" line 8, column "ph".
func Where(a *store.Aside) string {
	where := a.File
	if where == "" || strings.ContainsFunc(where, func(c rune) bool { return c < ' ' || c == '\ufffd' }) {
		where = fmt.Sprintf("%q", where)
	}
	if !a.Whole && (a.File == "" || a.File == a.Table && a.Line == 0) {
		where = fmt.Sprintf("table %q", a.Table)
	}
	if a.Sheet != "" {
		where += fmt.Sprintf(" sheet %q", a.Sheet)
	}
	if a.Line > 0 {
		where += fmt.Sprintf(" line %d", a.Line)
	}
	if a.Column != "" {
		where += fmt.Sprintf(", column %q", a.Column)
	}
	return where
}

// All sets aside everything in a batch, for a plugin that has refused it whole.
// rest holds its runs, emptied, since they may begin or end files.
func All(batch []byte, why error) (all []*wire.Aside, rest []byte, err error) {
	b, err := sdk.ReadBatch(batch)
	if err != nil {
		return nil, nil, fmt.Errorf("a batch is damaged: %v", err) //nolint:errorlint // It must hold, so its class goes.
	}
	add := func(one *sdk.Batch) {
		var data []byte
		if err == nil {
			data, err = one.Bytes()
			all = append(all, &wire.Aside{Batch: append([]byte(nil), data...), Reason: why.Error()})
		}
	}
	var emptied sdk.Batch
	for i := range b.Parts {
		add(&sdk.Batch{Parts: b.Parts[i : i+1]})
	}
	for _, rows := range b.Rows {
		emptied.Rows = append(emptied.Rows, rows.Like())
		for _, row := range rows.All() {
			one := rows.Like()
			one.First, one.Last = false, false
			one.Append(row)
			add(&sdk.Batch{Rows: []*sdk.Rows{one}})
		}
	}
	if err == nil {
		rest, err = emptied.Bytes()
	}
	return all, rest, err
}
