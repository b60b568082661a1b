package sdk

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A TableCopier is a [Copier] that can leave tables unread, for `xflow resync --table`.
// From any other, xflow takes a whole copy, and drops the runs that it does not want.
type TableCopier interface {
	// CopyTables is Copy for the tables that a scan lists under these names.
	CopyTables(ctx context.Context, tables []string, from []byte, emit func(b *Batch, cursor []byte) error) error
}

const hintProgress = wire.HintPrefix + "progress"

// Progress says how far a copy of some tables has come with one of its runs. Its counts of rows are only shown to people.
type Progress struct {
	// Done counts the table's rows up to the end of the run. Total is about how many it has, or 0 if that is not known.
	Done, Total int64
	// LaterTables counts the tables that are yet to be begun, and LaterRows is about how many rows they have.
	LaterTables, LaterRows int64
}

// SetProgress marks a run of a copy.
func (r *Rows) SetProgress(p Progress) {
	r.Attributes = r.Attributes.With(hintProgress, fmt.Sprint(p.Done, p.Total, p.LaterTables, p.LaterRows))
}

// Progress returns what [Rows.SetProgress] has given the run.
func (r *Rows) Progress() (p Progress, ok bool) { return parseProgress(r.Attributes.Get(hintProgress)) }

// ProgressOf returns what [Rows.SetProgress] has given a run, from its entry in a batch's index.
func ProgressOf(run *wire.Run) (p Progress, ok bool) {
	for _, a := range run.GetAttributes() {
		if string(a.GetName()) == hintProgress {
			return parseProgress(string(a.GetValue()))
		}
	}
	return p, false
}

func parseProgress(text string) (p Progress, ok bool) {
	_, err := fmt.Sscan(text, &p.Done, &p.Total, &p.LaterTables, &p.LaterRows)
	return p, err == nil && min(p.Done, p.Total, p.LaterTables, p.LaterRows) >= 0
}
