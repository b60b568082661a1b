package write

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// OwnersLayout has the node that inserted each row of a table which several nodes feed.
var OwnersLayout = sdk.Table{Name: "xflow_owners_v1", Key: []string{"block", "id"}, Columns: []sdk.Column{
	tables.IDColumn("block"), tables.IDColumn("id"), {Name: "origin", Type: sdk.TypeText},
}}

// Owners notices when the rows of several nodes overwrite each other.
type Owners struct {
	block *load.Block
	// table is nil until it is made, and stays so if denied is set.
	table  *tables.Table
	denied bool
}

// NewOwners returns those of a block.
func NewOwners(block *load.Block) *Owners { return &Owners{block: block} }

// Ensure makes the table, outside a transaction. It does without if the account may not make it
// or write to it, as one need not that was given only what an earlier release asked for.
func (o *Owners) Ensure(ctx context.Context, conn load.Conn, refs []tables.Ref) error {
	if o.denied {
		return tables.RefuseLater(refs, OwnersLayout.Name)
	}
	table, err := load.EnsureOwn(ctx, conn, refs, OwnersLayout, o.table)
	if err == nil && table != o.table {
		_, err = conn.Exec(ctx, tables.Statement("DELETE FROM ", table.SQL, " WHERE ").Equal(table.Columns[:1], []sdk.Value{sdk.Text("")}))
	}
	if err == nil {
		o.table = table
		return nil
	}
	if !conn.Denied(err) {
		return err
	}
	o.table, o.denied = nil, true
	o.block.WarnOnce("rows of different nodes that overwrite each other will not be noticed; let the account create and use this table, and restart",
		OwnersLayout.Name, "cause", err.Error())
	return nil
}

// A collision is a row of another node's that a change overwrites.
type collision struct {
	origin string
	key    []sdk.Value
}

// assign notes whose the rows of some changes are about to be. It returns the rows that
// they would overwrite, though another node inserted them with other values. An update
// is no collision: a node can update only a row that it shares.
func (o *Owners) assign(ctx context.Context, w *writer, origin string, changes []*batch.Change) ([]collision, error) {
	if o == nil || o.table == nil || changes[0].To.Key == nil {
		return nil, nil
	}
	var freed []string
	inserted := map[string]*batch.Change{}
	for _, c := range changes {
		if c.Action == batch.Delete || c.Action == batch.Move {
			freed = append(freed, w.ownerID(c.Found()))
		}
		if c.Trail == "" && (c.Action == batch.Move || c.Insert) {
			inserted[w.ownerID(c.Key())] = c
		}
	}
	for chunk := range slices.Chunk(freed, tables.KeysPerStatement) {
		if _, err := w.conn.Exec(ctx, o.amongOwners("DELETE FROM "+o.table.SQL, chunk)); err != nil {
			return nil, errors.New("write to " + OwnersLayout.Name + ": " + err.Error())
		}
	}
	ids := slices.Sorted(maps.Keys(inserted))
	owners, err := o.readOwners(ctx, w.conn, ids)
	if err != nil {
		return nil, err
	}
	var rows [][]sdk.Value
	var rivals []*batch.Change
	block := o.block.ID()
	for _, id := range ids {
		if owner, known := owners[id]; !known {
			rows = append(rows, []sdk.Value{block, sdk.Text(id), sdk.Text(origin)})
		} else if owner != origin {
			rivals = append(rivals, inserted[id])
		}
	}
	taken, collisions, err := w.compareTaken(ctx, rivals, owners)
	if err != nil {
		return nil, err
	}
	for _, id := range taken {
		rows = append(rows, []sdk.Value{block, sdk.Text(id), sdk.Text(origin)})
	}
	return collisions, load.PutOwn(ctx, w.conn, o.table, rows...)
}

func (o *Owners) amongOwners(head string, ids []string) *tables.SQL {
	keys := make([][]sdk.Value, len(ids))
	for i, id := range ids {
		keys[i] = []sdk.Value{sdk.Text(id)}
	}
	columns := o.table.Columns
	return tables.Statement(head, " WHERE ").Equal(columns[:1], []sdk.Value{o.block.ID()}).Add(" AND ").Among(columns[1:2], keys)
}

func (o *Owners) readOwners(ctx context.Context, conn tables.Conn, ids []string) (map[string]string, error) {
	owners := map[string]string{}
	for chunk := range slices.Chunk(ids, tables.KeysPerStatement) {
		err := conn.Query(ctx, o.amongOwners(o.table.Select, chunk), o.table.Columns, func(row []sdk.Value) error {
			owners[row[1].String()] = row[2].String()
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", OwnersLayout.Name, err)
		}
	}
	return owners, nil
}

// compareTaken looks at the rows of other nodes that some changes insert again. It returns
// the IDs of those that change hands, as all do that are gone or differ.
func (w *writer) compareTaken(ctx context.Context, changes []*batch.Change, owners map[string]string) (taken []string, collisions []collision, err error) {
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.Key()
	}
	found, err := w.reader.locate(ctx, w.Columns, keys)
	if err != nil {
		return nil, nil, err
	}
	for i, c := range changes {
		id := w.ownerID(keys[i])
		if found[i].own > 0 {
			differing, err := w.reader.differing(ctx, w.Columns, c.Values, found[i].row)
			if err != nil {
				return nil, nil, err
			}
			if len(differing) == 0 {
				continue
			}
			collisions = append(collisions, collision{owners[id], keys[i]})
		}
		taken = append(taken, id)
	}
	return taken, collisions, nil
}

func (o *Owners) report(doubts *batch.Doubts, b *schema.Binding, origin string, collisions []collision) {
	for _, c := range collisions {
		known := len(doubts.List)
		doubts.Add(b, fmt.Sprintf("rows from %q have overwritten rows from %q that have the same key in table %q; %s, resync, and then run xflow doubts dismiss",
			origin, c.origin, b.Table.Name, schema.GatherAdvice))
		if len(doubts.List) > known {
			o.block.Env.Log.Warn("rows of two nodes collide", "table", b.Table.Name, "key", showKey(c.key), "origin", origin, "overwrites", c.origin)
		}
	}
}

func (w *writer) ownerID(key []sdk.Value) string {
	return w.reader.index.ID(w.IndexKey(w.reader.index, key))
}
