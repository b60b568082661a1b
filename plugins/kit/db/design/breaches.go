package design

import (
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Breaches returns a query of the keys of the rows that stand in a step's way, or nil if no rows
// can. Given some keys, it looks only at their rows. With no key columns, it selects a 1 for each row.
//
// The highest keys come first, as they are usually the last that changes will mend.
func (s Step) Breaches(key []*tables.Column, among [][]sdk.Value) *tables.SQL {
	fields, order := "1", ""
	if key != nil {
		fields = tables.List(key)
		order = " ORDER BY " + tables.Join(key, ", ", func(c *tables.Column) string { return c.SQL + " DESC" })
	}
	rows := func(query *tables.SQL, conditions ...string) *tables.SQL {
		query.Add(" FROM ", s.Table.SQL, " xflow_row WHERE ", strings.Join(conditions, " AND "))
		if among != nil {
			query.Add(" AND ").Among(key, among)
		}
		return query
	}
	switch s.Kind {
	case KindCheck:
		return rows(tables.Statement("SELECT ", fields), "NOT "+s.Style.Condition(s.Schema, s.Schema.Checks[s.At].Expr)).Add(order)
	case KindForeignKey:
		return rows(tables.Statement("SELECT ", fields), s.orphaned()...).Add(order)
	}
	x := s.Schema.Indexes[s.At]
	if !x.Unique {
		return nil
	}
	values, conditions := s.compared(x)
	query := tables.Statement("SELECT ", fields, " FROM (SELECT ", fields, ", count(*) OVER (PARTITION BY ", values, ") AS xflow_count, ",
		"dense_rank() OVER (ORDER BY ", values, ") AS xflow_rank")
	// Rows that clash come together, so that some of them are enough to show it.
	return rows(query, conditions...).Add(") xflow_rows WHERE xflow_count > 1 ORDER BY xflow_rank")
}

// orphaned returns the conditions that a row lacks its parent.
func (s Step) orphaned() (conditions []string) {
	var matches []string
	for i, name := range s.Schema.ForeignKeys[s.At].Columns {
		column := "xflow_row." + s.Style.Quote(name)
		conditions = append(conditions, column+" IS NOT NULL")
		matches = append(matches, "xflow_parent."+s.Style.Quote(s.To[i])+" = "+column)
	}
	return append(conditions, "NOT EXISTS (SELECT 1 FROM "+s.Parent.SQL+" xflow_parent WHERE "+strings.Join(matches, " AND ")+")")
}

// compared returns what a unique index compares, and the conditions that it does so for a row.
func (s Step) compared(x ddl.Index) (values string, conditions []string) {
	conditions = []string{"1 = 1"}
	if x.Where != nil {
		conditions[0] = s.Style.Condition(s.Schema, x.Where)
	}
	var list []string
	for _, p := range x.Parts {
		value := s.value(p)
		if p.Prefix > 0 && x.Method != ddl.Hash {
			value = fmt.Sprintf("substr(%s, 1, %d)", value, p.Prefix)
		}
		list = append(list, value)
		if !x.NullsNotDistinct {
			conditions = append(conditions, value+" IS NOT NULL")
		}
	}
	return strings.Join(list, ", "), conditions
}

// WithClause adds a table constraint to a CREATE TABLE that has no bracket after its closing one.
func WithClause(create, clause string) string {
	end := strings.LastIndex(create, ")")
	if end < 0 {
		return create
	}
	return strings.TrimRight(create[:end], "\n") + ",\n  " + clause + "\n" + create[end:]
}
