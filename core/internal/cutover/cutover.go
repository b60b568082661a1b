// Package cutover is `xflow cutover`: the proof that a target can take its source's place.
//
// A [Run] is at the stream's sender. It waits, compares the tables, sees that the source has stood
// still meanwhile, and has the recipient's [Witness] move its counters on. Each end then signs a
// [Statement] of what it has read itself. [Proof.Check] needs only their public keys.
package cutover

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/catchup"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

// A Run is one cut-over of one stream.
type Run struct {
	Waiter   *catchup.Waiter
	Verifier *verify.Verifier
	// Claim keeps healings and audits from the recipient, until release is called.
	Claim func(context.Context) (release func(), err error)
	// Still is the least time for which the source must not be written.
	Still time.Duration
	// Captures reports whether the source is told of every change. Any other is read twice.
	// Copies is set if it follows no change.
	Captures func() (bool, error)
	Copies   bool
	// Key is this node's, and Keys has the recipient's.
	Key  *identity.PrivateKey
	Keys Keys
}

// An Outcome is what a cut-over has found. It has a proof only if it has succeeded.
type Outcome struct {
	Tables []verify.TableReport `json:"tables,omitempty"`
	// Concerns name what is set aside or in doubt.
	Concerns []string `json:"concerns,omitempty"`
	Proof    *Proof   `json:"proof,omitempty"`
}

// ErrConcerns is the error of an outcome that has them.
var ErrConcerns = errors.New("something is set aside or in doubt")

// Do returns with its error whatever it has found by then.
func (r *Run) Do(ctx context.Context) (out Outcome, err error) {
	standing, err := r.Waiter.Wait(ctx)
	if err != nil {
		return out, err
	}
	// A comparison may end a doubt, but brings back no row.
	if standing.Aside > 0 {
		return Outcome{Concerns: standing.Concerns}, ErrConcerns
	}
	release, err := r.Claim(ctx)
	if err != nil {
		return out, err
	}
	defer release()
	id := rand.Text()
	if _, err := r.ask(ctx, request{ID: id}); err != nil {
		return out, err
	}
	r.Verifier.Cutover, r.Verifier.Tallies = id, true
	at, reports, err := r.compareStill(ctx)
	if err != nil {
		return out, err
	}
	out.Tables = reports
	tables, err := judge(reports)
	if err != nil {
		return out, err
	}
	if out.Concerns, err = r.concerns(ctx); err != nil {
		return out, err
	}
	out.Proof, err = r.conclude(ctx, Statement{Subject: subjectOf(id, r.Verifier.Route), Role: Source, Tables: tables}, at)
	return out, err
}

func (r *Run) tell(format string, args ...any) { r.Waiter.Tell([]string{fmt.Sprintf(format, args...)}) }

func (r *Run) ask(ctx context.Context, step request) (answer Signed, err error) {
	err = r.Waiter.Stream.Asker.Ask(ctx, verify.Cutover, step, &answer)
	if errors.Is(err, verify.ErrOldRecipient) {
		return answer, fmt.Errorf("%s cannot sign a cut-over, since %w; upgrade it, and run this again", r.Verifier.Route.To, err)
	}
	return answer, err
}

// compareStill compares the tables, and fails if the source has been written since shortly before that.
func (r *Run) compareStill(ctx context.Context) (at mark, reports []verify.TableReport, err error) {
	captures, err := r.Captures()
	if err != nil {
		return at, nil, err
	}
	if at, err = markOf(ctx, r.Waiter.Stream.To); err != nil {
		return at, nil, err
	}
	// Where the stream tells of each write, a long comparison need not come before the bad news.
	if captures {
		r.watch(ctx)
		if err := r.checkStill(ctx, at); err != nil {
			return at, nil, err
		}
	}
	r.tell("the tables are being compared with those at %s", r.Verifier.Route.To)
	if reports, err = r.Verifier.Run(ctx); err != nil {
		return at, nil, err
	}
	if !captures {
		r.watch(ctx)
		now, err := r.Verifier.Retally(ctx)
		if err != nil {
			return at, nil, err
		}
		if err := checkTallies(reports, now); err != nil {
			return at, nil, err
		}
	}
	return at, reports, r.checkStill(ctx, at)
}

func (r *Run) watch(ctx context.Context) {
	r.tell("the source is being watched for writes")
	pause.For(ctx, r.Still)
}

func (r *Run) checkStill(ctx context.Context, at mark) error {
	to := r.Waiter.Stream.To
	if err := to.CatchUp(ctx); err != nil {
		return err
	}
	now, err := markOf(ctx, to)
	if err != nil {
		return err
	}
	return at.checkSame(now, r.Copies)
}

// concerns fails with what the comparison has left in doubt at either end.
func (r *Run) concerns(ctx context.Context) ([]string, error) {
	s, err := r.Waiter.Look(ctx)
	if err != nil {
		return nil, err
	}
	if all := slices.Concat(s.Concerns, s.Pending); len(all) > 0 {
		return all, ErrConcerns
	}
	return nil, nil
}

// judge returns the source's side of tables that are all equal.
func judge(reports []verify.TableReport) (tables []Table, err error) {
	var differing int64
	for _, r := range reports {
		t := Table{Load: r.Load, Name: r.Table, Tally: r.Source}
		differing += r.Differing
		switch {
		case r.Skipped == verify.NoTables:
			// A load of files beside the database is no part of what takes the source's place.
			continue
		case r.Skipped == verify.OfChanges:
			return nil, fmt.Errorf("table %q cannot take its source's place: %s", r.Table, r.Skipped)
		case r.Changing > 0:
			return nil, fmt.Errorf("table %q is being written at one end; stop that, and run this again", r.Table)
		case r.Source == r.Target || r.Differing > 0:
		case r.Skipped == verify.NoKey:
			return nil, fmt.Errorf("table %q differs: it has %s here and %d at %s, and no key by which to name them",
				r.Table, terminal.Count(r.Source.Rows, "row"), r.Target.Rows, r.To)
		case r.Others > 0:
			t.Unlike = Shared
		default:
			t.Unlike = Respelled
		}
		tables = append(tables, t)
	}
	switch {
	case differing > 0:
		return nil, verify.Verdict(reports)
	case len(tables) == 0:
		return nil, errors.New("no table could be compared")
	}
	return tables, nil
}

// conclude moves the target's counters on, and has both ends sign.
func (r *Run) conclude(ctx context.Context, own Statement, at mark) (*Proof, error) {
	r.tell("the sequences at %s are being moved on", own.To)
	for _, t := range own.Tables {
		i := slices.IndexFunc(at.numbered, func(source sdk.Table) bool { return source.Name == t.Name })
		if i < 0 {
			continue
		}
		counters, err := r.passCounters(ctx, own.ID, t.Load, at.numbered[i])
		if err != nil {
			return nil, err
		}
		own.Counters = append(own.Counters, counters...)
	}
	if err := r.checkStill(ctx, at); err != nil {
		return nil, err
	}
	theirs, err := r.ask(ctx, request{ID: own.ID, Sign: true})
	if err != nil {
		return nil, err
	}
	own.Answers = theirs.digest()
	ours, err := sign(own, r.Key)
	if err != nil {
		return nil, err
	}
	proof := &Proof{Source: ours, Target: theirs}
	if _, err := proof.Check(r.Keys); err != nil {
		return nil, err
	}
	return proof, nil
}

// passCounters returns the source's side of those that it has had a load pass.
func (r *Run) passCounters(ctx context.Context, id, load string, source sdk.Table) (counters []Counter, err error) {
	t, err := r.Verifier.Shape(ctx, source)
	if err != nil {
		return nil, err
	}
	for _, c := range t.Columns {
		if c.LastID() != 0 {
			counters = append(counters, Counter{Load: load, Table: source.Name, Column: c.Name, Last: c.LastID()})
		}
	}
	if counters == nil {
		return nil, nil
	}
	batch, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: t}}}).Bytes()
	if err != nil {
		return nil, err
	}
	_, err = r.ask(ctx, request{ID: id, Load: load, Table: source.Name, Counters: batch})
	return counters, err
}
