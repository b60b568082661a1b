// Package audit compares a source's tables with its recipients' with no operator: when the
// source asks for healing, and on the timer of a pipeline's audit block.
//
// Each stream has a healer and a timer. Either makes a pass over some tables, in steps of one
// table. A step waits for its recipient, gives way to `xflow verify`, and never interrupts a
// read. What is asked for and what has been found are in the store, so a restart loses neither.
package audit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// Options describe one task, at the node that extracts.
type Options struct {
	Recipients []*send.Recipient
	// Via, Answers and Scratch are as in a [verify.Verifier].
	Via     verify.Messenger
	Answers *verify.Answers
	Scratch string
	Store   *store.Store
	// Doubts are the source's.
	Doubts doubt.Keeper
	Log    *slog.Logger
	// Once is set in a single run, which waits for the work, and so has no pauses and few retries.
	Once bool
}

// An Auditor heals and audits the streams of one task. Its methods are safe for concurrent use.
type Auditor struct {
	// workers is by recipient.
	workers map[string]workers
}

// workers are those of one stream.
type workers struct {
	stream *stream
	healer *healer
	timer  *timer
}

// New returns an auditor that does nothing before [Auditor.Run], and has no audit before [Auditor.Configure].
func New(opts Options) *Auditor {
	a := &Auditor{workers: map[string]workers{}}
	scanning := make(chan struct{}, 1)
	for _, to := range opts.Recipients {
		s := newStream(opts, to, scanning)
		a.workers[to.Route.To] = workers{stream: s, healer: newHealer(s), timer: newTimer(s)}
	}
	return a
}

// Run works until ctx ends.
func (a *Auditor) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, w := range a.workers {
		wg.Go(func() { w.healer.run(ctx) })
		wg.Go(func() { w.timer.run(ctx) })
	}
	wg.Wait()
}

// Configure sets the audit, or with nil ends it. One that is under way goes on under the new settings.
func (a *Auditor) Configure(settings *config.Audit) {
	for _, w := range a.workers {
		w.timer.configure(settings)
	}
}

// Wake says that the source has asked for healing, or that a recipient has been retired or brought back.
func (a *Auditor) Wake() {
	for _, w := range a.workers {
		w.healer.bell.ring()
	}
}

// Verify runs an operator's comparison with a recipient, which can answer only one at a time. A
// step of a healing or an audit is cut short for it. What it finds replaces what the last audit did.
func (a *Auditor) Verify(ctx context.Context, v *verify.Verifier) ([]verify.TableReport, error) {
	w := a.workers[v.Route.To]
	release, err := w.stream.session.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	reports, err := v.Run(ctx)
	if err != nil || !w.timer.configured() {
		return reports, err
	}
	var tables []string
	for table, outcome := range verify.Outcomes(reports) {
		tables = append(tables, table)
		if err := w.stream.audits.Note(findingOf(table, outcome)); err != nil {
			return reports, err
		}
	}
	if len(v.Tables) > 0 {
		return reports, nil
	}
	return reports, w.stream.audits.KeepOnly(tables)
}

// Claim keeps healings and audits from a recipient until release is called, as [Auditor.Verify] does.
func (a *Auditor) Claim(ctx context.Context, recipient string) (release func(), err error) {
	return a.workers[recipient].stream.session.claim(ctx)
}

// Healing reports whether one is owed or under way for any recipient.
func (a *Auditor) Healing() bool {
	for _, w := range a.workers {
		if !w.healer.bell.answered() {
			return true
		}
	}
	return false
}

// A State says what remains to be done for one stream.
type State struct {
	// Busy is set while a healing or an audit is owed or under way.
	Busy bool
	// Unanswered is since when that has waited for the recipient to answer, or zero.
	Unanswered time.Time
}

// State returns that of the stream to a recipient.
func (a *Auditor) State(recipient string) State {
	w := a.workers[recipient]
	state := State{Busy: !w.healer.bell.answered() || !w.timer.bell.answered()}
	if o := w.stream.obstacle.Load(); o != nil && !o.held {
		state.Unanswered = o.since
	}
	return state
}
