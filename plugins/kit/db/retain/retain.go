// Package retain describes the columns by which a load keeps what its source has lost: the time
// at which a row was deleted (a soft delete), and the span in which a version of a row was valid
// (a slowly changing dimension of type 2). It runs no statement.
package retain

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Policy names the columns. The zero Policy retains nothing.
type Policy struct {
	// DeletedAt is empty unless deletes are marked.
	DeletedAt string
	// ValidFrom and ValidTo are empty unless every version is kept.
	ValidFrom, ValidTo string
}

// Active reports whether a table may have rows that its source has not.
func (p Policy) Active() bool { return p != Policy{} }

// History reports whether a key may have several rows.
func (p Policy) History() bool { return p.ValidFrom != "" }

// A role is one of a policy's columns.
type role struct {
	name string
	// setting is the one that renames the column, and cause the one that calls for it.
	setting, cause string
	// nullable is set if the column is null in the rows that the source has.
	nullable bool
}

// roles returns those of DeletedAt, ValidFrom and ValidTo. One that is not used has no name.
func (p Policy) roles() [3]role {
	return [3]role{
		{p.DeletedAt, "deleted_at_column", `deletes = "mark"`, true},
		{p.ValidFrom, "valid_from_column", "history = true", false},
		{p.ValidTo, "valid_to_column", "history = true", true},
	}
}

func (r role) errTaken() error {
	return fmt.Errorf("the records have a column %q of their own, which %s would overwrite; name another in %s", r.name, r.cause, r.setting)
}

// Extend returns the layout of a new table for records of layout t. The policy's columns come last.
func (p Policy) Extend(t sdk.Table) (sdk.Table, error) {
	if p.History() && len(t.Key) == 0 {
		return t, errNoKey
	}
	t.Columns = slices.Clip(t.Columns)
	for _, r := range p.roles() {
		if r.name == "" {
			continue
		}
		if i, err := tables.Match(r.name, t.Columns, func(c sdk.Column) string { return c.Name }); i >= 0 || err != nil {
			return t, r.errTaken()
		}
		t.Columns = append(t.Columns, sdk.Column{Name: r.name, Type: sdk.TypeTimestampTZ, NotNull: !r.nullable})
	}
	if p.History() {
		t.Key = append(slices.Clip(t.Key), p.ValidFrom)
	}
	return t, nil
}

// Index returns the statement that indexes the current versions of a table which has just been
// made from [Policy.Extend], or "" if it needs none. Without it, each change reads all of its row's versions.
func (p Policy) Index(t *tables.Table) string {
	if !p.History() {
		return ""
	}
	from, _ := t.Find(p.ValidFrom)
	to, _ := t.Find(p.ValidTo)
	at := slices.Index(t.Primary, from)
	if at < 0 || to == nil {
		return ""
	}
	columns := slices.Clone(t.Primary)
	columns[at] = to
	// A table that is renamed keeps its index, and another may take its name.
	return "CREATE INDEX " + tables.OwnPrefix + "current_" + tables.ID(rand.Text())[:16] + " ON " + t.SQL + " (" + tables.List(columns) + ")"
}
