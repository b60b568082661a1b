package conflict

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ErrRaced says that the application changed a row between its comparison and its writing.
// The transaction must be rolled back and tried again.
var ErrRaced = errors.New("the application keeps changing the rows while they are written")

// A rowRef names one row. It is zero for none.
type rowRef struct {
	id  string
	key []sdk.Value
}

// A candidate is a change with the rows that it concerns.
type candidate struct {
	*batch.Change
	// index is nil if the change has no key, and so nothing to be compared with.
	index *rowkey.Index
	// row is the one that it leaves or deletes, and former one whose key it gives up.
	// Once it is judged, they are only those that it has won.
	row, former rowRef
	// resend is set if no other node is sure to have its row as it leaves it.
	resend bool
}

// refOf takes a key in the binding's order.
func (c *candidate) refOf(key []sdk.Value) rowRef {
	ordered := c.To.IndexKey(c.index, key)
	return rowRef{c.index.ID(ordered), ordered}
}

// A Resolver decides, in one transaction, which of a batch's changes are newer than their rows.
// Call Resolve, write what it returns, and then call Finish.
type Resolver struct {
	Block   *load.Block
	Conn    tables.Conn
	Store   *Store
	Tracker Tracker
	// Losses is the table of [LossesLayout].
	Losses *tables.Table
	Batch  *batch.Batch
	Doubts *batch.Doubts
	// LockRows has rows locked before their versions are read, for a try after [ErrRaced].
	LockRows bool

	captures   Captures
	candidates []*candidate
	// before has the version that each row had, and current the one that it has or will have.
	before, current map[string]sdk.Version
	losses          []loss
}

// Resolve gives versions to the application's own changes, and returns those of changes that are
// to be written. It keeps the others in the table of losses.
func (r *Resolver) Resolve(ctx context.Context, changes []*batch.Change) (winners []*batch.Change, err error) {
	if err := r.Store.Lock(ctx, r.Conn); err != nil {
		return nil, err
	}
	if r.captures, err = r.Tracker.Captures(ctx, r.Conn); err != nil {
		return nil, err
	}
	if err := r.enter(ctx, r.captures.DropEchoes(changes)); err != nil {
		return nil, err
	}
	if err := r.Tracker.Stamp(ctx, r.Conn, r.Store, Watch{}); err != nil {
		return nil, err
	}
	if err := r.readCurrent(ctx); err != nil {
		return nil, err
	}
	if err := r.doubtCrossedCopies(ctx); err != nil {
		return nil, err
	}
	r.before = maps.Clone(r.current)
	winners = r.judge()
	r.markResent()
	present, err := r.rowsOf(ctx, r.losses)
	if err != nil {
		return nil, err
	}
	if err := r.doubtWiped(ctx, present); err != nil {
		return nil, err
	}
	return winners, r.logLosses(ctx, r.losses, present)
}

// Captured reports whether a table's own changes have versions. It follows Resolve.
func (r *Resolver) Captured(table string) bool { return r.captures.Author(table) != "" }

// Finish stores the versions of what was written. It returns [ErrRaced] if the application has
// committed a change to one of those rows meanwhile.
func (r *Resolver) Finish(ctx context.Context) error {
	updates := r.updates()
	if err := r.Store.Put(ctx, r.Conn, updates); err != nil {
		return err
	}
	raced := false
	leg := Leg(r.Block.Env.Pipeline, r.Batch.Source.Origin)
	err := r.Tracker.Stamp(ctx, r.Conn, r.Store, Watch{
		Loaded: func(trail Trail) bool { return trail.EndsWith(leg) || trail == Resent() },
		Local:  func(id string) { raced = raced || updates[id] != nil },
	})
	if err == nil && raced {
		return ErrRaced
	}
	return err
}

// enter makes a candidate of each change.
func (r *Resolver) enter(ctx context.Context, changes []*batch.Change) (err error) {
	indexes := map[*schema.Binding]*rowkey.Index{}
	for _, change := range changes {
		c := &candidate{Change: change}
		r.candidates = append(r.candidates, c)
		if !c.Keyed {
			continue
		}
		if indexes[c.To] == nil {
			if indexes[c.To], err = r.indexOf(c.To); err != nil {
				return err
			}
		}
		c.index = indexes[c.To]
		c.row = c.refOf(c.Key())
		if c.Old != nil {
			c.former = c.refOf(c.Old)
		}
		if c.former.id == c.row.id {
			c.former = rowRef{}
		}
		// A file, or a plain copy, is as new as the time when it was written.
		if c.Version == (sdk.Version{}) {
			c.Version.Node = r.Batch.Source.Origin
			if file := r.Batch.Run(change).File; file != nil {
				c.Version.Clock = max(file.ModTime.UnixMicro(), 0)
			}
		}
	}
	if !r.LockRows {
		return nil
	}
	for x, keys := range r.keys(func(*candidate) bool { return true }) {
		if err := x.Lock(ctx, r.Conn, keys); err != nil {
			return err
		}
	}
	return nil
}

func (r *Resolver) indexOf(b *schema.Binding) (*rowkey.Index, error) {
	x := rowkey.NewIndex(b.Table, b.Key)
	if r.captures.Author(b.Table.Name) != "" && !slices.Equal(x.Key, rowkey.NewIndex(b.Table, b.Table.Key()).Key) {
		return nil, fmt.Errorf("table %q is loaded by %q but captured by its own key, so versions cannot be compared; set key to that", b.Table.Name, b.KeyNames)
	}
	return x, nil
}

// keys returns the keys of some candidates, by table.
func (r *Resolver) keys(wanted func(*candidate) bool) map[*rowkey.Index][][]sdk.Value {
	keys := map[*rowkey.Index][][]sdk.Value{}
	for _, b := range r.candidates {
		if b.index == nil || !wanted(b) {
			continue
		}
		keys[b.index] = append(keys[b.index], b.row.key)
		if b.former.id != "" {
			keys[b.index] = append(keys[b.index], b.former.key)
		}
	}
	return keys
}

func (r *Resolver) readCurrent(ctx context.Context) (err error) {
	var ids []string
	for _, b := range r.candidates {
		ids = append(ids, b.row.id)
		if b.former.id != "" {
			ids = append(ids, b.former.id)
		}
	}
	if r.current, err = r.Store.Get(ctx, r.Conn, ids); err != nil {
		return err
	}
	// A row that was here before capture began has a version that is not stored. Only
	// another such row can lose to it.
	for x, keys := range r.keys(func(b *candidate) bool {
		_, stored := r.current[b.row.id]
		return !stored && b.Version.Clock <= Original
	}) {
		original := sdk.Version{Clock: Original, Node: r.captures.Author(x.Table.Name)}
		if original.Node == "" {
			continue
		}
		err := x.Find(ctx, r.Conn, keys, func(id string, _ []sdk.Value) {
			if _, stored := r.current[id]; !stored {
				r.current[id] = original
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
