package trigger

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// readMarks returns nil if the database has none. They are as a record would give them back.
func readMarks(ctx context.Context, conn buffer.Conn, w *buffer.Watch) (*buffer.Marks, error) {
	marker, ok := conn.(buffer.Marker)
	if !ok {
		return nil, nil
	}
	read, err := marker.Marks(ctx, w)
	if err != nil {
		return nil, err
	}
	return marks.AsStored(read)
}

// examine finds whether a table's rows may have changed with no entry to say so.
func (in *installer) examine(ctx context.Context, x *inspection) (found buffer.Finding, err error) {
	r, t := x.record, x.Local
	switch {
	case r.Left != "":
		return marks.NewGap("it was not captured under this name for a while"), nil
	case r.Copy == 0:
		return in.examineNew(x), nil
	case r.Layout().Rekeyed(t):
		return marks.NewGap("it has another key"), nil
	case r.BufferLost:
		return marks.NewGap(in.at.block.name + ", where its changes wait, was dropped"), nil
	case x.lapsed():
		return marks.NewGap("it has been without its triggers"), nil
	case x.renamedFrom != "":
		found = marks.NewStale(fmt.Sprintf("it used to travel under another name, as table %q", r.Table))
	}
	if columns := r.Layout().Compare(t); columns.Effect != buffer.Harmless {
		found = columns
	}
	marker, ok := in.at.conn.(buffer.Marker)
	if !ok {
		return found, nil
	}
	judge := marks.Judge{
		Lapse: "its triggers have been off, or were made again",
		Explain: func(before, after *buffer.Marks) (buffer.Finding, error) {
			return marker.Explain(ctx, x.watch, before, after)
		},
	}
	marked, err := judge.Compare(r.Marks, x.marks, t)
	return marks.Worse(found, marked), err
}

func describes(r *buffer.Record, t *tables.Table) bool {
	return r.Table == t.Name && slices.Equal(r.Omitted, t.Omitted) && r.Layout().Describes(t)
}
