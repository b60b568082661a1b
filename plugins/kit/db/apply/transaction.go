package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/cascade"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/order"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/position"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/supersede"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/write"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A transaction is one try at a batch.
type transaction struct {
	settings    Settings
	block       *load.Block
	conn        load.Conn
	schema      *schema.Schema
	own         *ownTables
	batch       *batch.Batch
	awaited     *cascade.Awaited
	restores    *restoreCheck
	openTracker conflict.OpenTracker
	rollbacks   *write.Rollbacks
	// lockRows is set if rows are locked before their versions are read.
	lockRows bool
	// logged is set if the database has a log that a pipeline may read.
	logged bool

	// smooth is set if the stream's last batch set nothing aside, so that this one is unlikely to.
	smooth bool
	doubts batch.Doubts
	// files is nil if the batch is a repeat, or has versions to order its changes.
	files *supersede.Files
	// asides is what run has set aside.
	asides []position.Aside
}

// run does all but commit.
func (t *transaction) run(ctx context.Context, m sdk.Mark, mode tables.Mode) error {
	if err := t.conn.Begin(ctx, mode); err != nil {
		return err
	}
	last, err := t.own.positions.Lock(ctx, t.conn, m.Stream)
	if err != nil {
		return fmt.Errorf("read the position: %w", err)
	}
	source := t.batch.Source
	next := position.Of(m, source)
	repeat, err := t.restores.judge(ctx, t.conn, arrival{stream: m.Stream, origins: []string{source.Origin}, last: last, next: next, runs: source.Rows})
	if err != nil || repeat {
		t.asides = last.Asides
		return err
	}
	t.smooth = len(last.Asides) == 0
	histories, err := t.own.appended.Read(ctx, t.conn, t.batch)
	if err != nil {
		return err
	}
	if err := t.apply(ctx, m.Stream, histories.OfRun); err != nil {
		return err
	}
	t.batch.DoubtBlindUpdates(&t.doubts)
	for _, doubt := range t.doubts.List {
		if err := t.block.Env.Doubt(ctx, doubt); err != nil {
			return err
		}
	}
	if next.Asides, err = position.Asides(t.batch); err != nil {
		return err
	}
	t.asides = next.Asides
	if err := t.own.appended.Save(ctx, t.conn, histories); err != nil {
		return err
	}
	return t.own.positions.Save(ctx, t.conn, m.Stream, next)
}

func (t *transaction) committed() error {
	if t.files == nil {
		return nil
	}
	return t.files.Committed()
}

func (t *transaction) apply(ctx context.Context, stream string, histories []*batch.History) (err error) {
	session := write.NewSession(t.conn, conflict.Leg(t.block.Env.Pipeline, t.batch.Source.Origin))
	if t.logged {
		session.Log = func(ctx context.Context, trail conflict.Trail) error {
			return t.own.positions.LogTrail(ctx, t.conn, stream, trail)
		}
	}
	executor := &write.Executor{
		Conn: t.conn, Batch: t.batch, Doubts: &t.doubts, Owners: t.own.owners, Clocks: t.own.clocks,
		Rollbacks: t.rollbacks, Versioned: t.settings.newest(),
	}
	followed := cascade.Transaction{Block: t.block, Conn: t.conn, Schema: t.schema, Batch: t.batch, Doubts: &t.doubts}
	if t.settings.newest() {
		err = t.applyNewest(ctx, session, executor, followed, t.batch.Prepare(histories, nil))
	} else {
		err = t.applyArrivals(ctx, session, executor, followed, histories)
	}
	if err != nil {
		return err
	}
	if err := executor.SaveClock(ctx); err != nil {
		return err
	}
	return executor.ReadBack(ctx)
}

// applyNewest writes the changes that are newer than their rows.
func (t *transaction) applyNewest(ctx context.Context, session *write.Session, x *write.Executor, followed cascade.Transaction, changes []*batch.Change) error {
	resolver := &conflict.Resolver{
		Block: t.block, Conn: t.conn, Store: t.own.versions, Tracker: t.own.tracker, Losses: t.own.losses,
		Batch: t.batch, Doubts: &t.doubts, LockRows: t.lockRows,
	}
	winners, err := resolver.Resolve(ctx, changes)
	if err != nil {
		return err
	}
	resender := cascade.NewResender(followed, session, slices.Clone(winners), resolver.Captured)
	if err := resender.WarnOfUnfollowed(ctx); err != nil {
		return err
	}
	x.Cascades = resender
	applier := order.New(session, x)
	if err := applier.Apply(ctx, winners); err != nil {
		return err
	}
	if err := applier.Retry(ctx, winners); err != nil {
		return err
	}
	return resolver.Finish(ctx)
}

// applyArrivals writes the changes as they have come.
func (t *transaction) applyArrivals(ctx context.Context, session *write.Session, x *write.Executor, followed cascade.Transaction, histories []*batch.History) (err error) {
	if t.files, err = supersede.OpenFiles(t.block.Env.DataDir, t.batch, len(t.settings.Key) > 0); err != nil {
		return err
	}
	late := t.files.Late() || slices.ContainsFunc(t.batch.Source.Rows, func(run *sdk.Rows) bool { return run.Retried })
	if t.smooth && !late {
		if err := t.streamNew(ctx, session); err != nil {
			return err
		}
	}
	watcher := cascade.NewWatcher(followed, t.awaited)
	x.Cascades = watcher
	applier := order.New(session, x)
	firstPass := t.applyInTurn
	if bulk(t.batch.Source) && !late {
		firstPass = t.applyAhead
	}
	changes, err := firstPass(ctx, applier, histories)
	if err != nil {
		return err
	}
	if err := applier.Retry(ctx, changes); err != nil {
		return err
	}
	if err := t.files.Append(); err != nil {
		return err
	}
	return watcher.Finish(ctx)
}

// applyInTurn fits the records, and then applies and returns those that should take effect here.
func (t *transaction) applyInTurn(ctx context.Context, applier *order.Applier, histories []*batch.History) ([]*batch.Change, error) {
	changes, err := t.dropEchoes(ctx, t.batch.Prepare(histories, nil))
	if err != nil {
		return nil, err
	}
	if err := t.files.List(ctx, t.conn); err != nil {
		return nil, err
	}
	if changes, err = t.files.DropOutdated(ctx, t.conn, changes); err != nil {
		return nil, err
	}
	return changes, applier.Apply(ctx, changes)
}

func (t *transaction) dropEchoes(ctx context.Context, changes []*batch.Change) ([]*batch.Change, error) {
	if !slices.ContainsFunc(changes, func(c *batch.Change) bool { return c.Trail != "" }) {
		return changes, nil
	}
	tracker, err := t.openTracker(ctx, t.conn, false)
	if err != nil {
		return nil, err
	}
	captures, err := tracker.Captures(ctx, t.conn)
	return captures.DropEchoes(changes), err
}

// leastBulk is how many records take longer to fit than a second statement takes to start.
const leastBulk = 20_000

// bulk reports whether a batch is large.
func bulk(b *sdk.Batch) bool {
	rows := 0
	for _, run := range b.Rows {
		rows += run.Len()
	}
	return rows > leastBulk
}

// needsWhole reports whether a change is judged with the rest of its batch: it may be an echo, one of several
// truncations that work only in some order, or one whose cascade here the later changes explain.
func needsWhole(c *batch.Change) bool {
	mayCascade := c.To.Captured && (c.Action == batch.Delete || c.Old != nil)
	return c.Trail != "" || c.Action == batch.Truncate || mayCascade
}

// applyAhead is applyInTurn for a bulk batch, with records being fitted while earlier ones are written.
func (t *transaction) applyAhead(ctx context.Context, applier *order.Applier, histories []*batch.History) (changes []*batch.Change, err error) {
	ready := make(chan []*batch.Change, 2)
	go func() {
		defer close(ready)
		ready <- t.batch.Prepare(histories, func(changes []*batch.Change) { ready <- changes })
	}()
	applied := 0
	// After an error this still waits, as the batch is borrowed.
	for changes = range ready {
		if err == nil && !slices.ContainsFunc(changes[applied:], needsWhole) {
			err = applier.Apply(ctx, changes[applied:])
			applied = len(changes)
		}
	}
	if err != nil {
		return nil, err
	}
	rest, err := t.dropEchoes(ctx, changes[applied:])
	if err != nil {
		return nil, err
	}
	if err := applier.Apply(ctx, rest); err != nil {
		return nil, err
	}
	return append(changes[:applied], rest...), t.files.List(ctx, t.conn)
}
