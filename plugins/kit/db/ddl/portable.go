package ddl

import (
	"slices"
	"strconv"
)

// For returns a copy of t with only what means the same in an engine, and the rest in Omitted.
// What that engine's server cannot build, as MySQL cannot a partial index, is for its dialect to omit.
func (t *Table) For(target Engine) *Table {
	m := move{Table: t.Clone(), target: target}
	if target == t.Engine {
		return m.Table
	}
	m.Checks = slices.DeleteFunc(m.Checks, func(c Check) bool { return !m.keeps(ObjectCheck, c.Name, c.Expr) })
	var indexes []Index
	for _, x := range m.Indexes {
		if m.index(&x) {
			indexes = append(indexes, x)
		}
	}
	m.Indexes = indexes
	var keys []ForeignKey
	for _, k := range m.ForeignKeys {
		if m.foreignKey(&k) {
			keys = append(keys, k)
		}
	}
	m.ForeignKeys = keys
	for i := range m.Columns {
		m.column(&m.Columns[i])
	}
	for i := range m.Columns {
		m.Columns[i].Collation.Name = ""
	}
	return m.Table
}

// A move takes a description from one engine to another.
type move struct {
	*Table
	target Engine
	// exact is set if a difference counts even where it only lets more rows in, as that of a check against '' does.
	exact bool
}

// involvesSQLite reports whether SQLite is at either end.
func (m move) involvesSQLite() bool { return m.Engine == SQLite || m.target == SQLite }

// keeps reports whether an object with these expressions is carried, and notes how it differs or why it is not.
func (m move) keeps(object Object, name string, exprs ...*Expr) bool {
	var differences []string
	for _, e := range exprs {
		v := m.judge(e)
		if v.refusal != "" {
			m.Omit(object, name, v.refusal)
			return false
		}
		if v.difference != "" && !slices.Contains(differences, v.difference) {
			differences = append(differences, v.difference)
		}
	}
	for _, difference := range differences {
		m.Differ(object, name, difference)
	}
	return true
}

func (m move) column(c *Column) {
	if c.Generated != nil {
		if reason := m.refuseGeneration(c); reason != "" {
			m.Omit(ObjectGeneration, c.Name, reason)
			c.Generated = nil
		}
	}
	if c.Default != nil {
		m.defaultOf(c)
	}
}

func (m move) defaultOf(c *Column) {
	if kinds, ok := changing[c.Default.Op]; ok {
		if !slices.Contains(kinds, c.Type.Kind) {
			m.Omit(ObjectDefault, c.Name, "it gives the present time as text")
			c.Default = nil
		} else if m.involvesSQLite() && c.Type.Kind != Instant && c.Default.Op != OpNewUUID {
			m.Differ(ObjectDefault, c.Name, "SQLite's present time is in UTC, and the other's in the session's zone")
		}
		return
	}
	if c.Type.Kind == Other && c.Default.Op == OpNumber {
		// Such a column is text elsewhere.
		c.Default.Op = OpText
	}
	if c.Type.Kind == Other && c.Default.Op != OpText && c.Default.Op != OpNull {
		m.Omit(ObjectDefault, c.Name, "it is not text, which the column becomes")
		c.Default = nil
	} else if !m.keeps(ObjectDefault, c.Name, c.Default) {
		c.Default = nil
	}
}

func (m move) index(x *Index) bool {
	if x.Method != "" && x.Method != Hash && x.Method != BRIN {
		m.Omit(ObjectIndex, x.Name, "only PostgreSQL has the access method "+string(x.Method))
		return false
	}
	exprs := []*Expr{x.Where}
	for _, p := range x.Parts {
		exprs = append(exprs, p.Expr)
	}
	if !m.keeps(ObjectIndex, x.Name, exprs...) {
		return false
	}
	if x.Method != "" {
		m.Differ(ObjectIndex, x.Name, "it is a B-tree, and not of the method "+string(x.Method))
	}
	if len(x.Include) > 0 {
		m.Differ(ObjectIndex, x.Name, "it does not store the columns of its INCLUDE")
	}
	if x.NullsNotDistinct {
		m.Differ(ObjectIndex, x.Name, "it takes any number of rows with a null")
	}
	if x.Deferral != "" {
		m.Differ(ObjectIndex, x.Name, "it cannot be deferred")
	}
	*x = Index{Name: x.Name, Primary: x.Primary, Unique: x.Unique, Constraint: x.Constraint, Parts: x.Parts, Where: x.Where}
	for i := range x.Parts {
		m.part(x, &x.Parts[i])
	}
	return true
}

// indexable is the longest column that PostgreSQL can always index whole, in characters of four bytes.
const indexable = 600

func (m move) part(x *Index, p *Part) {
	p.NullsReversed, p.Class = false, ""
	if p.Collation != nil {
		p.Collation.Name = ""
	}
	if p.Prefix == 0 {
		return
	}
	t := m.Column(p.Column).Type
	short := m.target == SQLite || (t.Length > 0 && t.Length <= indexable)
	switch {
	case !x.Unique && short:
	case x.Primary || (t.Kind != Text && t.Kind != Bytes):
		m.Differ(ObjectIndex, x.Name, "it is on the whole of a column, and not on its start")
	default:
		if !x.Unique {
			m.Differ(ObjectIndex, x.Name, "it is on a substring, which only a query of that substring uses")
		}
		length := &Expr{Op: OpNumber, Value: strconv.Itoa(p.Prefix)}
		p.Expr = &Expr{Op: OpSubstring, Args: []*Expr{{Op: OpColumn, Value: p.Column}, {Op: OpNumber, Value: "1"}, length}}
		p.Column = ""
		x.Constraint = false
	}
	p.Prefix = 0
}

func (m move) foreignKey(k *ForeignKey) bool {
	if m.target == MySQL && (k.OnDelete == SetDefault || k.OnUpdate == SetDefault) {
		m.Omit(ObjectForeignKey, k.Name, "MySQL has no SET DEFAULT")
		return false
	}
	if m.target == MySQL && k.Deferral != "" {
		m.Differ(ObjectForeignKey, k.Name, "it cannot be deferred")
		k.Deferral = ""
	}
	if k.MatchFull && len(k.Columns) > 1 {
		m.Differ(ObjectForeignKey, k.Name, "it takes a row in which only some of its columns are null")
	}
	k.MatchFull = false
	return true
}
