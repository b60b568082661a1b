package difftest

import (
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
	result    *Result
	// inFlight is set if xflow has been started since it last caught up.
	inFlight bool
	// altered is set if there has been DDL, such as the first, since the last comparison.
	altered bool
	// caughtUp is set once xflow has completed a run.
	caughtUp bool
	// last is what the latest comparison found.
	last comparison
}

// Run plays a case on fresh databases. A fault of xflow's is in the result,
// and an error is one of the test's own.
func (l *Lab) Run(ctx context.Context, c *Case) (result *Result, err error) {
	dir, err := os.MkdirTemp(l.dir, "case")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	r := &runner{c: c, strict: l.Strict, altered: true, result: &Result{Case: c, Announced: map[Announcement]bool{}, accepted: map[string]bool{}}}
	var settings [2]string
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
		settings[e] = at.setting
	}
	if r.xflow, err = newXflow(l.program, dir, c.configuration(settings)); err != nil {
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

func (r *runner) prepare(ctx context.Context) error {
	r.note("-- %s, create = %t, batch rows = %d", r.c.Pair, r.c.create, r.c.batchRows)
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
	}
	r.execute(ctx, s)
	if r.xflow.running != nil {
		time.Sleep(pace)
	}
	return nil
}

func (r *runner) execute(ctx context.Context, s step) {
	r.last.current = false
	var attempts []attempt
	var refusal error
	if s.action == alter {
		attempts, refusal = r.databases[s.end].executeAll(ctx, s.statements)
	} else {
		attempts = r.databases[s.end].executeEach(ctx, s.statements)
	}
	if s.action != write {
		r.altered = true
	}
	r.record(s.end, attempts)
	for _, a := range attempts {
		if a.refusal == nil && !controlsTransaction(a.statement) {
			r.result.Statements++
		}
	}
	if refusal == nil {
		// A target that xflow has yet to make refuses these, and does not need them.
		r.record(s.end.other(), r.databases[s.end.other()].executeEach(ctx, s.mirror))
	}
}

func (r *runner) commitLate(ctx context.Context, s step) error {
	// The open transaction would keep xflow from making triggers.
	if r.altered {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
	}
	late, err := r.databases[s.end].pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = late.Rollback() }()
	_, refusal := late.ExecContext(ctx, s.statements[0])
	if refusal == nil {
		r.result.Statements++
	}
	r.note("-- another session begins a transaction, and runs this:")
	r.record(s.end, []attempt{{s.statements[0], refusal}})
	r.note("-- the first session goes on")
	r.execute(ctx, step{end: s.end, statements: s.statements[1:]})
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	r.last.current = false
	r.note("-- the other session commits")
	// A refusal here is the database's, like any other.
	_ = late.Commit()
	return nil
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
