package design

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Options say how a load's tables differ from their sources'.
type Options struct {
	Engine ddl.Engine
	// Lower is set if names are folded to lower case.
	Lower bool
	// Mixed, unless it is empty, says why a table may have rows that its source has not.
	Mixed string
}

// Full returns a table with all of a description that means the same at the target. The description
// has the layout's names, and its columns are the first of the layout's.
func Full(layout sdk.Table, description *ddl.Table, o Options) *Table {
	t := Plain(layout)
	added := t.Schema.Columns[len(description.Columns):]
	t.Schema = description.For(o.Engine)
	t.Schema.Name = layout.Name
	t.Schema.Columns = append(t.Schema.Columns, added...)
	t.settleKey(o.Mixed != "")
	if o.Mixed != "" {
		Loosen(t.Schema, o.Mixed)
		t.omitRowBound(o.Mixed)
	}
	if o.Engine != ddl.Postgres {
		t.omitUnvalidated()
	}
	if o.Engine != description.Engine {
		t.dropCollations()
	}
	if o.Lower {
		lowerNames(t.Schema)
	}
	for i := range t.Schema.Columns {
		c := &t.Schema.Columns[i]
		if t.InKey(c.Name) {
			t.OmitGeneration(c, "rows are found by it")
		}
		if !t.NotNull(i) {
			t.OmitIdentity(c, "the column may be null")
		}
	}
	return t
}

// OmitGeneration has a column store its values, if it is a generated one.
func (t *Table) OmitGeneration(c *ddl.Column, reason string) {
	if c.Generated != nil {
		t.Schema.Omit(ddl.ObjectGeneration, c.Name, reason)
		c.Generated = nil
	}
}

// OmitIdentity leaves out a column's identity, if it has one.
func (t *Table) OmitIdentity(c *ddl.Column, reason string) {
	if c.Identity != nil {
		t.Schema.Omit(ddl.ObjectIdentity, c.Name, reason)
		c.Identity = nil
	}
}

// OmitOnUpdate leaves out a column's ON UPDATE, if it has one.
func (t *Table) OmitOnUpdate(c *ddl.Column, reason string) {
	if c.OnUpdateNow {
		t.Schema.Omit(ddl.ObjectOnUpdate, c.Name, reason)
		c.OnUpdateNow = false
	}
}

// Widen is for a column that gets another type than the described one, because of the values that it has.
func (t *Table) Widen(c *ddl.Column) {
	const reason = "the column has values that the type would not take here"
	switch c.Type.Kind {
	case "", ddl.Text, ddl.Other:
	case ddl.Enum, ddl.Set:
		t.AsText(c, reason)
	default:
		t.Schema.Differ(ddl.ObjectType, c.Name, reason)
		t.Schema.Retype(c.Name, reason)
	}
}

// AsText makes an enum or a set a column of any text.
func (t *Table) AsText(c *ddl.Column, reason string) {
	t.Schema.Differ(ddl.ObjectType, c.Name, "it takes any text, since "+reason)
	c.Type = ddl.Type{Kind: ddl.Text}
}

// settleKey leaves as primary only an index that has the layout's key, which may be another than the source's.
func (t *Table) settleKey(mixed bool) {
	key := slices.Sorted(slices.Values(t.Layout.Key))
	isKey := func(x ddl.Index) bool {
		return x.Unique && x.Where == nil && len(key) > 0 && slices.Equal(slices.Sorted(slices.Values(x.Columns())), key)
	}
	d := t.Schema
	found := slices.IndexFunc(d.Indexes, func(x ddl.Index) bool { return x.Primary && isKey(x) })
	if found < 0 {
		found = slices.IndexFunc(d.Indexes, isKey)
	}
	for i := range d.Indexes {
		x := &d.Indexes[i]
		switch {
		case i == found:
			if !x.Primary {
				d.Differ(ddl.ObjectIndex, x.Name, "it is the primary key")
			}
			if x.Deferral != "" || len(x.Include) > 0 {
				d.Differ(ddl.ObjectIndex, x.Name, "it cannot be deferred, and includes no other columns")
			}
			*x = ddl.Index{Name: x.Name, Primary: true, Unique: true, Constraint: true}
			for _, name := range t.Layout.Key {
				x.Parts = append(x.Parts, ddl.Part{Column: name})
			}
		case x.Primary:
			if !mixed {
				d.Differ(ddl.ObjectIndex, x.Name, "it is unique, and the load's key is the primary one")
			}
			x.Primary = false
			x.Name = ""
		}
	}
}

// Merged is a reason for [Loosen].
const Merged = "several of the source's tables go to this one"

// Loosen is for a table that may have rows which its source has not. It makes the unique indexes
// plain, and drops the foreign keys.
func Loosen(d *ddl.Table, reason string) {
	for i, x := range d.Indexes {
		if !x.Unique || x.Primary {
			continue
		}
		name := x.Name
		if name == "" {
			name = strings.Join(x.Columns(), ", ")
		}
		d.Differ(ddl.ObjectIndex, name, "it is not unique, since "+reason)
		d.Indexes[i] = ddl.Index{Name: x.Name, Parts: x.Parts, Where: x.Where, Include: x.Include}
	}
	for _, k := range d.ForeignKeys {
		d.Omit(ddl.ObjectForeignKey, ForeignKeyLabel(k), reason)
	}
	d.ForeignKeys = nil
}

// ForeignKeyLabel returns what a list calls a foreign key, which may have no name.
func ForeignKeyLabel(k ddl.ForeignKey) string {
	if k.Name != "" {
		return k.Name
	}
	return strings.Join(k.Columns, ", ")
}

// omitRowBound leaves out what suits only a table that has one row for each of its source's.
func (t *Table) omitRowBound(reason string) {
	sameKey := slices.ContainsFunc(t.Schema.Indexes, func(x ddl.Index) bool { return x.Primary })
	for i := range t.Schema.Columns {
		c := &t.Schema.Columns[i]
		t.OmitOnUpdate(c, reason)
		if !sameKey {
			t.OmitIdentity(c, reason)
		}
	}
}

func (t *Table) omitUnvalidated() {
	const reason = "the source has not checked its rows against it"
	d := t.Schema
	d.Checks = slices.DeleteFunc(d.Checks, func(c ddl.Check) bool {
		if c.Unvalidated {
			d.Omit(ddl.ObjectCheck, c.Name, reason)
		}
		return c.Unvalidated
	})
	d.ForeignKeys = slices.DeleteFunc(d.ForeignKeys, func(k ddl.ForeignKey) bool {
		if k.Unvalidated {
			d.Omit(ddl.ObjectForeignKey, ForeignKeyLabel(k), reason)
		}
		return k.Unvalidated
	})
}

// dropCollations lists in one entry the columns whose texts will be compared more strictly.
func (t *Table) dropCollations() {
	d := t.Schema
	isLoose := func(name string) bool {
		c := d.Column(name)
		return c.Type.Kind == ddl.Text && c.Collation.Ignores&^sdk.FoldTrailingSpaces != 0
	}
	for _, k := range d.ForeignKeys {
		if slices.ContainsFunc(k.Columns, isLoose) {
			d.Differ(ddl.ObjectForeignKey, ForeignKeyLabel(k), "it refuses a text that is not spelled just as its parent's, where the source ignores case or accents")
		}
	}
	var loose []string
	for i, c := range d.Columns {
		if isLoose(c.Name) {
			loose = append(loose, c.Name)
		}
		d.Columns[i].Collation = ddl.Collation{}
	}
	if loose != nil {
		quoted := tables.Join(loose, ", ", func(name string) string { return fmt.Sprintf("%q", name) })
		d.Omit(ddl.ObjectProperty, "collation", "texts are compared as spelled, where the source ignores case or accents in "+quoted)
	}
	for _, x := range d.Indexes {
		for i, p := range x.Parts {
			if p.Collation != nil && p.Collation.Ignores != 0 {
				d.Differ(ddl.ObjectIndex, x.Name, "it compares texts as spelled")
			}
			x.Parts[i].Collation = nil
		}
	}
}

func lowerNames(d *ddl.Table) {
	for i := range d.Checks {
		d.Checks[i].Name = strings.ToLower(d.Checks[i].Name)
	}
	for i := range d.Indexes {
		d.Indexes[i].Name = strings.ToLower(d.Indexes[i].Name)
	}
	for i := range d.ForeignKeys {
		d.ForeignKeys[i].Name = strings.ToLower(d.ForeignKeys[i].Name)
	}
	for i := range d.Columns {
		t := &d.Columns[i].Type
		t.Name = strings.ToLower(t.Name)
		if t.Element != nil {
			t.Element = new(*t.Element)
			t.Element.Name = strings.ToLower(t.Element.Name)
		}
	}
}
