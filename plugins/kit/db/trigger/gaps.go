package trigger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

func gap(cause string) buffer.Finding   { return buffer.Finding{Effect: buffer.Gap, Cause: cause} }
func stale(cause string) buffer.Finding { return buffer.Finding{Effect: buffer.Stale, Cause: cause} }

// worse returns the finding with the greater effect, or else the first.
func worse(a, b buffer.Finding) buffer.Finding {
	if b.Effect > a.Effect {
		return b
	}
	return a
}

// readMarks returns nil if the database has none. They are as a record would give them
// back, which differs for a name that is not UTF-8, so that the two can be compared.
func readMarks(ctx context.Context, conn buffer.Conn, w *buffer.Watch) (*buffer.Marks, error) {
	marker, ok := conn.(buffer.Marker)
	if !ok {
		return nil, nil
	}
	marks, err := marker.Marks(ctx, w)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(marks)
	if err != nil {
		return nil, err
	}
	stored := new(buffer.Marks)
	return stored, json.Unmarshal(text, stored)
}

// examine finds whether a table's rows may have changed with no entry to say so.
func (in *installer) examine(ctx context.Context, x *inspection) (found buffer.Finding, err error) {
	r, t := x.record, x.Local
	switch {
	case r.Left != "":
		return gap("it was not captured under this name for a while"), nil
	case r.Copy == 0:
		return in.examineNew(x), nil
	case rekeyed(r, t):
		return gap("it has another key"), nil
	case r.BufferLost:
		return gap(in.at.block.name + ", where its changes wait, was dropped"), nil
	case x.lapsed():
		return gap("it has been without its triggers"), nil
	case x.renamedFrom != "":
		found = stale(fmt.Sprintf("it used to travel under another name, as table %q", r.Table))
	}
	if c := filled(r, t); c != nil {
		found = stale(fmt.Sprintf("column %q has new values in every row", c.Name))
	}
	for _, name := range r.Dropped {
		if t.Column(name) != nil {
			found = stale(fmt.Sprintf("column %q was dropped and added again", name))
		}
	}
	if r.Marks == nil || x.marks == nil {
		return found, nil
	}
	found = worse(found, compareMarks(r.Marks, x.marks, t))
	marker, ok := in.at.conn.(buffer.Marker)
	if !ok || len(r.Marks.Storage) == 0 || len(x.marks.Storage) == 0 || maps.Equal(r.Marks.Storage, x.marks.Storage) {
		return found, nil
	}
	explained, err := marker.Explain(ctx, x.watch, r.Marks, x.marks)
	return worse(found, explained), err
}

// differ reports whether two marks are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// compareMarks judges all but the marks of storage.
func compareMarks(before, after *buffer.Marks, t *tables.Table) (found buffer.Finding) {
	if differ(before.Identity, after.Identity) {
		return gap("another table has taken its place")
	}
	for name, mark := range before.Triggers {
		if differ(mark, after.Triggers[name]) {
			return gap("its triggers have been off, or were made again")
		}
	}
	byIdentity := map[string]buffer.ColumnMarks{}
	for _, marks := range before.Columns {
		byIdentity[marks.Identity] = marks
	}
	for _, c := range t.Columns {
		is := after.Columns[c.Name]
		was, known := before.Columns[c.Name]
		if !known && is.Identity != "" {
			was = byIdentity[is.Identity]
		}
		// A row whose key has another value leaves its old self at the target.
		replaced := stale
		if slices.Contains(t.Key(), c) {
			replaced = gap
		}
		switch {
		case differ(was.Identity, is.Identity):
			found = worse(found, replaced(fmt.Sprintf("another column has taken the name %q", c.Name)))
		case len(is.Labels) > 0 && slices.ContainsFunc(was.Labels, func(label string) bool { return !slices.Contains(is.Labels, label) }):
			found = worse(found, replaced(fmt.Sprintf("a label of column %q has changed", c.Name)))
		case differ(was.Definition, is.Definition):
			found = worse(found, replaced(fmt.Sprintf("column %q has another definition", c.Name)))
		}
	}
	return found
}
