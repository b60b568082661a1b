// Package timeline works out what changes do to the versions of one row. It does no I/O.
//
// A version comes from a change, which says when it was made, or from a reading: a copy, a repair
// or a poll, which only says that the row was so by then. A copy runs ahead of the changes that were
// made before it, so a change takes the place of the readings that are later than itself.
package timeline

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/sdk"
)

// A Version is a row's values in a span of time.
type Version struct {
	Values []sdk.Value
	// To is 0 while the version is the current one.
	From, To retain.Micros
	// Deleted is set if a delete has just ended it.
	Deleted bool
	// Stored is set if the table has it, with StoredTo for its end.
	Stored   bool
	StoredTo retain.Micros
}

// A Line is the latest versions of one key, in order. It must have all that end at or after the time of an event.
type Line struct {
	Versions []*Version
	// Removed are the stored readings that changes have taken the place of.
	Removed []*Version
}

// Current returns nil if the key has no row.
func (l *Line) Current() *Version {
	if last := l.last(); last != nil && last.To == 0 {
		return last
	}
	return nil
}

func (l *Line) last() *Version {
	if len(l.Versions) == 0 {
		return nil
	}
	return l.Versions[len(l.Versions)-1]
}

// A Kind says what an event's time means.
type Kind uint8

// The kinds.
const (
	// Reading says that the row was so by then.
	Reading Kind = iota
	// Change says when it happened, and comes in its turn among the others that do.
	Change
	// Stray is a change that comes late, or does not know its time. It neither takes
	// the place of a reading nor gives up its own.
	Stray
)

// An Event is a change or a reading of one key.
type Event struct {
	// At is a multiple of the editor's unit.
	At   retain.Micros
	Kind Kind
	// Before is nil unless the whole of the earlier row is known. After is nil if the key is left with no row.
	Before, After []sdk.Value
	// Inserts and Deletes are set if it is just that, and not half of a change of key.
	Inserts, Deletes bool
}

// An Editor applies the events of one table.
type Editor struct {
	// Unit is the least time that a version lasts.
	Unit retain.Micros
	// Latest is the greatest time that a change has given to any version. One that begins later is a reading.
	Latest retain.Micros
	// Same compares the values of the row, and Identical also those that describe a change.
	Same, Identical Comparison
}

// A Comparison reports whether a version has the values of an event.
type Comparison func(version, event []sdk.Value) bool

// Apply brings a line up to date with an event.
func (ed *Editor) Apply(l *Line, e Event) {
	same := ed.Identical
	if e.Kind == Reading {
		same = ed.Same
	}
	if e.Kind == Change {
		// A row that is updated may have gone again before the copy came to it.
		unread := len(l.Versions) == 0 && e.After != nil
		if (ed.rewind(l, e.At) || unread) && e.Before != nil {
			// This is all that is known of the time before the change.
			ed.Latest = max(ed.Latest, ed.put(l, e.At-ed.Unit, e.Before, ed.Same))
		}
		if ed.repeats(l, e) {
			return
		}
	}
	var given retain.Micros
	if e.After != nil {
		given = ed.put(l, e.At, e.After, same)
	} else if current := l.Current(); current != nil {
		current.Deleted = e.Deletes
		given = ed.end(current, e.At)
	}
	if e.Kind != Reading {
		ed.Latest = max(ed.Latest, given)
	}
}

// put returns when the new version begins, or 0 if the current one has those values.
func (ed *Editor) put(l *Line, at retain.Micros, values []sdk.Value, same Comparison) retain.Micros {
	switch last := l.last(); {
	case last == nil:
	case last.To != 0:
		at = max(at, last.To)
	case same(last.Values, values):
		return 0
	default:
		at = ed.end(last, at)
	}
	l.Versions = append(l.Versions, &Version{Values: values, From: at})
	return at
}

// end keeps the versions of one transaction apart, and in order whatever the source's clock does.
func (ed *Editor) end(v *Version, at retain.Micros) retain.Micros {
	v.To = max(at, v.From+ed.Unit)
	return v.To
}

// rewind undoes the readings from a time on, and reports whether there were any.
func (ed *Editor) rewind(l *Line, at retain.Micros) bool {
	first := len(l.Versions)
	for first > 0 && l.Versions[first-1].From >= at && l.Versions[first-1].From > ed.Latest {
		first--
	}
	if first == len(l.Versions) {
		return false
	}
	from := l.Versions[first].From
	for _, v := range l.Versions[first:] {
		if v.Stored {
			l.Removed = append(l.Removed, v)
		}
	}
	l.Versions = l.Versions[:first]
	if last := l.last(); last != nil && last.To == from {
		last.To = 0
	}
	return true
}

// repeats reports whether the line already has a change, as when a log is read again from an
// earlier place. It never says so of one that follows from the current version. So once a change
// is taken for new, all that follow it are too, and the row ends as its source's does.
func (ed *Editor) repeats(l *Line, e Event) bool {
	current := l.Current()
	if e.After == nil || current == nil || current.From < e.At {
		return false
	}
	if e.Inserts {
		// The versions of one transaction are a unit apart, and have one time at their source.
		const sameTransaction = 1000
		return current.From > e.At+sameTransaction*ed.Unit &&
			slices.ContainsFunc(l.Versions, func(v *Version) bool { return v.From == e.At && ed.Same(v.Values, e.After) })
	}
	if e.Before == nil || ed.Same(current.Values, e.Before) {
		return false
	}
	for i, v := range l.Versions[1:] {
		before := l.Versions[i]
		if v.From >= e.At && before.To == v.From && ed.Same(v.Values, e.After) && ed.Same(before.Values, e.Before) {
			return true
		}
	}
	return false
}
