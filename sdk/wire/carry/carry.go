// Package carry takes a batch's attributes past code that does not know them: a
// protocol or a transform of the first release, or a node of that release.
//
// Hints go in twin runs, which such code takes for ordinary empty ones ([StowHints]).
// Other attributes go in a label before the protocol's output, which a node that does
// not know them cannot read, and so holds ([Label]). After a transform they are put
// back on the runs that came of theirs ([Input.Restore]).
//
// Like package wire, it may change in any release, but not what it writes:
// docs/protocols.md specifies that.
package carry

import (
	"iter"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

var none sdk.Attributes

// Any reports whether a batch, in the layout of [sdk.Batch.WriteTo], has an attribute.
// It reads only the index, and is false for what is no batch.
func Any(batch []byte) bool {
	index, _, err := wire.ReadIndex(batch)
	if err != nil {
		return false
	}
	inPart := func(p *wire.Part) bool { return len(p.GetFile().GetAttributes()) > 0 }
	inColumn := func(c *wire.Column) bool { return len(c.Attributes) > 0 }
	inRun := func(r *wire.Run) bool {
		count := len(r.Attributes) + len(r.GetFile().GetAttributes()) + len(r.GetTable().GetAttributes())
		return count > 0 || slices.ContainsFunc(r.GetTable().GetColumns(), inColumn)
	}
	return slices.ContainsFunc(index.Parts, inPart) || slices.ContainsFunc(index.Runs, inRun)
}

// OnlyHints reports whether a reader may ignore all the attributes of b.
func OnlyHints(b *sdk.Batch) bool {
	_, found := firstRequired(ofBatch(b))
	return !found
}

// firstRequired returns the name of an attribute that is no hint.
func firstRequired(all iter.Seq[*sdk.Attributes]) (name string, found bool) {
	for attributes := range all {
		for name := range attributes.All() {
			if !strings.HasPrefix(name, wire.HintPrefix) {
				return name, true
			}
		}
	}
	return "", false
}

// ofBatch yields each place where b may have attributes, always in one order.
func ofBatch(b *sdk.Batch) iter.Seq[*sdk.Attributes] {
	return func(yield func(*sdk.Attributes) bool) {
		for i := range b.Parts {
			if !yield(&b.Parts[i].File.Attributes) {
				return
			}
		}
		for _, run := range b.Rows {
			for attributes := range ofRun(run) {
				if !yield(attributes) {
					return
				}
			}
		}
	}
}

// ofRun yields the attributes of a run, its table, its file if it has one, and each column.
func ofRun(run *sdk.Rows) iter.Seq[*sdk.Attributes] {
	return func(yield func(*sdk.Attributes) bool) {
		if !yield(&run.Attributes) || !yield(&run.Table.Attributes) {
			return
		}
		if run.File != nil && !yield(&run.File.Attributes) {
			return
		}
		for i := range run.Table.Columns {
			if !yield(&run.Table.Columns[i].Attributes) {
				return
			}
		}
	}
}

// detached returns a run with the same records, whose description can be changed.
func detached(run *sdk.Rows) *sdk.Rows {
	own := *run
	own.Table.Columns = slices.Clone(run.Table.Columns)
	if run.File != nil {
		own.File = new(*run.File)
	}
	return &own
}
