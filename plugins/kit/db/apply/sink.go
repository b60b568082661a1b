// Package apply is the load block of every database. A batch is one transaction, which also
// holds the stream's position and the list of rows that were set aside.
//
// A batch passes through these packages, of which the first four are beside this one:
//
//   - alter has the tables follow their source's changes of schema;
//   - schema finds or makes each run's table;
//   - batch fits each record to it, as a change;
//   - conflict leaves out echoes, and changes that are older than their rows;
//   - position refuses a batch that is out of turn, and records that were appended before;
//   - supersede keeps a refused record from undoing a later one;
//   - order finds the sets, and the order, that the constraints accept;
//   - write runs the statements, and cascade follows them through foreign keys.
//
// A large batch of new rows is instead streamed, where the database can. Package scan reads the tables back for verify.
package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/alter"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/cascade"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/position"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/write"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// New returns a sink that is also an [sdk.Scanner], an [sdk.Matcher], an [sdk.Resumer] and an
// [sdk.Detacher]. It connects when it is first used.
// A database that xflow cannot capture gives [conflict.Untracked].
func New(env *sdk.Env, s Settings, d tables.Dialect, tracker conflict.OpenTracker) (sdk.Sink, error) {
	shared := func() bool { return len(env.Origins) > 1 }
	changes, err := batch.New(batch.Options{IgnoreDeletes: s.ignoresDeletes(), Shared: shared, Options: s.Options})
	if err != nil {
		return nil, sdk.Invalid(err)
	}
	block := load.NewBlock(env)
	options := schema.Options{
		Table: s.Table, Key: s.Key, Create: s.Creates(), Aliases: s.Aliases, Options: s.Options,
		Mirror: len(env.Origins) == 1 && !s.newest() && !s.ignoresDeletes(), Gathers: shared() && !s.newest(),
		Retain: s.policy(),
		Full:   s.full(), Lower: s.Names == "lower", KeepsRows: s.ignoresDeletes() || s.policy().Active(),
	}
	k := &sink{
		settings: s, block: block, link: tables.Link{Dialect: d}, openTracker: tracker, gathers: options.Gathers,
		schema: schema.New(block, options), batch: changes, awaited: cascade.NewAwaited(env),
	}
	k.follower = alter.New(block, k.schema, alter.Options{Alter: s.Alter, Create: s.Creates(), Peers: s.newest(), Options: s.Options})
	k.restores = &restoreCheck{block: block, schema: k.schema, fed: position.NewFed(env.DataDir), ignoresDeletes: s.ignoresDeletes()}
	k.forget()
	return k, nil
}

var (
	_ sdk.Scanner  = (*sink)(nil)
	_ sdk.Matcher  = (*sink)(nil)
	_ sdk.Resumer  = (*sink)(nil)
	_ sdk.Detacher = (*sink)(nil)
)

type sink struct {
	settings    Settings
	block       *load.Block
	link        tables.Link
	openTracker conflict.OpenTracker
	gathers     bool

	schema   *schema.Schema
	follower *alter.Follower
	own      *ownTables
	batch    *batch.Batch
	awaited  *cascade.Awaited
	restores *restoreCheck
}

// forget drops what is known of xflow's tables, as the next session may find another database.
func (s *sink) forget() {
	s.schema.Forget()
	s.follower.Forget()
	s.own = &ownTables{positions: position.NewStore(s.block), appended: position.NewAppended(s.block)}
	if s.gathers {
		s.own.owners = write.NewOwners(s.block)
	}
	if s.settings.History {
		s.own.clocks = write.NewClocks(s.block)
	}
	if s.settings.newest() {
		s.own.openTracker = s.openTracker
	}
}

// use calls f with a live session.
func (s *sink) use(ctx context.Context, f func(load.Conn) error) error {
	if err := s.awaited.Recover(ctx); err != nil {
		return err
	}
	return s.link.Use(ctx, func(conn tables.Conn) error {
		inspector, ok := conn.(load.Conn)
		if !ok {
			return sdk.Invalid(errors.New("this kind of database cannot be loaded, as its session does not implement tables.Inspector"))
		}
		return f(inspector)
	})
}

func (s *sink) Close() error {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// If this fails, the next process does it.
	_ = s.awaited.GiveUp(ctx)
	return s.link.Close()
}

func (s *sink) Write(ctx context.Context, m sdk.Mark, b *sdk.Batch) error {
	if len(b.Parts) > 0 {
		return sdk.Invalid(errors.New(`it was sent files; add a block such as parse "csv" {} to read them as records`))
	}
	var asides []position.Aside
	err := s.use(ctx, func(conn load.Conn) (err error) {
		var refs []tables.Ref
		if b, refs, err = s.prepare(ctx, conn, m, b); err != nil {
			return err
		}
		if asides, err = s.write(ctx, conn, refs, m, b); err != nil {
			return err
		}
		return s.complete(ctx, conn, b)
	})
	if err != nil {
		s.forget()
		return err
	}
	return position.Report(s.block.Env, b, asides)
}

// prepare readies the database for a batch. It returns the records to write, and the tables that there then are.
func (s *sink) prepare(ctx context.Context, conn load.Conn, m sdk.Mark, b *sdk.Batch) (*sdk.Batch, []tables.Ref, error) {
	if s.settings.SkipsTriggers() {
		if err := skipTriggers(ctx, s.block, conn); err != nil {
			return nil, nil, err
		}
	}
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("list the tables: %w", err)
	}
	if err := s.own.ensure(ctx, conn, refs); err != nil {
		return nil, nil, err
	}
	return s.follower.Prepare(ctx, conn, refs, b, m.Replay)
}

// write applies a batch, and returns what is set aside.
func (s *sink) write(ctx context.Context, conn load.Conn, refs []tables.Ref, m sdk.Mark, b *sdk.Batch) ([]position.Aside, error) {
	bindings, err := s.schema.Bind(ctx, conn, refs, b)
	if err != nil {
		return nil, err
	}
	var t *transaction
	// A deferred constraint that refuses at the commit names no row.
	for _, mode := range []tables.Mode{tables.Write, tables.WriteEagerly} {
		if t, err = s.persist(ctx, conn, m, mode, func() { s.batch.Reset(b, bindings) }); err != nil {
			return nil, err
		}
		if err = conn.Commit(ctx); load.ViolationOf(err) == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if err := t.committed(); err != nil {
		return nil, err
	}
	if err := s.restores.fed.Add(m.Stream, capturedTables(b.Rows)); err != nil {
		return nil, err
	}
	// Peers that all hand out ids must keep them apart by ranges or by steps.
	return t.asides, s.schema.PassCounters(ctx, conn, b, bindings, !s.settings.newest())
}

// persist runs fresh transactions, each after a call of reset, until one is neither raced by the
// application nor rolled back by a row. It returns that one, ready to commit.
func (s *sink) persist(ctx context.Context, conn load.Conn, m sdk.Mark, mode tables.Mode, reset func()) (*transaction, error) {
	const mostRaces = 20
	rollbacks := new(write.Rollbacks)
	for races := 0; ; {
		reset()
		t := &transaction{
			settings: s.settings, block: s.block, conn: conn, schema: s.schema, own: s.own, batch: s.batch, awaited: s.awaited,
			openTracker: s.openTracker, restores: s.restores, rollbacks: rollbacks, lockRows: races > 0, logged: s.link.Address != "",
		}
		err := t.run(ctx, m, mode)
		switch {
		case errors.Is(err, write.ErrRolledBack):
		case errors.Is(err, conflict.ErrRaced) && races+1 < mostRaces:
			races++
		default:
			return t, err
		}
		if err := tables.Run(ctx, conn, "ROLLBACK"); err != nil {
			return nil, err
		}
	}
}
