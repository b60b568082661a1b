// Package apply is the load block of every database.
//
// A batch is one transaction, which also holds the stream's position and the list
// of rows that were set aside. Rows are written in sets; where the database
// objects, the sets shrink until the row at fault stands alone.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Settings are those that every database's load block has.
type Settings struct {
	Table    string         `xflow:"table" role:"table" doc:"The table to write. The default is the records' own name: their table's, or their file's without its extension."`
	Key      []string       `xflow:"key" role:"key" doc:"The columns that identify a row. The default is the records' key, or the table's primary key. With none, rows are appended."`
	Create   bool           `xflow:"create" doc:"Make tables that are missing."`
	Deletes  string         `xflow:"deletes" default:"apply" choices:"apply,ignore" role:"keeps_rows=ignore" doc:"Whether deletes and truncations remove rows here."`
	Conflict string         `xflow:"conflict" choices:"newest,arrival" role:"conflict,needs_versions=newest" doc:"Which of two changes to a row stands: the newest, or the last to arrive. It must be given where several nodes feed the database."`
	Aliases  tables.Aliases `xflow:"alias" role:"aliases" doc:"A table's names in this database."`
	convert.Options
}

// Validate implements [sdk.Validator].
func (s Settings) Validate() error {
	_, err := convert.New(s.Options)
	errs := []error{err, s.Aliases.Validate()}
	if tables.Own(s.Table) {
		errs = append(errs, fmt.Errorf("table: %w", errOwn))
	}
	if len(slices.Compact(slices.Sorted(slices.Values(s.Key)))) < len(s.Key) {
		errs = append(errs, errors.New("key: a column is named twice"))
	}
	return errors.Join(errs...)
}

var errOwn = fmt.Errorf("names that start with %q are xflow's own", tables.OwnPrefix)

// New returns a sink that is also an [sdk.Scanner] and an [sdk.Detacher]. It connects
// when it is first written to. A database that xflow cannot capture gives [conflict.Untracked].
func New(env *sdk.Env, s Settings, d tables.Dialect, tracker conflict.OpenTracker) (sdk.Sink, error) {
	converter, err := convert.New(s.Options)
	if err != nil {
		return nil, sdk.Invalid(err)
	}
	second, err := convert.New(s.Options)
	return &sink{
		Settings: s, openTracker: tracker, env: env, link: tables.Link{Dialect: d}, warned: map[string]bool{}, triggers: triggerWrites{}, childless: map[string]time.Time{},
		fitter: fit.Fitter{Converter: converter}, ahead: fit.Fitter{Converter: second},
	}, err
}

type sink struct {
	Settings
	env         *sdk.Env
	link        tables.Link
	openTracker conflict.OpenTracker
	// ahead is a second fitter, for work beside the first.
	fitter, ahead fit.Fitter
	own           ownTables
	warned        map[string]bool
	triggers      triggerWrites
	// childless has when each table was found to cascade to none that the block loads.
	childless map[string]time.Time
	// These keep their memory from batch to batch.
	changes []change
	values  []sdk.Value
}

func (s *sink) Close() error { return s.link.Close() }

func (s *sink) Write(ctx context.Context, m sdk.Mark, b *sdk.Batch) error {
	if len(b.Parts) > 0 {
		return sdk.Invalid(errors.New(`it was sent files; add a block such as parse "csv" {} to read them as records`))
	}
	var asides []aside
	err := s.link.Use(ctx, func(conn tables.Conn) error {
		bindings, err := s.bind(ctx, conn, b)
		if err != nil {
			return err
		}
		// A deferred constraint that objects at the commit names no row.
		for _, mode := range []tables.Mode{tables.Write, tables.WriteEagerly} {
			t := transaction{sink: s, fitter: s.fitter, conn: conn, batch: b, bindings: bindings}
			if asides, err = t.persist(ctx, m, mode); err != nil {
				return err
			}
			if err = conn.Commit(ctx); objectionOf(err) == nil {
				break
			}
		}
		if err != nil {
			return err
		}
		return s.passCounters(ctx, conn, b, bindings)
	})
	if err != nil {
		s.own = ownTables{}
		return err
	}
	return report(s.env, b, asides)
}

func objectionOf(err error) *tables.Objection {
	o, _ := errors.AsType[*tables.Objection](err)
	return o
}

// A transaction is one try at a batch.
type transaction struct {
	*sink
	fitter fit.Fitter
	conn   tables.Conn
	batch  *sdk.Batch
	// bindings has one for each run that has rows.
	bindings []*binding
	failed   failures
	// records holds the runs that have been looked into.
	records [][]sdk.Row
	// saved is set while the savepoint stands at the present state.
	saved bool
	// marked is the trail that the triggers have been told of, if any.
	marked *string
	// locking is set if rows are locked before their versions are read.
	locking bool

	writers map[*binding]*writer
	written *journal
	doubts  *doubts
	// heirs has the key that takes over the children of a row which a change deletes.
	heirs map[place][]sdk.Value
	// cascades and rewritten are nil until they are needed.
	cascades *cascades
	// rewritten has the last place at which each row is written, by [rowID].
	rewritten map[string]place
	// rollbacks lasts through all the tries at a batch.
	rollbacks *rollbacks
}

// persist runs fresh transactions like t until one is neither raced by the application nor
// rolled back by a row.
func (t transaction) persist(ctx context.Context, m sdk.Mark, mode tables.Mode) ([]aside, error) {
	const tries = 20
	t.rollbacks = new(rollbacks)
	for try := 1; ; {
		fresh := t
		asides, err := fresh.run(ctx, m, mode)
		switch {
		case errors.Is(err, errRolledBack):
		case errors.Is(err, errRaced) && try < tries:
			t.locking = true
			try++
		default:
			return asides, err
		}
		if err := tables.Run(ctx, t.conn, "ROLLBACK"); err != nil {
			return nil, err
		}
	}
}

// run does all but commit, and returns what is set aside.
func (t *transaction) run(ctx context.Context, m sdk.Mark, mode tables.Mode) ([]aside, error) {
	t.writers = map[*binding]*writer{}
	t.written = &journal{shaken: map[string]bool{}, thinned: map[string]bool{}}
	t.doubts = new(doubts)
	t.heirs = map[place][]sdk.Value{}
	if err := t.conn.Begin(ctx, mode); err != nil {
		return nil, err
	}
	last, err := t.lockPosition(ctx, m.Stream)
	if err != nil {
		return nil, fmt.Errorf("read the position: %w", err)
	}
	next := position{epoch: m.Epoch, seq: m.Seq, outline: outline(t.batch)}
	repeat, lost := last.compare(next)
	if lost != nil {
		// The doubt is kept first, since the loss is reported only once.
		return nil, cmp.Or(t.doubtIfRestored(ctx, last, next), lost)
	}
	if repeat {
		return last.asides, nil
	}
	seen, err := t.recall(ctx)
	if err != nil {
		return nil, err
	}
	if t.plain() {
		err = t.applyAhead(ctx, seen)
	} else {
		err = t.settle(ctx, t.prepare(seen, nil))
	}
	if err != nil {
		return nil, err
	}
	if err := t.readBack(ctx); err != nil {
		return nil, err
	}
	if next.asides, err = t.asides(); err != nil {
		return nil, err
	}
	if err := t.remember(ctx, seen); err != nil {
		return nil, err
	}
	return next.asides, t.storePosition(ctx, m.Stream, next)
}
