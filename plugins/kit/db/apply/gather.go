package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ownersLayout has the node that inserted each row of a table which several nodes feed.
var ownersLayout = sdk.Table{Name: "xflow_owners_v1", Key: []string{"block", "id"}, Columns: []sdk.Column{
	tables.IDColumn("block"), tables.IDColumn("id"), {Name: "origin", Type: sdk.TypeText},
}}

// gathers reports whether rows of several nodes may meet under one key, with no versions to judge them.
func (s *sink) gathers() bool { return len(s.env.Origins) > 1 && !s.newest() }

// ensureOwners does without the table if the account may not make it or write to it, as
// one need not that was given only what an earlier release asked for.
func (r *resolver) ensureOwners(ctx context.Context) error {
	if err := tables.RefuseLater(r.refs, ownersLayout.Name); err != nil {
		return err
	}
	if _, found := tables.Named(r.refs, ownersLayout.Name); r.own.ownersDenied || (found && r.own.owners != nil) {
		return nil
	}
	owners, err := tables.Ensure(ctx, r.conn, ownersLayout)
	if err == nil {
		_, err = r.conn.Exec(ctx, tables.Statement("DELETE FROM ", owners.SQL, " WHERE ").Equal(owners.Columns[:1], []sdk.Value{sdk.Text("")}))
	}
	if err == nil {
		r.own.owners = owners
		return nil
	}
	if !r.conn.(loadConn).Denied(err) {
		return err
	}
	r.own.owners, r.own.ownersDenied = nil, true
	r.warnOnce("rows of different nodes that overwrite each other will not be noticed; let the account create and use this table, and restart",
		ownersLayout.Name, "cause", err.Error())
	return nil
}

// A collision is a row of another node's that a change overwrites.
type collision struct {
	origin string
	key    []sdk.Value
}

// claimRows notes whose the rows of some changes are about to be. It returns the rows that
// they would overwrite, though another node inserted them with other values. An update
// is no collision: a node can update only a row that it shares.
func (t *transaction) claimRows(ctx context.Context, changes []*change) ([]collision, error) {
	if t.own.owners == nil || changes[0].to.key == nil {
		return nil, nil
	}
	w := t.writerOf(changes[0].to)
	var freed []string
	claims := map[string]*change{}
	for _, c := range changes {
		if c.action == remove || c.action == move {
			freed = append(freed, w.ownerID(c.found()))
		}
		if c.trail == "" && (c.action == move || c.insert) {
			claims[w.ownerID(c.key())] = c
		}
	}
	for chunk := range slices.Chunk(freed, tables.KeysPerStatement) {
		if _, err := t.conn.Exec(ctx, t.amongOwners("DELETE FROM "+t.own.owners.SQL, chunk)); err != nil {
			return nil, errors.New("write to " + ownersLayout.Name + ": " + err.Error())
		}
	}
	ids := slices.Sorted(maps.Keys(claims))
	owners, err := t.readOwners(ctx, ids)
	if err != nil {
		return nil, err
	}
	var rows [][]sdk.Value
	var rivals []*change
	block := t.id()
	for _, id := range ids {
		if owner, known := owners[id]; !known {
			rows = append(rows, []sdk.Value{block, sdk.Text(id), sdk.Text(t.batch.Origin)})
		} else if owner != t.batch.Origin {
			rivals = append(rivals, claims[id])
		}
	}
	taken, collisions, err := w.contested(ctx, rivals, owners)
	if err != nil {
		return nil, err
	}
	for _, id := range taken {
		rows = append(rows, []sdk.Value{block, sdk.Text(id), sdk.Text(t.batch.Origin)})
	}
	return collisions, putOwn(ctx, t.conn, t.own.owners, rows...)
}

func (w *writer) ownerID(key []sdk.Value) string {
	ordered := make([]sdk.Value, len(key))
	for i, c := range w.index.Key {
		ordered[i] = key[slices.Index(w.key, c)]
	}
	return w.index.ID(ordered)
}

func (t *transaction) amongOwners(head string, ids []string) *tables.SQL {
	keys := make([][]sdk.Value, len(ids))
	for i, id := range ids {
		keys[i] = []sdk.Value{sdk.Text(id)}
	}
	columns := t.own.owners.Columns
	return tables.Statement(head, " WHERE ").Equal(columns[:1], []sdk.Value{t.id()}).Add(" AND ").Among(columns[1:2], keys)
}

func (t *transaction) readOwners(ctx context.Context, ids []string) (map[string]string, error) {
	owners := map[string]string{}
	for chunk := range slices.Chunk(ids, tables.KeysPerStatement) {
		err := t.conn.Query(ctx, t.amongOwners(t.own.owners.Select, chunk), t.own.owners.Columns, func(row []sdk.Value) error {
			owners[row[1].String()] = row[2].String()
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", ownersLayout.Name, err)
		}
	}
	return owners, nil
}

// contested looks at the rows of other nodes that some changes insert again. It returns
// the IDs of those that change hands, as all do that are gone or differ.
func (w *writer) contested(ctx context.Context, changes []*change, owners map[string]string) (taken []string, collisions []collision, err error) {
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.key()
	}
	found, err := w.locate(ctx, w.columns, keys)
	if err != nil {
		return nil, nil, err
	}
	for i, c := range changes {
		id := w.ownerID(keys[i])
		if found[i].own > 0 {
			differing, err := w.differing(ctx, w.columns, c.values, found[i].row)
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

const gatherAdvice = `give each node's rows a key of their own, as with transform "map" { set = { node = meta.origin } } and that column in the load's key`

func (t *transaction) noteCollisions(b *binding, collisions []collision) {
	for _, c := range collisions {
		known := len(t.doubts.list)
		t.doubts.add(b, fmt.Sprintf("rows from %q have overwritten rows from %q that have the same key in table %q; %s, and resync",
			t.batch.Origin, c.origin, b.table.Name, gatherAdvice))
		if len(t.doubts.list) > known {
			t.env.Log.Warn("rows of two nodes collide", "table", b.table.Name, "key", showKey(c.key), "origin", t.batch.Origin, "overwrites", c.origin)
		}
	}
}
