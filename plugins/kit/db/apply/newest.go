package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/sdk"
)

var errRaced = errors.New("the application keeps changing the rows while they are written")

func (s *sink) newest() bool { return s.Conflict == "newest" }

// A claim is a change's bid for one row.
type claim struct {
	id  string
	key []sdk.Value
}

// A bid is a change with the rows that it concerns.
type bid struct {
	*change
	index *rowkey.Index
	// row is the one that it leaves or deletes, and former one whose key it gives up.
	row, former claim
	// merged is set if it has been given a merged version.
	merged bool
}

// A contest decides which of a batch's changes are newer than their rows.
type contest struct {
	*transaction
	captures conflict.Captures
	bids     []*bid
	// standing has the version that each row has, or will have.
	standing map[string]sdk.Version
	losses   []loss
}

// applyNewest stamps the application's changes, compares, writes, and then makes sure
// that no change to those rows was committed in between.
func (t *transaction) applyNewest(ctx context.Context, changes []*change) (err error) {
	store, k := t.own.versions, &contest{transaction: t}
	if err := store.Lock(ctx, t.conn); err != nil {
		return err
	}
	if k.captures, err = t.own.tracker.Captures(ctx, t.conn); err != nil {
		return err
	}
	if err := k.enter(ctx, dropEchoes(changes, k.captures)); err != nil {
		return err
	}
	if err := t.own.tracker.Stamp(ctx, t.conn, store, conflict.Watch{}); err != nil {
		return err
	}
	if err := k.readStanding(ctx); err != nil {
		return err
	}
	if err := k.doubtCrossedCopies(ctx); err != nil {
		return err
	}
	winners := k.judge()
	k.resendMerged()
	captured := func(table string) (bool, error) { return k.captures.Author(table) != "", nil }
	t.cascades = &cascades{conn: t.conn.(loadConn), changes: winners, follows: captured, children: map[string][]childTable{}}
	if err := k.warnOfCascades(ctx); err != nil {
		return err
	}
	present, err := t.rowsOf(ctx, k.losses)
	if err != nil {
		return err
	}
	if err := k.doubtWiped(ctx, present); err != nil {
		return err
	}
	if err := t.logLosses(ctx, k.losses, present); err != nil {
		return err
	}
	if err := t.applyAll(ctx, slices.Clone(winners)); err != nil {
		return err
	}
	updates := k.updates()
	if err := store.Put(ctx, t.conn, updates); err != nil {
		return err
	}
	raced, leg := false, t.leg()
	watch := conflict.Watch{
		Loaded: func(trail conflict.Trail) bool { return trail.EndsWith(leg) || trail == conflict.Resent() },
		Local:  func(id string) { raced = raced || updates[id] != nil },
	}
	if err := t.own.tracker.Stamp(ctx, t.conn, store, watch); err != nil || !raced {
		return err
	}
	return errRaced
}

// enter makes a bid of each change. One with no index has no row to contest.
func (k *contest) enter(ctx context.Context, changes []*change) (err error) {
	indexes := map[*binding]*rowkey.Index{}
	for _, c := range changes {
		b := &bid{change: c}
		if k.bids = append(k.bids, b); !c.keyed {
			continue
		}
		if indexes[c.to] == nil {
			if indexes[c.to], err = k.indexOf(c.to); err != nil {
				return err
			}
		}
		b.index = indexes[c.to]
		if b.row = b.claimOf(c.key()); c.old != nil {
			b.former = b.claimOf(c.old)
		}
		if b.former.id == b.row.id {
			b.former = claim{}
		}
		// A file, or a plain copy, is as new as the time when it was written.
		if c.version == (sdk.Version{}) {
			if c.version.Node = k.batch.Origin; k.batch.Rows[c.run].File != nil {
				c.version.Clock = max(k.batch.Rows[c.run].File.ModTime.UnixMicro(), 0)
			}
		}
	}
	if !k.locking {
		return nil
	}
	for x, keys := range k.keys(func(*bid) bool { return true }) {
		if err := x.Lock(ctx, k.conn, keys); err != nil {
			return err
		}
	}
	return nil
}

func (k *contest) indexOf(b *binding) (*rowkey.Index, error) {
	x := rowkey.NewIndex(b.table, b.key)
	if k.captures.Author(b.table.Name) != "" && !slices.Equal(x.Key, rowkey.NewIndex(b.table, b.table.Key()).Key) {
		return nil, fmt.Errorf("table %q is loaded by %q but captured by its own key, so versions cannot be compared; set key to that", b.table.Name, b.keyNames)
	}
	return x, nil
}

// claimOf takes a key in the binding's order.
func (b *bid) claimOf(key []sdk.Value) claim {
	ordered := make([]sdk.Value, len(key))
	for i, c := range b.index.Key {
		ordered[i] = key[slices.Index(b.to.key, c)]
	}
	return claim{b.index.ID(ordered), ordered}
}

// keys returns the keys of some bids, by table.
func (k *contest) keys(wanted func(*bid) bool) map[*rowkey.Index][][]sdk.Value {
	keys := map[*rowkey.Index][][]sdk.Value{}
	for _, b := range k.bids {
		if b.index == nil || !wanted(b) {
			continue
		}
		if keys[b.index] = append(keys[b.index], b.row.key); b.former.id != "" {
			keys[b.index] = append(keys[b.index], b.former.key)
		}
	}
	return keys
}

func (k *contest) readStanding(ctx context.Context) (err error) {
	var ids []string
	for _, b := range k.bids {
		if ids = append(ids, b.row.id); b.former.id != "" {
			ids = append(ids, b.former.id)
		}
	}
	if k.standing, err = k.own.versions.Get(ctx, k.conn, ids); err != nil {
		return err
	}
	// A row that was here before capture began has a version that is not stored. Only
	// another such row can lose to it.
	for x, keys := range k.keys(func(b *bid) bool {
		_, stored := k.standing[b.row.id]
		return !stored && b.version.Clock <= conflict.Original
	}) {
		original := sdk.Version{Clock: conflict.Original, Node: k.captures.Author(x.Table.Name)}
		if original.Node == "" {
			continue
		}
		err := x.Find(ctx, k.conn, keys, func(id string, _ []sdk.Value) {
			if _, stored := k.standing[id]; !stored {
				k.standing[id] = original
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// judge returns the changes to apply. An equal version wins, as a repair has one, and
// so may a node's successive changes. A change of key may win only one of its rows.
func (k *contest) judge() (winners []*change) {
	wins := func(b *bid, c *claim) bool {
		if c.id == "" || conflict.Compare(b.version, k.standing[c.id]) < 0 {
			*c = claim{}
			return false
		}
		k.standing[c.id] = b.version
		return true
	}
	lacking := map[*binding]bool{}
	for _, b := range k.bids {
		if b.index == nil {
			winners = append(winners, b.change)
			continue
		}
		k.merge(b, lacking)
		row, moved := b.row, b.former.id != ""
		winsRow, winsFormer := wins(b, &b.row), wins(b, &b.former)
		if !winsRow {
			k.losses = append(k.losses, loss{b, row, k.standing[row.id], k.record(b.change), slices.Clone(b.values)})
		}
		switch {
		case !winsRow && !winsFormer:
			b.fault = nil
			continue
		case !winsRow:
			record := k.record(b.change)
			k.heirs[b.place()] = b.key()
			k.alter(b.change, sdk.Row{Op: sdk.OpDelete, Values: withKey(record), Version: record.Version})
		case moved && !winsFormer:
			record := k.record(b.change)
			record.Old = nil
			k.alter(b.change, record)
		}
		winners = append(winners, b.change)
	}
	return winners
}

// withKey returns an update's old row, with what it lacks taken from the new one.
func withKey(update sdk.Row) []sdk.Value {
	old := slices.Clone(update.Old)
	for i, v := range old {
		if v.Type() == sdk.TypeAbsent {
			old[i] = update.Values[i]
		}
	}
	return old
}

// updates returns the versions of what was applied. What is set aside bids again when it is retried.
func (k *contest) updates() conflict.Updates {
	updates := conflict.Updates{}
	for _, b := range k.bids {
		if b.former.id != "" && b.fault == nil {
			updates.Set(b.index, b.former.id, b.former.key, b.version, true)
		}
		if b.row.id != "" && b.fault == nil {
			updates.Set(b.index, b.row.id, b.row.key, b.version, b.action == remove)
		}
	}
	return updates
}
