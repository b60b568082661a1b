package trigger

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

// An inspection is a table as it should be, as it is, and as it was.
type inspection struct {
	*watched
	design *buffer.Design
	// triggers are those that it has. marks is nil if the database has none.
	triggers []buffer.Installed
	marks    *buffer.Marks
	// renamedFrom is the tag under which it was captured until now, if that is another.
	renamedFrom string
}

// lapsed reports whether a trigger that the table was given is gone or disabled.
func (x *inspection) lapsed() bool {
	missing := func(names []string, on string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !active(x.triggers, name, on) })
	}
	return missing(x.record.Triggers, x.Local.SQL) || slices.ContainsFunc(x.design.Triggers, func(t buffer.Trigger) bool {
		return t.Vital && missing(x.record.Vital[t.On], t.On)
	})
}

// describe makes the record say what the table is now.
func (x *inspection) describe() {
	r, t := x.record, x.Local
	layout := r.Layout().Next(t)
	r.Columns, r.Key = layout.Columns, layout.Key
	r.Dropped = layout.Dropped
	r.Omitted = t.Omitted
	r.Marks = x.marks
	r.SentAs = ""
	if x.Sent.Name != t.Name {
		r.SentAs = x.Sent.Name
	}
	r.Left, r.BufferLost = "", false
	r.Triggers, r.Vital = nil, map[string][]string{}
	for _, trigger := range x.design.Triggers {
		if trigger.On == t.SQL {
			r.Triggers = append(r.Triggers, trigger.Name)
		} else if trigger.Vital {
			r.Vital[trigger.On] = append(r.Vital[trigger.On], trigger.Name)
		}
	}
	if x.renamedFrom != "" {
		r.Former[x.renamedFrom] = r.Outdated
	}
}
