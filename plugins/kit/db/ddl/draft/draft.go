// Package draft turns what a catalogue says of a table into its description. A dialect fills in a
// [Table], with expressions as its own SQL; [Table.Compile] checks each, and lists those that it cannot carry.
package draft

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Reader is a [tables.Conn] that can describe a schema. It is called outside a transaction,
// needs no right but to read the tables, and reads no rows.
type Reader interface {
	// ReadSchema drafts those of t's columns that the table still has.
	ReadSchema(ctx context.Context, t *tables.Table) (*Table, error)
	// ListObjects names what belongs to no table: views, routines and the like.
	ListObjects(ctx context.Context) ([]ddl.Omission, error)
}

// A Table is under the database's own names.
type Table struct {
	// Table has the columns, the foreign keys, and what the dialect knows not to be carried.
	ddl.Table
	// Unsent names the columns that the table also has.
	Unsent []string
	// Fillings has, by column, the expression of a default, or of a column whose Generated is set.
	Fillings map[string]syntax.Tokens
	// Conditions become the checks, and Keys the indexes.
	Conditions []Check
	Keys       []Index
}

// New returns an empty draft of t.
func New(engine ddl.Engine, t *tables.Table) *Table {
	d := &Table{Table: ddl.Table{Engine: engine, Name: t.Name, Origin: t.Name}, Unsent: slices.Clone(t.Omitted), Fillings: map[string]syntax.Tokens{}}
	if t.Derived {
		d.Omit(ddl.ObjectProperty, "definition", "it is a view, a partition or the like, and becomes a plain table")
	}
	return d
}

// A Check is a [ddl.Check] with no Expr yet.
type Check struct {
	ddl.Check
	SQL syntax.Tokens
	// Value is the column that VALUE stands for in a domain's check.
	Value string
}

// An Index is a [ddl.Index] with no expressions yet.
type Index struct {
	ddl.Index
	// Exprs has the expression of each part that has no Column, in their order.
	Exprs     []syntax.Tokens
	Condition syntax.Tokens
}

// The reasons that every dialect gives.
const (
	// IsCode is why a view, a routine or a trigger is not carried.
	IsCode = "it is code, which xflow does not translate"
	// IsComment is why comments are not.
	IsComment = "xflow carries no comments"
	// IsPlain is why a property of a table's storage is not.
	IsPlain = "xflow makes plain tables"
	// IsUnenforced is why a constraint is not.
	IsUnenforced = "the source does not enforce it"
)

// Objects takes a catalogue's rows of an [ddl.Object] of the database and its name. It leaves out xflow's own.
func Objects(rows [][]string) []ddl.Omission {
	var list ddl.Table
	for _, row := range rows {
		reason := IsCode
		switch ddl.Object(row[0]) {
		case ddl.ObjectSequence:
			reason = "xflow makes no sequences but those of identity columns; create it at the target, starting past its last value"
		case ddl.ObjectExtension:
			reason = "xflow installs none"
		}
		if !tables.Own(row[1]) {
			list.Omit(ddl.Object(row[0]), row[1], reason)
		}
	}
	return list.Omitted
}

var errUnsent = errors.New("it needs a column that is not sent")

// Compile returns the description. What has no name is given one, so that it can be listed.
func (d *Table) Compile() *ddl.Table {
	t := d.Clone()
	t.ForeignKeys = nil
	for i := range t.Columns {
		d.column(t, &t.Columns[i])
	}
	for i, c := range d.Conditions {
		c.Name = cmp.Or(c.Name, d.nameFor("check", strconv.Itoa(i+1)))
		if err := d.check(t, c); err != nil {
			t.Omit(ddl.ObjectCheck, c.Name, err.Error())
		}
	}
	for _, x := range d.Keys {
		if !x.Primary {
			x.Name = cmp.Or(x.Name, d.nameFor(append(x.Columns(), "key")...))
		}
		if err := d.index(t, x); err != nil {
			t.Omit(ddl.ObjectIndex, x.Name, err.Error())
		}
	}
	for _, k := range d.ForeignKeys {
		k.Name = d.NameOf(k)
		if lacksAny(t, k.Columns) {
			t.Omit(ddl.ObjectForeignKey, k.Name, errUnsent.Error())
		} else {
			t.ForeignKeys = append(t.ForeignKeys, k)
		}
	}
	for _, name := range d.Unsent {
		t.Remove(name)
	}
	return t
}

// NameOf returns the name that a foreign key has, or is given.
func (d *Table) NameOf(k ddl.ForeignKey) string {
	return cmp.Or(k.Name, d.nameFor(append(slices.Clone(k.Columns), "fkey")...))
}

func (d *Table) nameFor(words ...string) string { return d.Name + "_" + strings.Join(words, "_") }

func lacksAny(t *ddl.Table, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && t.Column(name) == nil })
}

func (d *Table) column(t *ddl.Table, c *ddl.Column) {
	if err := t.ValidateColumn(ddl.Column{Name: c.Name, Collation: c.Collation}); err != nil {
		t.Omit(ddl.ObjectCollation, c.Name, err.Error())
		c.Collation.Name = ""
	}
	if err := t.ValidateColumn(ddl.Column{Name: c.Name, Type: c.Type}); err != nil {
		t.Omit(ddl.ObjectType, c.Name, err.Error())
		c.Type = ddl.Type{Kind: ddl.Other}
	}
	if c.Identity != nil && c.Type.Kind != ddl.Int {
		t.Omit(ddl.ObjectIdentity, c.Name, "the column is not an integer")
		c.Identity = nil
	}
	sql, filled := d.Fillings[c.Name]
	if !filled && c.Generated == nil {
		return
	}
	e, err := d.resolver(t).value(sql, c)
	object := ddl.ObjectDefault
	if c.Generated != nil {
		object = ddl.ObjectGeneration
		c.Generated.Expr = e
	} else if err == nil && e.Op != ddl.OpNull {
		c.Default = e
	}
	if err == nil {
		err = t.ValidateColumn(*c)
	}
	if err != nil {
		t.Omit(object, c.Name, err.Error())
		c.Default, c.Generated = nil, nil
	}
}

func (d *Table) check(t *ddl.Table, c Check) (err error) {
	r := d.resolver(t)
	r.subject = c.Value
	c.Expr, err = r.condition(c.SQL)
	if err != nil {
		return err
	}
	if err := t.ValidateCheck(c.Check); err != nil {
		return err
	}
	t.Checks = append(t.Checks, c.Check)
	return nil
}

func (d *Table) index(t *ddl.Table, x Index) (err error) {
	if lacksAny(t, slices.Concat(x.Columns(), x.Include)) {
		return errUnsent
	}
	x.Parts = slices.Clone(x.Parts)
	for i, p := range x.Parts {
		if p.Column != "" || len(x.Exprs) == 0 {
			continue
		}
		e, err := d.resolver(t).expression(x.Exprs[0])
		if err != nil {
			return err
		}
		x.Exprs = x.Exprs[1:]
		if e.Op == ddl.OpColumn {
			x.Parts[i].Column = e.Value
		} else {
			x.Parts[i].Expr = e
		}
	}
	if len(x.Condition) > 0 {
		if x.Where, err = d.resolver(t).condition(x.Condition); err != nil {
			return err
		}
	}
	if err := t.ValidateIndex(x.Index); err != nil {
		return err
	}
	t.Indexes = append(t.Indexes, x.Index)
	return nil
}
