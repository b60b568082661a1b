package carry

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// twinMark starts the sheet of a twin: an empty run that follows another of its table
// and file, and ends the file in its place. Any run may be cut in two like that, so a
// node that knows no twins does what it would have done without.
const twinMark = "xflow-hints-1:"

// StowHints returns b with no attributes, and a twin after each run that had hints.
// ok is false if b has attributes that twins cannot take: those that are no hints, and
// those of parts. The result shares b's data, and b is left as it is.
func StowHints(b *sdk.Batch) (stowed *sdk.Batch, ok bool) {
	if !OnlyHints(b) || slices.ContainsFunc(b.Parts, func(p sdk.Part) bool { return p.File.Attributes != none }) {
		return nil, false
	}
	stowed = &sdk.Batch{Parts: b.Parts, Origin: b.Origin}
	captured := capturedTables{}
	for _, run := range b.Rows {
		bare := detached(run)
		if captured.cover(run.Table) {
			bare.Table.Attributes = run.Table.Attributes.With(wire.HintCaptured, "")
		}
		captured.note(run.Table)
		hinted := false
		for attributes := range ofRun(bare) {
			hinted = hinted || *attributes != none
			*attributes = none
		}
		stowed.Rows = append(stowed.Rows, bare)
		if hinted {
			twin := bare.Like()
			twin.First, twin.Sheet = false, twinMark+base64.StdEncoding.EncodeToString(hintsOf(run))
			bare.Last, bare.Abort = false, false
			stowed.Rows = append(stowed.Rows, twin)
		}
	}
	return stowed, true
}

// capturedTables names the tables that a twin of the batch has called captured. Every run of a
// database says so, and one twin for each table keeps a batch of many short runs small.
type capturedTables map[string]bool

func (c capturedTables) note(t sdk.Table) {
	if t.Attributes.Get(wire.HintCaptured) == "true" {
		c[t.Name] = true
	}
}

// cover reports whether an earlier twin speaks for a run of t.
func (c capturedTables) cover(t sdk.Table) bool {
	return c[t.Name] && t.Captured() && sdk.Table{Columns: t.Columns}.Captured()
}

// hintsOf returns a batch of one empty run, with run's hints and what tells whose they are.
func hintsOf(run *sdk.Rows) []byte {
	hints := &sdk.Rows{Sheet: run.Sheet, Attributes: run.Attributes}
	hints.Table = sdk.Table{Attributes: run.Table.Attributes, Columns: make([]sdk.Column, len(run.Table.Columns))}
	for i, c := range run.Table.Columns {
		if c.Attributes != none {
			hints.Table.Columns[i] = c
		}
	}
	if run.File != nil && run.File.Attributes != none {
		hints.File = run.File
	}
	// A run with no records cannot fail.
	data, _ := (&sdk.Batch{Rows: []*sdk.Rows{hints}}).Bytes()
	return data
}

// MayHaveTwins is false for a batch, in the layout of [sdk.Batch.WriteTo], that has none.
func MayHaveTwins(batch []byte) bool { return bytes.Contains(wire.IndexBytes(batch), []byte(twinMark)) }

// RestoreHints undoes [StowHints], in place. A hub that knows no twins may have
// transformed the batch since, so a column gets back only hints that are still its own.
func RestoreHints(b *sdk.Batch) {
	var runs []*sdk.Rows
	captured := capturedTables{}
	for _, run := range b.Rows {
		hints, isTwin := hintsIn(run)
		switch {
		case !isTwin:
			if captured.cover(run.Table) {
				run.Table.SetCaptured(true)
			}
			runs = append(runs, run)
			continue
		case len(runs) > 0 && continues(run, runs[len(runs)-1]):
			before := runs[len(runs)-1]
			before.Last, before.Abort = run.Last, run.Abort
		default:
			run.Sheet = hints.Sheet
			runs = append(runs, run)
		}
		owner := detached(runs[len(runs)-1])
		inheritRun(owner, hints)
		owner.Table.Attributes = hints.Table.Attributes
		captured.note(owner.Table)
		if hints.File != nil && owner.File != nil {
			owner.File.Attributes = hints.File.Attributes
		}
		runs[len(runs)-1] = owner
	}
	b.Rows = runs
}

// hintsIn undoes [hintsOf] for a twin.
func hintsIn(run *sdk.Rows) (hints *sdk.Rows, isTwin bool) {
	text, marked := strings.CutPrefix(run.Sheet, twinMark)
	if !marked || run.Len() > 0 {
		return nil, false
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, false
	}
	b, err := sdk.ReadBatch(data)
	if err != nil || len(b.Rows) != 1 || !OnlyHints(b) {
		return nil, false
	}
	return b.Rows[0], true
}

func continues(run, before *sdk.Rows) bool {
	return !before.Last && !before.Abort && !run.First && originOf(run) == originOf(before)
}
