package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	// Audits take at most one part in auditParts of the time.
	auditParts = 10
	// An audit shows as unable to finish once it has waited for obstacleTimeout, or in a single run for onceObstacleTimeout.
	obstacleTimeout     = time.Minute
	onceObstacleTimeout = 2 * time.Second
)

// An attempt takes an audit over the tables that it is not yet done with.
type attempt struct {
	stream *stream
	repair bool

	// mu guards run, and its saving.
	mu  sync.Mutex
	run store.AuditRun
}

// make reports whether the audit has finished. If not, the store has why.
func (a *attempt) make(ctx context.Context) (finished bool, err error) {
	s := a.stream
	past, err := s.doubts.Healing().Past()
	if err != nil {
		return false, err
	}
	sv := s.survey(func(table string) bool {
		return slices.ContainsFunc(past, func(d store.Doubt) bool { return covers(d, table) })
	})
	stopWatching := a.watchObstacles(ctx)
	found, rest, failure := a.compare(ctx, sv)
	stopWatching()
	total := sum(found.tables)
	logTables(s.log, "an audit has repaired a table", found.tables)
	if err := s.audits.Count(store.Repairs{Audited: total.mended}); err != nil {
		return false, err
	}
	if ctx.Err() != nil || errors.Is(failure, errRetired) {
		return false, failure
	}
	underway := failure != nil
	if !underway {
		if err := errors.Join(s.prove(found, past), s.audits.KeepOnly(found.listed)); err != nil {
			return false, err
		}
		failure = a.failureOf(found)
	}
	if failure == nil {
		s.log.Info("an audit has ended", total.attrs(sv.took)...)
	}
	err = a.save(failure, func(run *store.AuditRun) {
		run.Underway = underway
		if failure == nil {
			run.Ended = time.Now().UnixMicro()
		}
	})
	pause.For(ctx, rest())
	return failure == nil, err
}

// compare makes the pass, and rests between its steps. rest gives what is owed after the last.
func (a *attempt) compare(ctx context.Context, sv *survey) (found findings, rest func() time.Duration, err error) {
	s, began := a.stream, a.run.Began
	var paid time.Duration
	rest = func() time.Duration {
		owed := s.rest(sv.took-paid, auditParts)
		paid = sv.took
		return owed
	}
	if found.listed, err = sv.list(ctx); err != nil {
		return found, rest, err
	}
	earlier, err := s.audits.Findings()
	if err != nil {
		return found, rest, err
	}
	done := map[string]bool{}
	for _, f := range earlier {
		done[f.Table] = f.Audit == began
	}
	for _, name := range found.listed {
		if !done[name] {
			found.tables = append(found.tables, &table{name: name})
		}
	}
	p := &pass{
		tables: found.tables, repair: a.repair,
		check: func(ctx context.Context, t *table, may verify.Remit) (verify.Outcome, error) {
			pause.For(ctx, rest())
			return sv.check(ctx, t, may)
		},
		stepped: func(t *table) error { return a.note(t, began) },
	}
	return found, rest, p.run(ctx)
}

// note stores what a step has found.
func (a *attempt) note(t *table, began int64) error {
	if t.err != nil && !t.Compared {
		return nil
	}
	f := findingOf(t.name, t.Outcome)
	if t.err == nil && !t.open {
		f.Audit = began
		if left := t.Left; left.Total() > 0 {
			a.stream.log.Warn("an audit has found drift", "table", t.name, "missing", left.Missing, "extra", left.Extra, "different", left.Different)
		}
	}
	return a.stream.audits.Note(f)
}

// failureOf says why an audit that has come to each table is not finished, or returns nil.
func (a *attempt) failureOf(found findings) error {
	var failures []error
	for _, t := range found.tables {
		if t.err != nil {
			failures = append(failures, fmt.Errorf("table %q: %w", t.name, t.err))
		}
	}
	if len(failures) > 1 {
		return fmt.Errorf("%w; and %d more", failures[0], len(failures)-1)
	}
	if len(failures) == 1 {
		return failures[0]
	}
	all, err := a.stream.audits.Findings()
	if err == nil && len(all) > 0 && !slices.ContainsFunc(all, func(f store.Finding) bool { return f.Skipped != verify.NoKey }) {
		return errors.New("no table has a key to be compared by")
	}
	return err
}

// save stores a change to the run, with why it cannot finish, which may be nil.
func (a *attempt) save(failure error, change func(*store.AuditRun)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.run)
	reason := ""
	if failure != nil {
		reason = strings.ReplaceAll(failure.Error(), "\n", "; ")
	}
	if reason != "" && reason != a.run.Failure {
		a.stream.log.Warn("an audit cannot finish", "cause", reason)
	}
	if a.run.Failure == "" {
		a.run.Failed = time.Now().UnixMicro()
	}
	a.run.Failure = reason
	return a.stream.audits.Save(a.run)
}

// watchObstacles has the audit show as unable to finish for as long as it has waited too long to take a step.
func (a *attempt) watchObstacles(ctx context.Context) (stop func()) {
	s, timeout := a.stream, obstacleTimeout
	if s.once {
		timeout = onceObstacleTimeout
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		shown := false
		for pause.For(ctx, time.Second) {
			var failure error
			if o := s.obstacle.Load(); o != nil && time.Since(o.since) > timeout {
				failure = errors.New(o.reason)
			}
			// If it cannot be stored, the next look tries again.
			if (failure != nil) != shown && a.save(failure, func(*store.AuditRun) {}) == nil {
				shown = !shown
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}
