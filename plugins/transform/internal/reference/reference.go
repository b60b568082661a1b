// Package reference finds the rows of a database's table for a lookup, many keys to a query.
//
// A [Table] serves one batch: [Open] it, [Table.Want] each key, [Table.Fetch], and then [Table.Match] each key.
// Nothing is kept from one batch to the next, so every row sees the table as it is now.
package reference

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Request names a table, the columns to find its rows by, and those to take.
type Request struct {
	Table    string
	On, Take []string
	convert.Options
}

// A Match is what the table has for a key.
type Match struct {
	// Rows counts those that have the key, and Values are what is taken from the first.
	Rows   int
	Values []sdk.Value
}

// A Table holds the matches of one batch.
type Table struct {
	// Name is as the database has it.
	Name     string
	On, Take []*tables.Column

	conn   tables.Conn
	query  string
	fitter fit.Fitter
	// matches has an entry for each key that is wanted, by its identity, and wanted lists those keys.
	matches map[string]*Match
	wanted  [][]sdk.Value
	// size counts the bytes of the values that have been taken.
	size int
	// key and id are those in hand.
	key []sdk.Value
	id  []byte
}

// Open describes the table. The result uses conn until it has fetched.
func Open(ctx context.Context, conn tables.Conn, r Request) (*Table, error) {
	converter, err := convert.New(r.Options)
	if err != nil {
		return nil, err
	}
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	i, err := tables.Find(r.Table, refs)
	if err != nil {
		return nil, fmt.Errorf("table: %q could mean two of the database's; write one exactly", r.Table)
	}
	if i < 0 {
		return nil, fmt.Errorf("table: the database has no table or view %q that this account can see", r.Table)
	}
	described, err := conn.Describe(ctx, refs[i])
	if err != nil {
		return nil, fmt.Errorf("describe table %q: %w", refs[i].Name, err)
	}
	t := &Table{Name: described.Name, conn: conn, fitter: fit.Fitter{Converter: converter}, matches: map[string]*Match{}}
	if t.On, err = findColumns(described, r.On); err != nil {
		return nil, fmt.Errorf("on: %w", err)
	}
	if t.Take, err = findColumns(described, r.Take); err != nil {
		return nil, fmt.Errorf("take: %w", err)
	}
	if i := slices.IndexFunc(t.On, func(c *tables.Column) bool { return c.Type == sdk.TypeJSON }); i >= 0 {
		return nil, fmt.Errorf("on: column %q of table %q holds JSON, which has many spellings of one value", t.On[i].Name, t.Name)
	}
	t.query = described.SelectOnly(conn, slices.Concat(t.On, t.Take))
	return t, nil
}

func findColumns(t *tables.Table, names []string) (columns []*tables.Column, err error) {
	for _, name := range names {
		c, err := t.Find(name)
		if err != nil {
			return nil, fmt.Errorf("%q could mean two columns of table %q; write one exactly", name, t.Name)
		}
		if c == nil {
			has := tables.Join(t.Columns, ", ", func(c *tables.Column) string { return convert.Quote([]byte(c.Name)) })
			return nil, fmt.Errorf("table %q has no column %q among %s; if it has another name there, give that under columns", t.Name, name, has)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// Want has the next Fetch look for a key, whose values come from the columns from.
func (t *Table) Want(values []sdk.Value, from []sdk.Column) {
	if possible, _ := t.take(values, from); !possible || t.matches[string(t.id)] != nil {
		return
	}
	t.matches[string(t.id)] = &Match{}
	t.wanted = append(t.wanted, sdk.Row{Values: t.key}.Clone().Values)
}

// Match returns what was fetched for a key. It fails with a [*KeyError] or [ErrNull].
func (t *Table) Match(values []sdk.Value, from []sdk.Column) (Match, error) {
	possible, err := t.take(values, from)
	if found := t.matches[string(t.id)]; possible && found != nil {
		return *found, nil
	}
	return Match{}, err
}

// Fetch reads the rows of the keys that are wanted.
func (t *Table) Fetch(ctx context.Context) error {
	for keys := range slices.Chunk(t.wanted, tables.KeysPerStatement) {
		if err := t.fetch(ctx, keys); err != nil {
			return fmt.Errorf("read table %q: %w", t.Name, err)
		}
	}
	t.wanted = nil
	return nil
}

func (t *Table) fetch(ctx context.Context, keys [][]sdk.Value) error {
	// A collation may also give the rows of other keys, which are counted when their own turn comes.
	asked := make(map[string]*Match, len(keys))
	for _, key := range keys {
		t.id = appendID(t.id[:0], key, t.On)
		asked[string(t.id)] = t.matches[string(t.id)]
		*asked[string(t.id)] = Match{}
	}
	err := t.conn.Query(ctx, tables.Statement(t.query, " WHERE ").Among(t.On, keys), slices.Concat(t.On, t.Take), func(row []sdk.Value) error {
		t.id = appendID(t.id[:0], row[:len(t.On)], t.On)
		return t.note(asked[string(t.id)], row[len(t.On):])
	})
	if _, refused := errors.AsType[*tables.Violation](err); !refused {
		return err
	}
	// Only the server knows all that a type such as inet refuses. No row has such a key.
	if len(keys) == 1 {
		return t.blameKey(ctx, keys, err)
	}
	if err := t.fetch(ctx, keys[:len(keys)/2]); err != nil {
		return err
	}
	return t.fetch(ctx, keys[len(keys)/2:])
}

// blameKey returns nil if the database refuses a key itself. If it is a row that cannot be read,
// as when a view divides by zero, that row must not pass for a missing one.
func (t *Table) blameKey(ctx context.Context, keys [][]sdk.Value, refusal error) error {
	noRows := tables.Statement(t.query, " WHERE 1 = 0 AND ").Among(t.On, keys)
	err := t.conn.Query(ctx, noRows, slices.Concat(t.On, t.Take), func([]sdk.Value) error { return nil })
	if _, refused := errors.AsType[*tables.Violation](err); refused {
		return nil
	}
	return refusal
}

func (t *Table) note(m *Match, taken []sdk.Value) error {
	if m == nil {
		return nil
	}
	m.Rows++
	if m.Rows > 1 {
		return nil
	}
	for _, v := range taken {
		t.size += len(v.Bytes())
	}
	if t.size > sdk.MaxOutput {
		return fmt.Errorf("one batch would take over %d MiB from it; lower rows in the pipeline's batch block", sdk.MaxOutput>>20)
	}
	m.Values = sdk.Row{Values: taken}.Clone().Values
	return nil
}
