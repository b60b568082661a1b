package pgoutput

import (
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A relation is a table or a partition as it was when the changes that follow were made.
type relation struct {
	// identifies says of each field whether it is in the replica identity.
	identifies []bool
	// layouts has one for each listed table that it is a leaf of.
	layouts []layout
	// suspects are the partitioned tables that it is like, if it is a leaf of none. A partition
	// can come and go between two looks at the catalog, and a copy may have read it.
	suspects []int
	// unexpected is set until the feed has been told to look at the catalog.
	unexpected bool
}

// A layout places a relation's fields among the columns of a table.
type layout struct {
	table int
	// places has each field's column, or -1 if the table has none of that name and type.
	places []int
	key    []int
	// keyIdentifies is set if the replica identity has all of the key.
	keyIdentifies bool
	// values and old are reused for each change.
	values, old []sdk.Value
}

func newRelation(fields []*pglogrepl.RelationMessageColumn, list []Table, owners []int) *relation {
	r := new(relation)
	for _, f := range fields {
		r.identifies = append(r.identifies, f.Flags&1 != 0)
	}
	for _, table := range owners {
		l := newLayout(fields, r.identifies, list, table)
		r.layouts = append(r.layouts, l)
		r.unexpected = r.unexpected || !l.covers(list[table]) || slices.ContainsFunc(fields, list[table].lacks)
	}
	for table, t := range list {
		if len(owners) == 0 && t.Root != 0 && !slices.ContainsFunc(fields, t.lacks) {
			if l := newLayout(fields, r.identifies, list, table); l.covers(t) {
				r.suspects = append(r.suspects, table)
			}
		}
	}
	return r
}

func newLayout(fields []*pglogrepl.RelationMessageColumn, identifies []bool, list []Table, table int) layout {
	t := list[table]
	l := layout{table: table, keyIdentifies: true, values: make([]sdk.Value, len(t.Columns)), old: make([]sdk.Value, len(t.Columns))}
	for _, f := range fields {
		at := slices.IndexFunc(t.Columns, func(c *tables.Column) bool { return c.Name == f.Name })
		if !t.Types[f.Name].reads(f) {
			at = -1
		}
		l.places = append(l.places, at)
	}
	for _, c := range t.Key() {
		at := slices.Index(t.Columns, c)
		field := slices.Index(l.places, at)
		l.key = append(l.key, at)
		l.keyIdentifies = l.keyIdentifies && field >= 0 && identifies[field]
	}
	return l
}

// lacks reports whether the table has no column of a field's name, not even one that is not sent.
func (t Table) lacks(f *pglogrepl.RelationMessageColumn) bool {
	_, found := t.Types[f.Name]
	return !found
}

// reads reports whether a field's text is just what a column of this type would give.
func (t Type) reads(f *pglogrepl.RelationMessageColumn) bool {
	textual := func(oid uint32) bool { return oid == pgtype.TextOID || oid == pgtype.VarcharOID }
	return t == Type{OID: f.DataType, Modifier: f.TypeModifier} || (textual(t.OID) && textual(f.DataType))
}

// covers reports whether each column has a field, but for generated ones, which only some servers send.
func (l *layout) covers(t Table) bool {
	for at, c := range t.Columns {
		if !c.Generated && !slices.Contains(l.places, at) {
			return false
		}
	}
	return true
}

func (l *layout) hasKey(row []sdk.Value) bool {
	for _, at := range l.key {
		if row[at].IsNull() {
			return false
		}
	}
	return true
}
