// Package conflict keeps databases that feed each other equal. A [Store] has the version
// of each row and the tombstone of each deleted one, for conflict = "newest", and a
// [Resolver] lets the last writer win. A [Trail] keeps a change from going round in a loop.
//
// Capture only notes the time. Changes are stamped later, by whichever comes
// first: the extract that sends them, or a load that must compare with them. So
// the application never waits for a version, and one rule serves every database.
// Whoever stamps or compares holds the store's one lock.
package conflict

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var layout = sdk.Table{Name: tables.Versions, Key: []string{"id"}, Columns: []sdk.Column{
	tables.IDColumn("id"), {Name: "clock", Type: sdk.TypeInt}, {Name: "node", Type: sdk.TypeText},
	{Name: "deleted", Type: sdk.TypeInt}, tables.IDColumn("tbl"), {Name: "row_key", Type: sdk.TypeBytes},
}}

// Original is the clock of a row that has not changed since capture began.
const Original = 1

var lockID = []sdk.Value{sdk.Text("lock")}

// Compare orders two versions.
func Compare(a, b sdk.Version) int {
	return cmp.Or(cmp.Compare(a.Clock, b.Clock), cmp.Compare(a.Node, b.Node))
}

// A Store is the versions of one database. One that is nil has none.
type Store struct {
	table *tables.Table
}

// Open makes the store's table if it is missing. It is called outside a transaction.
func Open(ctx context.Context, conn tables.Conn) (s *Store, err error) {
	s = new(Store)
	if s.table, err = tables.Ensure(ctx, conn, layout); err != nil {
		return nil, err
	}
	found, err := tables.Exists(ctx, conn, tables.Statement("SELECT 1 FROM ", s.table.SQL, " WHERE ").Equal(s.table.Primary, lockID))
	if err == nil && !found {
		err = conn.Put(ctx, &tables.Set{Table: s.table, Columns: s.table.Primary, Rows: [][]sdk.Value{lockID}})
	}
	if o, ok := errors.AsType[*tables.Violation](err); ok && o.Cause == tables.Clash {
		err = nil // Another process was first.
	}
	return s, err
}

// Existing returns the store if there is one, and makes nothing.
func Existing(ctx context.Context, conn tables.Conn) (s *Store, err error) {
	s = new(Store)
	if s.table, err = tables.Existing(ctx, conn, layout); s.table == nil {
		return nil, err
	}
	return s, nil
}

// Lock keeps other sessions from the store until the transaction ends.
func (s *Store) Lock(ctx context.Context, conn tables.Session) error {
	found, err := conn.Exec(ctx, tables.Statement("UPDATE ", s.table.SQL, " SET clock = clock WHERE ").Equal(s.table.Primary, lockID))
	if err == nil && found == 0 {
		err = errors.New("its row \"lock\" has been deleted, and will be made again")
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", s.table.Name, err)
	}
	return nil
}

// Get returns the versions that some rows have, by their IDs.
func (s *Store) Get(ctx context.Context, conn tables.Session, ids []string) (map[string]sdk.Version, error) {
	found := map[string]sdk.Version{}
	if s == nil {
		return found, nil
	}
	columns, keys := s.table.Columns[:3], make([][]sdk.Value, len(ids))
	for i, id := range ids {
		keys[i] = []sdk.Value{sdk.Text(id)}
	}
	for chunk := range slices.Chunk(keys, tables.KeysPerStatement) {
		query := tables.Statement("SELECT ", tables.List(columns), " FROM ", s.table.SQL, " WHERE ").Among(s.table.Primary, chunk)
		err := conn.Query(ctx, query, columns, func(row []sdk.Value) error {
			found[row[0].String()] = versionIn(row)
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", s.table.Name, err)
		}
	}
	return found, nil
}

func versionIn(row []sdk.Value) sdk.Version {
	clock, _ := row[1].Int()
	return sdk.Version{Clock: clock, Node: row[2].String()}
}

// Updates gathers the versions to store, by their rows' IDs.
type Updates map[string][]sdk.Value

// Set gives a row a version, in place of any that it was given before.
func (u Updates) Set(x *rowkey.Index, id string, key []sdk.Value, v sdk.Version, deleted bool) {
	var cells []byte
	for _, value := range key {
		cells = value.Append(binary.AppendUvarint(append(cells, byte(value.Type())), uint64(len(value.Bytes()))))
	}
	flag := int64(0)
	if deleted {
		flag = 1
	}
	u[id] = []sdk.Value{sdk.Text(id), sdk.Int(v.Clock), sdk.Text(v.Node), sdk.Int(flag), sdk.Text(x.Tag()), sdk.Raw(sdk.TypeBytes, cells)}
}

func readKey(cells []byte) (key []sdk.Value) {
	for len(cells) > 1 {
		size, n := binary.Uvarint(cells[1:])
		if n <= 0 || size > uint64(len(cells)-1-n) {
			return nil
		}
		key, cells = append(key, sdk.Raw(sdk.Type(cells[0]), cells[1+n:][:size]).Clone()), cells[1+n+int(size):]
	}
	return key
}

// Put stores versions.
func (s *Store) Put(ctx context.Context, conn tables.Session, u Updates) error {
	if len(u) == 0 {
		return nil
	}
	set := &tables.Set{Table: s.table, Columns: s.table.Columns, Key: s.table.Primary}
	for _, id := range slices.Sorted(maps.Keys(u)) {
		set.Rows = append(set.Rows, u[id])
	}
	if err := conn.Put(ctx, set); err != nil {
		// No row of the user's is at fault, so this must not pass for a violation.
		return errors.New("write to " + s.table.Name + ": " + err.Error())
	}
	return nil
}

// Missing gives each the key and version of every row that has a version, but is not in its table.
func (s *Store) Missing(ctx context.Context, conn tables.Session, x *rowkey.Index, each func([]sdk.Value, sdk.Version) error) error {
	const page = 2000
	for last, count := "", page; s != nil && count == page; {
		query := tables.Statement(s.table.Select, " WHERE tbl = ").Value(nil, sdk.Text(x.Tag())).Add(" AND id > ").Value(nil, sdk.Text(last))
		var keys [][]sdk.Value
		var versions []sdk.Version
		count = 0
		err := conn.Query(ctx, conn.Limit(query.Add(" ORDER BY id"), page, 0), s.table.Columns, func(row []sdk.Value) error {
			last, count = row[0].String(), count+1
			if key := readKey(row[5].Bytes()); len(key) == len(x.Key) {
				keys, versions = append(keys, key), append(versions, versionIn(row))
			}
			return nil
		})
		present := map[string]bool{}
		if err == nil {
			err = x.Find(ctx, conn, keys, func(id string, _ []sdk.Value) { present[id] = true })
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			if !present[x.ID(keys[i])] {
				err = each(keys[i], versions[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Attach returns a run of a table's rows, each with its version or else original.
// A row that has a version is read again after it, since older values under a
// newer version would overwrite the right ones elsewhere.
func (s *Store) Attach(ctx context.Context, conn tables.Session, x *rowkey.Index, run *sdk.Rows, original sdk.Version) (*sdk.Rows, error) {
	rows, ids := run.Collect(), make([]string, run.Len())
	for i, row := range rows {
		ids[i] = x.ID(x.KeyOf(row.Values))
	}
	stored, err := s.Get(ctx, conn, ids)
	if err != nil {
		return nil, err
	}
	var keys [][]sdk.Value
	for i, row := range rows {
		if _, ok := stored[ids[i]]; ok {
			keys = append(keys, x.KeyOf(row.Values))
		}
	}
	present, err := x.Rows(ctx, conn, keys)
	if err != nil {
		return nil, err
	}
	out := run.Like()
	for i, row := range rows {
		row.Version = original
		if v, ok := stored[ids[i]]; ok {
			row.Version, row.Values = v, present[ids[i]]
		}
		if row.Values != nil {
			out.Append(row)
		}
	}
	return out, nil
}
