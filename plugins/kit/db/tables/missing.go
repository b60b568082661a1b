package tables

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// Missing lists the rows of a set that a foreign key is sure to refuse, as things stand.
type Missing struct {
	Parent
	Rows []int
}

// A MissingFinder is a [Conn] that has a way of its own to do what [FindMissing] does.
type MissingFinder interface {
	FindMissing(ctx context.Context, s *Set) ([]Missing, error)
}

// FindMissing looks up together the parents of a set's rows. It may overlook some that are missing.
func FindMissing(ctx context.Context, conn Conn, s *Set) ([]Missing, error) {
	if finder, ok := conn.(MissingFinder); ok {
		return finder.FindMissing(ctx, s)
	}
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var list []Missing
	for _, p := range s.Table.Parents {
		i := slices.IndexFunc(refs, func(r Ref) bool { return r.Is(p.Table) })
		at := s.Positions(p.Columns)
		if i < 0 || at == nil || p.Partial {
			continue
		}
		parent, err := conn.Describe(ctx, refs[i])
		if err != nil {
			return nil, err
		}
		rows, err := lacking(ctx, conn, s, at, parent, p.To)
		if err != nil {
			return nil, err
		}
		list = append(list, Missing{Parent: p, Rows: rows})
	}
	return list, nil
}

// Positions returns where some columns are in the set, or nil unless all are.
func (s *Set) Positions(names []string) []int {
	at := make([]int, len(names))
	for i, name := range names {
		at[i] = slices.IndexFunc(s.Columns, func(c *Column) bool { return c.Name == name })
		if at[i] < 0 {
			return nil
		}
	}
	return at
}

// Mentions reports whether the trigger's text has the name of a foreign key's table or of one of its columns.
func (g Trigger) Mentions(p Parent) bool {
	body := strings.ToLower(g.Body)
	return slices.ContainsFunc(append([]string{p.Table}, p.Columns...), func(name string) bool { return strings.Contains(body, strings.ToLower(name)) })
}

func spell(values []sdk.Value) string {
	var text []byte
	for _, v := range values {
		text = append(binary.AppendUvarint(text, uint64(len(v.Bytes()))), v.Bytes()...)
	}
	return string(text)
}

// lacking returns the rows of s whose values at some positions no row of parent has in its columns to.
func lacking(ctx context.Context, conn Conn, s *Set, at []int, parent *Table, to []string) ([]int, error) {
	own, theirs := make([]*Column, len(at)), make([]*Column, len(at))
	for i, position := range at {
		own[i] = s.Columns[position]
		named := parent.Column(to[i])
		if named == nil {
			return nil, nil
		}
		// The values are the child's, and are passed as its column takes them.
		theirs[i] = new(*own[i])
		theirs[i].SQL = named.SQL
	}
	var keys [][]sdk.Value
	rowsOf := map[string][]int{}
	for i, row := range s.Rows {
		key := make([]sdk.Value, len(at))
		for k, position := range at {
			key[k] = row[position]
		}
		if slices.ContainsFunc(key, sdk.Value.IsNull) {
			continue
		}
		text := spell(key)
		if rowsOf[text] == nil {
			keys = append(keys, key)
		}
		rowsOf[text] = append(rowsOf[text], i)
	}
	var rows []int
	for chunk := range slices.Chunk(keys, KeysPerStatement) {
		absent, err := absentKeys(ctx, conn, parent, theirs, chunk)
		if err != nil {
			return nil, err
		}
		for _, key := range absent {
			rows = append(rows, rowsOf[spell(key)]...)
		}
	}
	return withoutSettled(ctx, conn, s, at, rows)
}

// absentKeys returns those of keys that no row has. The database has the last word,
// since it may take values that are spelled differently as equal.
func absentKeys(ctx context.Context, conn Conn, t *Table, columns []*Column, keys [][]sdk.Value) ([][]sdk.Value, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	found := map[string]bool{}
	query := Statement("SELECT DISTINCT ", List(columns), " FROM ", t.SQL, " WHERE ").Among(columns, keys)
	err := conn.Query(ctx, query, columns, func(row []sdk.Value) error {
		found[spell(row)] = true
		return nil
	})
	if err != nil || len(found) == 0 {
		return keys, err
	}
	rest := slices.DeleteFunc(slices.Clone(keys), func(key []sdk.Value) bool { return found[spell(key)] })
	switch {
	case len(rest) < len(keys):
		return absentKeys(ctx, conn, t, columns, rest)
	case len(keys) == 1:
		return nil, nil
	}
	left, err := absentKeys(ctx, conn, t, columns, keys[:len(keys)/2])
	if err != nil {
		return nil, err
	}
	right, err := absentKeys(ctx, conn, t, columns, keys[len(keys)/2:])
	return slices.Concat(left, right), err
}

// withoutSettled leaves out the rows that the table already has with the same reference.
// It was written unchecked, and a database may not check it again while it stays the same.
func withoutSettled(ctx context.Context, conn Conn, s *Set, at, rows []int) ([]int, error) {
	if s.Key == nil {
		return rows, nil
	}
	at = slices.Clone(at)
	for _, c := range s.Key {
		at = append(at, slices.Index(s.Columns, c))
	}
	references := len(at) - len(s.Key)
	columns := make([]*Column, len(at))
	for i, position := range at {
		columns[i] = s.Columns[position]
	}
	var rest []int
	for chunk := range slices.Chunk(rows, KeysPerStatement) {
		values, keys := make([][]sdk.Value, len(chunk)), make([][]sdk.Value, len(chunk))
		for i, row := range chunk {
			for _, position := range at {
				values[i] = append(values[i], s.Rows[row][position])
			}
			keys[i] = values[i][references:]
		}
		settled := map[string]bool{}
		query := Statement("SELECT ", List(columns), " FROM ", s.Table.SQL, " WHERE ").Among(s.Key, keys)
		err := conn.Query(ctx, query, columns, func(row []sdk.Value) error {
			settled[spell(row)] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
		for i, row := range chunk {
			if !settled[spell(values[i])] {
				rest = append(rest, row)
			}
		}
	}
	return rest, nil
}
