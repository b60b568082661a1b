package difftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// pace spreads the writes to a running xflow over its start and some of its batches.
const pace = 15 * time.Millisecond

// errHeld ends a case early: nothing passes a hold, so nothing more can be judged.
var errHeld = errors.New("held")

// A runner plays one case.
type runner struct {
	c         *Case
	strict    bool
	databases [2]*database
	xflow     *xflow
	// mode is the one that xflow is configured with now.
	mode   Mode
	result *Result
	// inFlight is set if xflow has been started since it last caught up.
	inFlight bool
	// altered is set if there has been DDL, such as the first, since the last comparison.
	altered bool
	// disturbed is set if the log may have missed something since the last comparison.
	disturbed bool
	// halved has the tables of which one partition has been truncated since then. The log does not say which rows went.
	halved []string
	// caughtUp is set once xflow has completed a run.
	caughtUp bool
	// last is what the latest comparison found.
	last comparison
}

// Run plays a case on fresh databases. A fault of xflow's is in the result,
// and an error is one of the test's own.
func (l *Lab) Run(ctx context.Context, c *Case) (result *Result, err error) {
	release := l.reserve(c)
	defer release()
	dir, err := os.MkdirTemp(l.dir, "case")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	r := &runner{c: c, mode: c.firstMode(), strict: l.Strict, altered: true, result: &Result{Case: c, Announced: map[Announcement]bool{}, accepted: map[string]bool{}}}
	for _, e := range []end{source, target} {
		at, err := l.newDatabase(c.Pair.Kinds[e], filepath.Join(dir, e.String()+".db"))
		if err != nil {
			return nil, err
		}
		if r.databases[e], err = connect(ctx, c.Pair.Kinds[e], at); err != nil {
			return nil, err
		}
		// A database that cannot be dropped only takes room until the lab closes.
		defer func() { _ = r.databases[e].close() }()
	}
	if r.xflow, err = newXflow(l.program, dir, r.configuration()); err != nil {
		return nil, err
	}
	defer r.xflow.stop(true)
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}

	steps, err := r.play(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.As(err, &r.result.Failure):
		r.result.Failure.steps = steps
	case err != nil && !errors.Is(err, errHeld):
		return nil, err
	}
	return r.result, nil
}

func (r *runner) configuration() string {
	return r.c.configuration([2]string{r.databases[source].setting, r.databases[target].setting}, r.mode)
}

func (r *runner) prepare(ctx context.Context) error {
	r.note("-- %s, mode = %q, create = %t, alter = %t, batch rows = %d", r.c.Pair, r.mode.Name, r.c.create, r.c.alters, r.c.batchRows)
	for e, db := range r.databases {
		attempts, err := db.executeAll(ctx, r.c.schema(end(e)))
		if err != nil {
			return fmt.Errorf("make the %s: %w", end(e), err)
		}
		r.record(end(e), attempts)
	}
	return nil
}

// play returns how many steps it began.
func (r *runner) play(ctx context.Context) (steps int, err error) {
	for i, s := range r.c.steps {
		if err := r.take(ctx, s); err != nil {
			return i + 1, err
		}
	}
	return len(r.c.steps), r.finish(ctx)
}

func (r *runner) take(ctx context.Context, s step) error {
	if s.drained && r.inFlight {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
	}
	switch s.action {
	case catchUp:
		return r.catchUp(ctx)
	case start:
		r.note("$ xflow run &")
		r.inFlight = true
		r.last.current = false
		return r.xflow.start()
	case kill:
		return r.stop(true)
	case retry:
		return r.retry(ctx)
	case resync:
		return r.resync(ctx)
	case commitLate:
		return r.commitLate(ctx, s)
	case loseLog:
		return r.loseLog()
	case switchMode:
		return r.switchMode()
	}
	err := r.execute(ctx, s)
	if r.xflow.running != nil {
		time.Sleep(pace)
	}
	return err
}

func (r *runner) execute(ctx context.Context, s step) error {
	r.last.current = false
	r.record(s.end, r.databases[s.end].executeEach(ctx, s.before))
	var attempts []attempt
	var refusal error
	if s.action == alter {
		attempts, refusal = r.databases[s.end].executeAll(ctx, s.statements)
	} else {
		attempts = r.databases[s.end].executeEach(ctx, s.statements)
	}
	if s.action != write {
		r.altered = true
		r.disturbed = true
	}
	r.record(s.end, attempts)
	r.record(s.end, r.databases[s.end].executeEach(ctx, s.after))
	for _, a := range attempts {
		if a.refusal == nil && !controlsTransaction(a.statement) {
			r.result.Statements++
		}
		if name, ok := truncatesPartition(a.statement); ok && a.refusal == nil {
			r.halved = append(r.halved, name)
		}
	}
	if refusal == nil && !r.c.alters {
		// A target that xflow has yet to make refuses these, and does not need them.
		r.record(s.end.other(), r.databases[s.end.other()].executeEach(ctx, s.mirror))
	}
	if r.lostIdentity(s) {
		return nil
	}
	return blame(r.mode, s.action, attempts)
}

func (r *runner) commitLate(ctx context.Context, s step) error {
	// The open transaction would keep xflow from making triggers, or a slot.
	if r.altered {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
	}
	late, err := r.databases[s.end].anotherSession(ctx)
	if err != nil {
		return err
	}
	defer late.conn.Close()
	transaction := cmp.Or(s.twoPhase, &twoPhase{begin: []string{begin}, end: commit, undo: rollback})
	// A prepared transaction would outlast its session, and keep the database from being dropped.
	defer late.executeEach(context.WithoutCancel(ctx), []string{transaction.undo})
	r.note("-- another session runs this:")
	r.record(s.end, late.executeEach(ctx, transaction.begin))
	attempts := late.executeEach(ctx, s.statements[:1])
	if attempts[0].refusal == nil {
		r.result.Statements++
	}
	r.record(s.end, attempts)
	r.record(s.end, late.executeEach(ctx, transaction.prepare))
	r.note("-- the first session goes on")
	if err := cmp.Or(blame(r.mode, write, attempts), r.execute(ctx, step{end: s.end, statements: s.statements[1:]})); err != nil {
		return err
	}
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	r.last.current = false
	r.note("-- the other session ends its transaction")
	r.record(s.end, late.executeEach(ctx, []string{transaction.end}))
	return nil
}

func (r *runner) loseLog() error {
	r.note("-- the source's slots are dropped, or its binary log is purged")
	r.last.current = false
	r.altered = true
	r.disturbed = true
	return r.databases[source].loseLog()
}

func (r *runner) switchMode() error {
	if r.mode.Name == r.c.mode.Name {
		return nil
	}
	if err := r.stop(false); err != nil {
		return err
	}
	r.note("-- the extract's mode becomes %q", r.c.mode.Name)
	r.mode = r.c.mode
	r.last.current = false
	r.altered = true
	// The triggers' doubts since the last comparison have their own causes.
	r.disturbed = true
	return r.xflow.configure(r.configuration())
}

// lostIdentity reports whether a step drops the key of a table whose replica identity the application has
// set to that key. PostgreSQL then refuses its updates until xflow has freed it, as the manual says.
func (r *runner) lostIdentity(s step) bool {
	if len(s.before) == 0 {
		return false
	}
	alterTable, _, dropsKey := strings.Cut(s.before[0], " DROP CONSTRAINT ")
	return dropsKey && slices.ContainsFunc([]string{alterTable, renamed(alterTable)}, func(start string) bool {
		return r.result.accepted[start+" REPLICA IDENTITY DEFAULT"]
	})
}

// truncatesPartition returns the table of which a statement empties one of PostgreSQL's partitions.
func truncatesPartition(statement string) (table string, ok bool) {
	partition, truncates := strings.CutPrefix(statement, "TRUNCATE ")
	table, ok = strings.CutSuffix(partition, "_low")
	return table, ok && truncates
}

func controlsTransaction(statement string) bool {
	word, _, _ := strings.Cut(statement, " ")
	return slices.Contains([]string{begin, commit, rollback, "SAVEPOINT", "RELEASE"}, word)
}

func (r *runner) stop(force bool) error {
	if r.xflow.running == nil {
		return nil
	}
	if force {
		r.note("$ kill -9 %%1")
	} else {
		r.note("$ kill %%1")
	}
	if e := r.xflow.stop(force); e.status != statusDone {
		return &Failure{Symptom: BadExit, Detail: "xflow run ended with " + e.String()}
	}
	return nil
}

// command runs xflow, and notes that in the script.
func (r *runner) command(ctx context.Context, args ...string) (exit, error) {
	e, err := r.xflow.command(ctx, args...)
	shown := strings.TrimSuffix(strings.Join(args, " "), " "+strings.Join(limits, " "))
	r.note("$ xflow %s  # status %d", shown, e.status)
	return e, err
}

func (r *runner) note(format string, args ...any) {
	r.result.Script = append(r.result.Script, fmt.Sprintf(format, args...))
}

func (r *runner) record(e end, attempts []attempt) {
	for _, a := range attempts {
		if a.refusal != nil {
			r.note("%s> %s;  -- refused: %v", e, a.statement, a.refusal)
		} else {
			r.note("%s> %s;", e, a.statement)
			r.result.accepted[a.statement] = true
		}
	}
}
