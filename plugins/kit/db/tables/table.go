package tables

import (
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// A Ref names a table.
type Ref struct {
	// Name is as users write it, and SQL as statements do.
	Name, SQL string
	// Qualified is another name for it, with a schema that Name leaves out.
	Qualified string
	// Derived marks a view, a partition or the like, which is read only if it is named.
	Derived bool
}

// Is reports whether r has exactly that name.
func (r Ref) Is(name string) bool { return name == r.Name || (name == r.Qualified && name != "") }

// A Table is a table as the database has it now.
type Table struct {
	Ref
	Columns []*Column
	// Omitted names the columns that it also has, and that must not be read. See [Table.Omit].
	Omitted []string
	// Primary is nil if there is no primary key. Unique lists it with the other
	// unique indexes that cover every row.
	Primary []*Column
	Unique  [][]*Column
	Parents []Parent
	// Select reads every column of every row. That of a table may be followed by WHERE.
	Select string
	// Unsafe says why the table cannot take part in a transaction, if it cannot.
	Unsafe string
}

// A Parent is a foreign key.
type Parent struct {
	Table string
	// Columns are the child's, and To the parent's.
	Columns, To []string
	// Partial is set if the key is declared on a partition, or points at one, so
	// that it orders the tables but does not tell which rows are orphans: a row
	// may need no parent, or a parent in one partition and not another.
	Partial bool
}

// A Column is described by the type that its values are read as.
type Column struct {
	sdk.Column
	// SQL is its quoted name.
	SQL string
	// Cast is the type that a parameter is given, where the database needs one.
	Cast string
	// Checks refuse the values of its type that it would not store exactly.
	Checks []Check
	// Bits is the width of a string of bits, or -1 if that varies. Such a column is
	// written as text of 0 and 1.
	Bits int
	// Nulls, unless it is nil, reports whether a value of the column is read as null.
	Nulls func(sdk.Value) bool
	// Sequence is nil unless one fills it in.
	Sequence *Sequence

	// Default is set if the database fills it in. Generated columns cannot be
	// written, and Fixed ones cannot be updated.
	Default, Generated, Fixed bool
	// Loose is set if different values may compare equal, as "a" and "A" do.
	Loose bool
	// Unordered is set if comparing with a value that was read does not follow ORDER BY.
	Unordered bool
	// Mixed is set if it holds values of any type, as SQLite's columns do.
	Mixed bool
}

// A Check is given a value that is not null. Its error continues a sentence that
// starts with the value.
type Check func(sdk.Value) error

// Column returns the column of exactly that name, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c *Column) bool { return c.Name == name }); i >= 0 {
		return t.Columns[i]
	}
	return nil
}

// Key returns the columns that identify a row: the primary key, or else a unique
// index on columns that cannot be null. It is nil if there are none.
func (t *Table) Key() []*Column {
	if t.Primary != nil {
		return t.Primary
	}
	for _, index := range t.Unique {
		if !slices.ContainsFunc(index, func(c *Column) bool { return !c.NotNull }) {
			return index
		}
	}
	return nil
}

// Indexed reports whether a unique index has just these columns.
func (t *Table) Indexed(key []*Column) bool {
	return slices.ContainsFunc(t.Unique, func(index []*Column) bool {
		return len(index) == len(key) && !slices.ContainsFunc(key, func(c *Column) bool { return !slices.Contains(index, c) })
	})
}

// Lacking returns a column that an insert needs, and that is not among given; or nil.
func (t *Table) Lacking(given []*Column) *Column {
	for _, c := range t.Columns {
		if c.NotNull && !c.Default && !c.Generated && !slices.Contains(given, c) {
			return c
		}
	}
	return nil
}

// AddIndexes takes unique indexes from a catalog's rows of index, "1" if it is
// primary, and column. An index on an expression has an unknown column, and is left out.
func (t *Table) AddIndexes(rows [][]string) {
	for _, group := range Groups(rows) {
		var index []*Column
		for _, row := range group {
			index = append(index, t.Column(row[2]))
		}
		if slices.Contains(index, nil) {
			continue
		}
		t.Unique = append(t.Unique, index)
		if group[0][1] == "1" {
			t.Primary = index
		}
	}
}

// AddParents takes foreign keys from a catalog's rows of constraint, parent
// table, column and parent's column.
func (t *Table) AddParents(rows [][]string) {
	for _, group := range Groups(rows) {
		p := Parent{Table: group[0][1]}
		for _, row := range group {
			p.Columns, p.To = append(p.Columns, row[2]), append(p.To, row[3])
		}
		t.Parents = append(t.Parents, p)
	}
}

// Groups splits rows where their first field changes.
func Groups(rows [][]string) (out [][][]string) {
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			out = append(out, nil)
		}
		out[len(out)-1] = append(out[len(out)-1], row)
	}
	return out
}

// ParentsFirst orders items so that each follows its parents, as far as cycles
// allow, and otherwise keeps their order.
func ParentsFirst[T comparable](items []T, parents func(T) []T) []T {
	ordered, seen := make([]T, 0, len(items)), make(map[T]bool, len(items))
	var visit func(T)
	visit = func(item T) {
		if seen[item] {
			return
		}
		seen[item] = true
		for _, p := range parents(item) {
			visit(p)
		}
		ordered = append(ordered, item)
	}
	for _, item := range items {
		visit(item)
	}
	return ordered
}

// SplitType takes the numbers out of a type such as "timestamp(3) with time zone",
// and returns the rest in lower case.
func SplitType(declared string) (base string, numbers []int) {
	before, rest, _ := strings.Cut(declared, "(")
	inner, after, _ := strings.Cut(rest, ")")
	for field := range strings.SplitSeq(inner, ",") {
		if n, err := strconv.Atoi(strings.TrimSpace(field)); err == nil {
			numbers = append(numbers, n)
		}
	}
	return strings.ToLower(strings.TrimSpace(before) + after), numbers
}

// Number returns numbers[i], or otherwise if there are too few.
func Number(numbers []int, i, otherwise int) int {
	if i < len(numbers) {
		return numbers[i]
	}
	return otherwise
}
