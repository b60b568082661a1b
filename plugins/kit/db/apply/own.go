package apply

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/position"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/write"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/deferred"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ownTables are xflow's tables in the target, but for the schema's. One whose layout changes
// takes a new version in its name.
type ownTables struct {
	positions *position.Store
	appended  *position.Appended
	// owners is nil unless several nodes feed the load without versions.
	owners *write.Owners
	// clocks is nil unless the load keeps every version.
	clocks *write.Clocks

	// The rest are nil unless the load has versions.
	openTracker conflict.OpenTracker
	tracker     conflict.Tracker
	versions    *conflict.Store
	losses      *tables.Table
}

// ensure makes the tables that are not among refs. It is called outside a transaction.
func (o *ownTables) ensure(ctx context.Context, conn load.Conn, refs []tables.Ref) (err error) {
	if err := o.positions.Ensure(ctx, conn, refs); err != nil {
		return err
	}
	if err := o.appended.Ensure(ctx, conn, refs); err != nil {
		return err
	}
	if o.clocks != nil {
		if err := o.clocks.Ensure(ctx, conn, refs); err != nil {
			return err
		}
	}
	if o.owners != nil {
		return o.owners.Ensure(ctx, conn, refs)
	}
	if o.openTracker == nil {
		return nil
	}
	if o.losses, err = load.EnsureOwn(ctx, conn, refs, conflict.LossesLayout, o.losses); err != nil {
		return err
	}
	if _, found := tables.Named(refs, tables.Versions); found && o.versions != nil {
		return nil
	}
	if o.tracker, err = o.openTracker(ctx, conn, true); err != nil {
		return err
	}
	o.versions, err = conflict.Open(ctx, conn)
	return err
}

// Detach implements [sdk.Detacher].
func (s *sink) Detach(ctx context.Context, _ bool) error {
	s.forget()
	if err := s.restores.fed.Forget(); err != nil {
		return err
	}
	if err := s.follower.Detach(); err != nil {
		return err
	}
	if s.link.Absent() {
		return nil
	}
	return s.link.Use(ctx, func(conn tables.Conn) error { return s.removeOwn(ctx, conn) })
}

// removeOwn deletes the block's rows from xflow's tables, or drops those if no other block uses them.
func (s *sink) removeOwn(ctx context.Context, conn tables.Conn) error {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return err
	}
	// The streams of this block are those whose IDs it would give them.
	var streams [][]string
	if ref, found := tables.Named(refs, position.Layout.Name); found {
		if streams, err = tables.Texts(ctx, conn, "SELECT id, stream FROM "+ref.SQL); err != nil {
			return err
		}
	}
	var own, targets, feeds [][]sdk.Value
	for _, row := range streams {
		if id := s.block.ID(row[1]); id.String() == row[0] {
			own = append(own, []sdk.Value{id})
		}
	}
	if len(own) == len(streams) {
		if dropped, err := dropShared(ctx, conn, refs, own); dropped || err != nil {
			return err
		}
	}
	for _, ref := range refs {
		targets = append(targets, []sdk.Value{s.block.ID(ref.Name)})
	}
	for _, feed := range schema.Feeds(s.block) {
		feeds = append(feeds, []sdk.Value{feed})
	}
	for _, layout := range []sdk.Table{write.OwnersLayout, write.ClocksLayout, deferred.Layout} {
		if err := load.DeleteOwn(ctx, conn, layout, [][]sdk.Value{{s.block.ID()}}); err != nil {
			return err
		}
	}
	if err := load.DeleteOwn(ctx, conn, position.AppendedLayout, targets); err != nil {
		return err
	}
	if err := load.DeleteOwn(ctx, conn, schema.NamesLayout, feeds); err != nil {
		return err
	}
	if err := load.DeleteOwn(ctx, conn, position.Layout, own); err != nil {
		return err
	}
	// The other blocks may have been detached meanwhile, and have left the tables to this one.
	_, err = dropShared(ctx, conn, refs, nil)
	return err
}

// A tableLocker is a session that can keep all others from some tables.
type tableLocker interface {
	// WithTablesLocked waits for the transactions that use them, and then calls f, which may drop them.
	// After an error the session must be closed.
	WithTablesLocked(ctx context.Context, refs []tables.Ref, f func() error) error
}

// dropShared drops the tables that loads share, unless they have other positions than own. It looks
// again under a lock, since another load's first batch may be on its way and not be seen yet.
func dropShared(ctx context.Context, conn tables.Conn, refs []tables.Ref, own [][]sdk.Value) (dropped bool, err error) {
	shared := []string{write.ClocksLayout.Name, write.OwnersLayout.Name, position.AppendedLayout.Name, deferred.Layout.Name, schema.NamesLayout.Name, position.Layout.Name}
	positions, found := tables.Named(refs, position.Layout.Name)
	unused := func() (bool, error) {
		if !found {
			return true, nil
		}
		ids, err := tables.Texts(ctx, conn, "SELECT id FROM "+positions.SQL)
		return err == nil && len(ids) <= len(own), err
	}
	drop := func() (err error) {
		if dropped, err = unused(); !dropped {
			return err
		}
		return tables.Drop(ctx, conn, refs, shared...)
	}
	if ok, err := unused(); !ok {
		return false, err
	}
	if locker, ok := conn.(tableLocker); ok && found {
		// A batch takes its position first.
		var locked []tables.Ref
		for _, name := range slices.Backward(shared) {
			if ref, found := tables.Named(refs, name); found {
				locked = append(locked, ref)
			}
		}
		err = locker.WithTablesLocked(ctx, locked, drop)
	} else {
		err = drop()
	}
	if !dropped || err != nil {
		return false, err
	}
	return true, tables.Tidy(ctx, conn)
}
