package ddl

import (
	"errors"
	"regexp"
	"slices"
)

// Clone returns a description that can be changed without changing t. They share the members and elements of types.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Omitted = slices.Clone(t.Omitted)
	clone.Columns = cloneEach(t.Columns, func(c *Column) {
		c.Default = c.Default.Clone()
		if c.Identity != nil {
			c.Identity = new(*c.Identity)
		}
		if c.Generated != nil {
			c.Generated = &Generated{Expr: c.Generated.Expr.Clone(), Stored: c.Generated.Stored}
		}
	})
	clone.Checks = cloneEach(t.Checks, func(c *Check) { c.Expr = c.Expr.Clone() })
	clone.Indexes = cloneEach(t.Indexes, func(x *Index) {
		x.Where = x.Where.Clone()
		x.Include = slices.Clone(x.Include)
		x.Parts = cloneEach(x.Parts, func(p *Part) {
			p.Expr = p.Expr.Clone()
			if p.Collation != nil {
				p.Collation = new(*p.Collation)
			}
		})
	})
	clone.ForeignKeys = cloneEach(t.ForeignKeys, func(k *ForeignKey) {
		k.Columns, k.To = slices.Clone(k.Columns), slices.Clone(k.To)
	})
	return &clone
}

func cloneEach[T any](items []T, detach func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		detach(&items[i])
	}
	return items
}

// RenameColumns gives each column the name that rename returns for its own, wherever t mentions it.
// Origins stay. If two columns get one name, t is no longer valid.
func (t *Table) RenameColumns(rename func(string) string) {
	inList := func(names []string) {
		for i := range names {
			names[i] = rename(names[i])
		}
	}
	inExpr := func(node *Expr) {
		if node.Op == OpColumn {
			node.Value = rename(node.Value)
		}
	}
	for i, c := range t.Columns {
		t.Columns[i].Name = rename(c.Name)
		if c.Generated != nil {
			c.Generated.Expr.Walk(inExpr)
		}
	}
	for _, c := range t.Checks {
		c.Expr.Walk(inExpr)
	}
	for _, x := range t.Indexes {
		x.Where.Walk(inExpr)
		inList(x.Include)
		for i, p := range x.Parts {
			if p.Expr == nil {
				x.Parts[i].Column = rename(p.Column)
			}
			p.Expr.Walk(inExpr)
		}
	}
	for _, k := range t.ForeignKeys {
		inList(k.Columns)
	}
	for i, o := range t.Omitted {
		if o.ofColumn() {
			t.Omitted[i].Name = printable(rename(o.Name))
		}
	}
}

// Columns names the columns of the index's parts, if each part is one; and is nil otherwise.
func (x Index) Columns() (names []string) {
	for _, p := range x.Parts {
		if p.Expr != nil {
			return nil
		}
		names = append(names, p.Column)
	}
	return names
}

// computed names the columns that the index's expressions read.
func (x Index) computed() []string {
	names := x.Where.Columns()
	for _, p := range x.Parts {
		names = append(names, p.Expr.Columns()...)
	}
	return names
}

// reads names every column that the index needs.
func (x Index) reads() []string {
	names := slices.Concat(x.computed(), x.Include)
	for _, p := range x.Parts {
		if p.Expr == nil {
			names = append(names, p.Column)
		}
	}
	return names
}

// Retype is for a target that gives a column another type than the described one, as for its
// [sdk.Column.WiderType]. It drops and lists what computes with the column's values or fills them in.
func (t *Table) Retype(name, reason string) {
	c := t.Column(name)
	if c == nil {
		return
	}
	t.omitFilling(c, reason)
	c.Type = Type{}
	t.omitComputed(name, reason)
}

// omitFilling drops and lists whatever gives c its values.
func (t *Table) omitFilling(c *Column, reason string) {
	if c.Default != nil {
		t.Omit(ObjectDefault, c.Name, reason)
	}
	if c.Identity != nil {
		t.Omit(ObjectIdentity, c.Name, reason)
	}
	if c.Generated != nil {
		t.Omit(ObjectGeneration, c.Name, reason)
	}
	if c.OnUpdateNow {
		t.Omit(ObjectOnUpdate, c.Name, reason)
	}
	*c = Column{Name: c.Name, Origin: c.Origin, Type: c.Type, NotNull: c.NotNull, Collation: c.Collation}
}

// omitComputed drops and lists the expressions that read a column.
func (t *Table) omitComputed(name, reason string) {
	for i, c := range t.Columns {
		if c.Generated != nil && slices.Contains(c.Generated.Expr.Columns(), name) {
			t.Omit(ObjectGeneration, c.Name, reason)
			t.Columns[i].Generated = nil
		}
	}
	t.Checks = slices.DeleteFunc(t.Checks, func(c Check) bool {
		return t.omitIf(slices.Contains(c.Expr.Columns(), name), ObjectCheck, c.Name, reason)
	})
	t.Indexes = slices.DeleteFunc(t.Indexes, func(x Index) bool {
		return t.omitIf(slices.Contains(x.computed(), name), ObjectIndex, x.Name, reason)
	})
}

func (t *Table) omitIf(condition bool, object Object, name, reason string) bool {
	if condition {
		t.Omit(object, name, reason)
	}
	return condition
}

func (t *Table) omitForeignKeys(name, reason string) {
	t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(k ForeignKey) bool {
		return t.omitIf(slices.Contains(k.Columns, name), ObjectForeignKey, k.Name, reason)
	})
}

// Remove takes a column out of t, and drops and lists what needs it. Not even its name is left:
// an entry of Omitted that is named after it, as "users_ssn_key" is, has "*" in that place.
func (t *Table) Remove(name string) {
	const reason = "it needs a column that is not sent"
	t.Columns = slices.DeleteFunc(t.Columns, func(c Column) bool { return c.Name == name })
	t.Omitted = slices.DeleteFunc(t.Omitted, func(o Omission) bool { return o.ofColumn() && o.Name == printable(name) })
	t.omitComputed(name, reason)
	t.omitForeignKeys(name, reason)
	t.Indexes = slices.DeleteFunc(t.Indexes, func(x Index) bool {
		return t.omitIf(slices.Contains(x.reads(), name), ObjectIndex, x.Name, reason)
	})
	word := regexp.MustCompile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(printable(name)) + `($|[^\pL\pN])`)
	for i, o := range t.Omitted {
		if !o.ofColumn() {
			t.Omitted[i].Name = word.ReplaceAllString(o.Name, "$1*$2")
		}
	}
}

// Resolve returns the present names of the columns that k refers to, given the table whose
// Origin is k.Parent. Its error is a reason for [Table.Omit].
func (k ForeignKey) Resolve(parent *Table) (to []string, err error) {
	if parent.Filtered {
		return nil, errors.New("a filter may leave out rows of the table that it refers to")
	}
	for _, origin := range k.To {
		i := slices.IndexFunc(parent.Columns, func(c Column) bool { return c.Origin == origin })
		if i < 0 {
			return nil, errors.New("a transform drops or changes a column that it refers to")
		}
		to = append(to, parent.Columns[i].Name)
	}
	sorted := slices.Sorted(slices.Values(to))
	covers := func(x Index) bool {
		return x.Unique && x.Where == nil && slices.Equal(slices.Sorted(slices.Values(x.Columns())), sorted)
	}
	if !slices.ContainsFunc(parent.Indexes, covers) {
		return nil, errors.New("the columns that it refers to have no unique index")
	}
	return to, nil
}
