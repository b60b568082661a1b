package retain

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var errNoKey = errors.New("history = true needs a key to tell which records are versions of one row; set key in the load block")

// Columns are a policy's in one table. Those that it does not use are nil.
type Columns struct{ DeletedAt, ValidFrom, ValidTo *Stamp }

// History reports whether a key may have several rows.
func (c Columns) History() bool { return c.ValidFrom != nil }

// Marks reports whether a key has one row, which stays when it is deleted.
func (c Columns) Marks() bool { return c.DeletedAt != nil && !c.History() }

// Current returns the condition that holds for the rows which the source has, or "" if all are such.
func (c Columns) Current() string {
	switch {
	case c.History():
		return c.ValidTo.SQL + " IS NULL"
	case c.Marks():
		return c.DeletedAt.SQL + " IS NULL"
	}
	return ""
}

// Find returns the policy's columns in t, whose rows get some columns from records and are found by key.
// Its error says what is wrong with the table, and how to mend that.
func (p Policy) Find(t *tables.Table, written, key []*tables.Column) (Columns, error) {
	var stamps [3]*Stamp
	for i, r := range p.roles() {
		if r.name == "" {
			continue
		}
		var err error
		if stamps[i], err = r.find(t, written); err != nil {
			return Columns{}, err
		}
	}
	c := Columns{DeletedAt: stamps[0], ValidFrom: stamps[1], ValidTo: stamps[2]}
	if !c.History() {
		return c, nil
	}
	if key == nil {
		return c, errNoKey
	}
	if c.ValidFrom.Unit != c.ValidTo.Unit {
		return c, fmt.Errorf("columns %q and %q must hold the same fractions of a second", c.ValidFrom.Name, c.ValidTo.Name)
	}
	for _, index := range t.Unique {
		if !slices.ContainsFunc(index, func(column *tables.Column) bool { return !slices.Contains(written, column) }) {
			return c, fmt.Errorf("its key or unique index on (%s) allows a row only one version, and history = true keeps them all; add %s to it",
				tables.List(index), c.ValidFrom.SQL)
		}
	}
	return c, nil
}

func (r role) find(t *tables.Table, written []*tables.Column) (*Stamp, error) {
	c, err := t.Find(r.name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("column %w", err)
	case c == nil:
		return nil, fmt.Errorf("it has no column %q, which %s needs; add it as a timestamp, or name another in %s", r.name, r.cause, r.setting)
	case slices.Contains(written, c):
		return nil, r.errTaken()
	case c.Generated:
		return nil, fmt.Errorf("column %q is generated, and %s must write it", c.Name, r.cause)
	case c.NotNull && r.nullable:
		return nil, fmt.Errorf("column %q must allow null, which %s gives the rows that the source has", c.Name, r.cause)
	}
	s := newStamp(c)
	if s == nil {
		return nil, fmt.Errorf("column %q cannot hold a date with a time, which %s writes there; make it a timestamp", c.Name, r.cause)
	}
	return s, nil
}
