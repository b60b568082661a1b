package design

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A scripted is a table of a script.
type scripted struct {
	*Table
	rendered *Rendered
}

func (t scripted) ref() tables.Ref { return tables.Ref{Name: t.Layout.Name, SQL: t.rendered.SQL} }

// indexOf finds the table that the source calls origin.
func indexOf(all []scripted, origin string) int {
	return slices.IndexFunc(all, func(t scripted) bool { return t.Schema.Origin == origin })
}

// Script returns the statements that make some tables with all their indexes and constraints, in a
// database that has none of them. It adds to each table's Omitted as [Dialect.Render] does.
func Script(ctx context.Context, dialect Dialect, list []*Table) ([]string, error) {
	style := dialect.Style()
	names := NewNames(style)
	names.Blank = true
	var all []scripted
	for _, t := range list {
		t.MatchParents(style.Engine, func(origin string) *ddl.Table {
			if i := indexOf(all, origin); i >= 0 {
				return all[i].Schema
			}
			return nil
		})
		rendered, err := dialect.Render(ctx, t, names)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", t.Layout.Name, err)
		}
		names.Take(Object{Kind: KindTable, Table: t.Layout.Name, Name: t.Layout.Name})
		all = append(all, scripted{t, rendered})
	}
	// A load hands out names in this order too.
	sorted := slices.SortedFunc(slices.Values(all), func(a, b scripted) int { return strings.Compare(a.Layout.Name, b.Layout.Name) })
	var indexes, foreignKeys []string
	for _, t := range sorted {
		for _, item := range Items(t.Schema) {
			item.Name = names.Name(t.Layout.Name, t.Schema, item)
			step := Step{Item: item, Style: style, Table: t.ref(), Schema: t.Schema}
			switch {
			case item.Kind == KindForeignKey && !step.findParent(all):
			case step.Inline():
				t.rendered.Clauses = append(t.rendered.Clauses, step.Clause())
			case item.Kind == KindForeignKey:
				foreignKeys = append(foreignKeys, step.Statement())
			default:
				indexes = append(indexes, step.Statement())
			}
		}
	}
	statements := slices.Clone(style.Preamble)
	for _, t := range all {
		statements = append(statements, t.rendered.Statements()...)
	}
	return slices.Concat(statements, indexes, foreignKeys), nil
}

// findParent completes the step of a foreign key, or lists it as not carried and returns false.
func (s *Step) findParent(all []scripted) bool {
	k := s.Schema.ForeignKeys[s.At]
	i := indexOf(all, k.Parent)
	if i < 0 {
		s.Schema.Omit(ddl.ObjectForeignKey, ForeignKeyLabel(k), fmt.Sprintf("table %q does not come with a description", k.Parent))
		return false
	}
	to, err := Resolve(k, all[i].Schema)
	if err != nil {
		s.Schema.Omit(ddl.ObjectForeignKey, ForeignKeyLabel(k), err.Error())
		return false
	}
	s.Parent, s.To = all[i].ref(), to
	return true
}
