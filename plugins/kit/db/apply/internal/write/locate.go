package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A reader finds the rows of one binding, and compares them with what they are given.
type reader struct {
	*schema.Binding
	conn  load.Conn
	index *rowkey.Index
	// exact is set if keys are compared as spelled, even where the source ignores case.
	exact bool
	// only, unless it is empty, is a condition that the rows must meet.
	only string
}

// A finding is what a table has under one key.
type finding struct {
	// own counts the rows that are the key's, and row is one of them.
	own int
	row []sdk.Value
	// namesake is the key of a row that the table takes for this one, and the source does not.
	namesake []sdk.Value
}

// obstacle returns why no row can be written under the key of f, or nil.
func (r *reader) obstacle(f finding) error {
	switch {
	case f.own > 1:
		return tables.ErrSeveralRows
	case f.own == 0 && f.namesake != nil && r.Table.Indexed(r.Key):
		at := slices.IndexFunc(r.Key, func(c *tables.Column) bool { return slices.Contains(r.Target.Loose, c) })
		return &tables.Violation{Cause: tables.Clash, Column: r.Key[max(at, 0)].Name, Message: fmt.Sprintf(
			"the table takes its key for that of another row, %s; give the column a collation that tells them apart, or delete that row", showKey(f.namesake))}
	}
	return nil
}

func showKey(key []sdk.Value) string {
	return tables.Join(key, ", ", func(v sdk.Value) string { return convert.Quote(v.Bytes()) })
}

// locate reads some columns, which include the key's, of the rows that have keys. Of
// keys that are spelled alike, only the last is looked for.
func (r *reader) locate(ctx context.Context, columns []*tables.Column, keys [][]sdk.Value) ([]finding, error) {
	found := make([]finding, len(keys))
	all := make([]int, len(keys))
	for i := range all {
		all[i] = i
	}
	for chunk := range slices.Chunk(all, tables.KeysPerStatement) {
		if err := r.locateSome(ctx, columns, keys, chunk, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// locateSome fills in found at the positions wanted. A row that is spelled as none of
// the keys answers one of those that are left, and halving finds which.
func (r *reader) locateSome(ctx context.Context, columns []*tables.Column, keys [][]sdk.Value, wanted []int, found []finding) error {
	bySpelling := make(map[string]int, len(wanted))
	for _, i := range wanted {
		bySpelling[r.index.Spelling(r.Key, keys[i])] = i
	}
	keyAt := make([]int, len(r.Key))
	for k, c := range r.Key {
		keyAt[k] = slices.Index(columns, c)
	}
	strays := false
	query := tables.Statement(r.conn.Select(columns), r.Target.From, " WHERE ").Among(r.Key, load.Pick(keys, wanted))
	if r.only != "" {
		query.Add(" AND ", r.only)
	}
	err := r.conn.Query(ctx, query, columns, func(row []sdk.Value) error {
		row = sdk.Row{Values: row}.Clone().Values
		key := load.Pick(row, keyAt)
		i, spelled := bySpelling[r.index.Spelling(r.Key, key)]
		switch {
		case spelled:
		case len(wanted) > 1:
			strays = true
			return nil
		case r.sameKey(keys[wanted[0]], key):
			i = wanted[0]
		default:
			found[wanted[0]].namesake = key
			return nil
		}
		found[i].own++
		found[i].row = row
		return nil
	})
	if err != nil || !strays {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(wanted), func(i int) bool { return found[i].own > 0 })
	for half := range slices.Chunk(left, max(1, (len(left)+1)/2)) {
		if err := r.locateSome(ctx, columns, keys, half, found); err != nil {
			return err
		}
	}
	return nil
}

// sameKey reports whether two keys that the table takes as equal are so at the source too.
func (r *reader) sameKey(given, stored []sdk.Value) bool {
	for k, c := range r.Key {
		if !slices.Contains(r.Target.Loose, c) || r.index.Same(c, given[k], stored[k]) {
			continue
		}
		ignores := r.Source.Columns[r.From[r.KeyAt[k]]].Ignores()
		if r.exact || tables.Fold(given[k].String(), ignores) != tables.Fold(stored[k].String(), ignores) {
			return false
		}
	}
	return true
}

// differing returns the columns in which a stored row does not have the values given.
func (r *reader) differing(ctx context.Context, columns []*tables.Column, given, stored []sdk.Value) (list []*tables.Column, err error) {
	for i, c := range columns {
		v := given[i]
		if v.Type() == sdk.TypeAbsent || r.same(c, v, stored[i]) {
			continue
		}
		if v, err = r.respell(ctx, c, v); err != nil {
			return nil, err
		}
		if !r.same(c, v, stored[i]) {
			list = append(list, c)
		}
	}
	return list, nil
}

// same tells 1 from "1" in a column that can hold both, and allows for -0 being kept as 0.
func (r *reader) same(c *tables.Column, a, b sdk.Value) bool {
	if a.Type() == sdk.TypeFloat && b.Type() == sdk.TypeFloat && a.String() == "-0" && b.String() == "0" {
		return true
	}
	return r.index.Same(c, a, b) && (a.Type() == b.Type() || (!c.Mixed && c.Type != sdk.TypeAbsent))
}

// respell returns v as c would give it back.
func (r *reader) respell(ctx context.Context, c *tables.Column, v sdk.Value) (sdk.Value, error) {
	respeller, ok := r.conn.(tables.Respeller)
	untyped := c.Mixed || c.Type == sdk.TypeAbsent
	special := c.Type == sdk.TypeJSON || (c.Type == sdk.TypeText && c.Precision == 0 && !strings.HasSuffix(c.Native, "text"))
	if !ok || v.IsNull() || (!untyped && !special) {
		return v, nil
	}
	values := []sdk.Value{v}
	if untyped {
		err := respeller.Respell(ctx, c, values)
		return values[0], err
	}
	const name = "xflow_respell"
	// A value that the server refuses would fail the transaction.
	if err := tables.Run(ctx, r.conn, r.conn.Savepoint(name)); err != nil {
		return v, err
	}
	if err := respeller.Respell(ctx, c, values); err != nil {
		return v, err
	}
	return values[0], tables.Run(ctx, r.conn, r.conn.RollbackTo(name), r.conn.Release(name))
}
