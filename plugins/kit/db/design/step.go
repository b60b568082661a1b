package design

import (
	"errors"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// An Item is one of a table's indexes or constraints.
type Item struct {
	Kind Kind `json:"kind"`
	// At is its position among the description's indexes, checks or foreign keys.
	At int `json:"at"`
	// Name is the one that it has at the target. It is empty until [Names.Name] has chosen.
	Name string `json:"name,omitempty"`
}

// Items lists all that a table is to get once it has its rows.
func Items(d *ddl.Table) (items []Item) {
	for i, x := range d.Indexes {
		switch {
		case x.Primary:
		case x.Constraint:
			items = append(items, Item{Kind: KindUnique, At: i})
		default:
			items = append(items, Item{Kind: KindIndex, At: i})
		}
	}
	for i := range d.Checks {
		items = append(items, Item{Kind: KindCheck, At: i})
	}
	for i := range d.ForeignKeys {
		items = append(items, Item{Kind: KindForeignKey, At: i})
	}
	return items
}

// Name claims a name for an item of a table. That is the source's, if it has one which is free.
func (n *Names) Name(table string, d *ddl.Table, item Item) string {
	var name, suffix string
	var columns []string
	switch item.Kind {
	case KindCheck:
		name, suffix = d.Checks[item.At].Name, "check"
		columns = d.Checks[item.At].Expr.Columns()
	case KindForeignKey:
		name, suffix = d.ForeignKeys[item.At].Name, "fkey"
		columns = d.ForeignKeys[item.At].Columns
	default:
		name, suffix = d.Indexes[item.At].Name, "idx"
		columns = d.Indexes[item.At].Columns()
		if d.Indexes[item.At].Unique {
			suffix = "key"
		}
	}
	// MySQL names an index after its column. Elsewhere that could take the name of a table that is yet to come.
	derived := name == "" || (d.Engine == ddl.MySQL && n.style.Engine != ddl.MySQL && d.Column(name) != nil)
	if name == "" {
		name = strings.Join(append(slices.Clone(columns), suffix), "_")
	} else if derived {
		name += "_" + suffix
	}
	return n.Claim(Object{Kind: item.Kind, Table: table, Name: name}, derived)
}

// Resolve is [ddl.ForeignKey.Resolve] for a parent that a [Dialect] has rendered.
func Resolve(k ddl.ForeignKey, parent *ddl.Table) (to []string, err error) {
	if to, err = k.Resolve(parent); err != nil {
		return nil, err
	}
	whole := func(x ddl.Index) bool {
		return Covers(x, to) && x.Deferral == "" && !slices.ContainsFunc(x.Parts, func(p ddl.Part) bool { return p.Prefix > 0 })
	}
	if !slices.ContainsFunc(parent.Indexes, whole) {
		return nil, errors.New("the columns that it refers to are too long to be indexed whole")
	}
	return to, nil
}

// Covers reports whether an index keeps just some columns unique, in every row.
func Covers(x ddl.Index, columns []string) bool {
	return x.Unique && x.Where == nil && slices.Equal(slices.Sorted(slices.Values(x.Columns())), slices.Sorted(slices.Values(columns)))
}

// A Step adds one item to a table.
type Step struct {
	Item
	Style  Style
	Table  tables.Ref
	Schema *ddl.Table
	// Parent and To are what a foreign key refers to.
	Parent tables.Ref
	To     []string
}

// Inline reports whether the step is a [Step.Clause] that no statement can add.
func (s Step) Inline() bool {
	return s.Style.Inline && (s.Kind == KindCheck || s.Kind == KindForeignKey)
}

// Statement returns the statement of a step that is not inline.
func (s Step) Statement() string {
	if s.Kind == KindIndex || (s.Kind == KindUnique && s.Style.Inline) {
		return s.createIndex()
	}
	return "ALTER TABLE " + s.Table.SQL + " ADD " + s.Clause()
}

// Clause returns a constraint's definition.
func (s Step) Clause() string {
	name := "CONSTRAINT " + s.Style.Quote(s.Name)
	switch s.Kind {
	case KindCheck:
		c := s.Schema.Checks[s.At]
		return joinWords(name, "CHECK", s.Style.Condition(s.Schema, c.Expr), when(c.Unvalidated, "NOT VALID"))
	case KindForeignKey:
		k := s.Schema.ForeignKeys[s.At]
		return joinWords(name, "FOREIGN KEY", s.Style.list(k.Columns), "REFERENCES", s.Parent.SQL, s.Style.list(s.To),
			when(k.MatchFull, "MATCH FULL"), when(k.OnDelete != "", "ON DELETE "+string(k.OnDelete)),
			when(k.OnUpdate != "", "ON UPDATE "+string(k.OnUpdate)), string(k.Deferral), when(k.Unvalidated, "NOT VALID"))
	}
	x := s.Schema.Indexes[s.At]
	return joinWords(name, "UNIQUE", when(x.NullsNotDistinct, "NULLS NOT DISTINCT"), s.parts(x), s.include(x), string(x.Deferral))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (s Step) createIndex() string {
	x := s.Schema.Indexes[s.At]
	text := joinWords("CREATE", when(x.Unique, "UNIQUE"), "INDEX", s.Style.Quote(s.Name), "ON", s.Table.SQL,
		when(x.Method != "" && s.Style.Engine == ddl.Postgres, "USING "+string(x.Method)),
		s.parts(x), s.include(x), when(x.NullsNotDistinct, "NULLS NOT DISTINCT"))
	if x.Where != nil {
		text += " WHERE " + s.Style.Condition(s.Schema, x.Where)
	}
	return text
}

func (s Step) include(x ddl.Index) string {
	return when(len(x.Include) > 0, "INCLUDE "+s.Style.list(x.Include))
}

func (s Step) parts(x ddl.Index) string {
	return "(" + tables.Join(x.Parts, ", ", func(p ddl.Part) string {
		text := s.value(p)
		if s.Style.Part != nil {
			text = s.Style.Part(x, p, text)
		}
		nulls := "NULLS FIRST"
		if p.Descending {
			nulls = "NULLS LAST"
		}
		return joinWords(text, p.Class, when(p.Descending, "DESC"), when(p.NullsReversed, nulls))
	}) + ")"
}

// value returns what a part of an index compares.
func (s Step) value(p ddl.Part) string {
	text := s.Style.Quote(p.Column)
	if p.Expr != nil {
		text = Bracket(p.Expr, s.Style.Expr(s.Schema, p.Expr))
	}
	if p.Collation != nil && p.Collation.Name != "" {
		text += " COLLATE " + s.Style.Quote(p.Collation.Name)
	}
	return text
}
