package marks

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// NewGap returns a finding whose effect is [Gap].
func NewGap(cause string) Finding { return Finding{Effect: Gap, Cause: cause} }

// NewStale returns a finding whose effect is [Stale].
func NewStale(cause string) Finding { return Finding{Effect: Stale, Cause: cause} }

// newExchange is for a column that has come as another went. It may have had the other's name
// for a while, so that a target renames the one that it has, old values and all.
func newExchange(gone, come string) Finding {
	return NewStale(fmt.Sprintf("column %q was dropped, and %q added", gone, come))
}

// Worse returns the finding with the greater effect, or else the first.
func Worse(a, b Finding) Finding {
	if b.Effect > a.Effect {
		return b
	}
	return a
}

// AsStored returns marks as they would be once stored and read back, which differs
// for a name that is not UTF-8, so that the two can be compared.
func AsStored(m *Marks) (*Marks, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	stored := new(Marks)
	return stored, json.Unmarshal(text, stored)
}

// SameTable reports whether two marks, either of which may be nil, are known to be of one table.
func SameTable(a, b *Marks) bool {
	return a != nil && b != nil && a.Identity != "" && a.Identity == b.Identity
}

// Replaced reports whether two marks, either of which may be nil, are known to be of different tables.
func Replaced(a, b *Marks) bool { return a != nil && b != nil && differ(a.Identity, b.Identity) }

// A Judge compares a table's marks for one way of capturing.
type Judge struct {
	// Lapse is the cause of the gap that a change of [Marks.Triggers] shows.
	Lapse string
	// Explain judges a change of [Marks.Storage].
	Explain func(before, after *Marks) (Finding, error)
}

// Compare finds what has happened to t between two marks. It finds nothing if either is nil.
func (j Judge) Compare(before, after *Marks, t *tables.Table) (Finding, error) {
	if before == nil || after == nil {
		return Finding{}, nil
	}
	found := j.compareParts(before, after, t)
	if len(before.Storage) == 0 || len(after.Storage) == 0 || maps.Equal(before.Storage, after.Storage) {
		return found, nil
	}
	explained, err := j.Explain(before, after)
	return Worse(found, explained), err
}

// differ reports whether two marks are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// without returns the first column of a that b has under neither its name nor its identity, or "".
func without(a, b *Marks) string {
	identities := map[string]bool{}
	for _, column := range b.Columns {
		identities[column.Identity] = true
	}
	for _, name := range slices.Sorted(maps.Keys(a.Columns)) {
		_, named := b.Columns[name]
		if identity := a.Columns[name].Identity; identity != "" && !named && !identities[identity] {
			return name
		}
	}
	return ""
}

// compareParts judges all but the marks of storage.
func (j Judge) compareParts(before, after *Marks, t *tables.Table) (found Finding) {
	if Replaced(before, after) {
		return NewGap("another table has taken its place")
	}
	for name, mark := range before.Triggers {
		if differ(mark, after.Triggers[name]) {
			return NewGap(j.Lapse)
		}
	}
	if gone, come := without(before, after), without(after, before); gone != "" && come != "" {
		found = newExchange(gone, come)
	}
	byIdentity := map[string]ColumnMarks{}
	for _, column := range before.Columns {
		byIdentity[column.Identity] = column
	}
	for _, c := range t.Columns {
		is := after.Columns[c.Name]
		was, known := before.Columns[c.Name]
		if !known && is.Identity != "" {
			was = byIdentity[is.Identity]
		}
		// A row whose key has another value leaves its old self at the target.
		replaced := NewStale
		if slices.Contains(t.Key(), c) {
			replaced = NewGap
		}
		switch {
		case differ(was.Identity, is.Identity):
			found = Worse(found, replaced(fmt.Sprintf("another column has taken the name %q", c.Name)))
		case len(is.Labels) > 0 && slices.ContainsFunc(was.Labels, func(label string) bool { return !slices.Contains(is.Labels, label) }):
			found = Worse(found, replaced(fmt.Sprintf("a label of column %q has changed", c.Name)))
		case differ(was.Definition, is.Definition):
			found = Worse(found, replaced(fmt.Sprintf("column %q has another definition", c.Name)))
		}
	}
	return found
}
