// Package cutover is `xflow cutover`: the proof that a target can take its source's place.
//
// A [Run] is at the stream's sender. It waits, compares the tables, sees that the source has not been
// written meanwhile, and has the recipient's [Responder] move its counters on. Each end then signs a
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
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
)

// A Run is one cut-over of one stream.
type Run struct {
	Waiter   *catchup.Waiter
	Verifier *verify.Verifier
	// Claim keeps healings and audits from the recipient, until release is called.
	Claim func(context.Context) (release func(), err error)
	// QuietPeriod is the least time for which the source must not be written.
	QuietPeriod time.Duration
	// Captures reports whether every write to the source's tables shows in the stream. If not, they are read twice.
	Captures func() (bool, error)
	// Copies is set if the source follows no change.
	Copies bool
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
	status, err := r.Waiter.Wait(ctx)
	if err != nil {
		return out, err
	}
	// A comparison may end a doubt, but brings back no row.
	if status.Aside > 0 {
		return Outcome{Concerns: status.Concerns}, ErrConcerns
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
	at, reports, err := r.compareQuiet(ctx)
	if err != nil {
		return out, err
	}
	out.Tables = reports
	tables, err := judge(reports)
	if err != nil {
		return out, err
	}
	// The target is changed only once nothing is known to stand in the way.
	if out.Concerns, err = r.concerns(ctx); err != nil {
		return out, err
	}
	own := Statement{Subject: subjectOf(id, r.Verifier.Route), Role: Source, Tables: tables}
	if own.Counters, err = r.moveCounters(ctx, own, at); err != nil {
		return out, err
	}
	if err := r.checkQuiet(ctx, at); err != nil {
		return out, err
	}
	// That last read of the source may have raised a doubt.
	if out.Concerns, err = r.concerns(ctx); err != nil {
		return out, err
	}
	out.Proof, err = r.signBoth(ctx, own)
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

// compareQuiet compares the tables, and fails if the source has been written since shortly before that.
func (r *Run) compareQuiet(ctx context.Context) (at watermark, reports []verify.TableReport, err error) {
	captures, err := r.Captures()
	if err != nil {
		return at, nil, err
	}
	if at, err = readWatermark(ctx, r.Waiter.Stream.To); err != nil {
		return at, nil, err
	}
	// Where the stream tells of each write, a long comparison need not come before the bad news.
	if captures {
		r.watch(ctx)
		if err := r.checkQuiet(ctx, at); err != nil {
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
	return at, reports, r.checkQuiet(ctx, at)
}

func (r *Run) watch(ctx context.Context) {
	r.tell("the source is being watched for writes")
	pause.For(ctx, r.QuietPeriod)
}

func (r *Run) checkQuiet(ctx context.Context, at watermark) error {
	to := r.Waiter.Stream.To
	if err := to.CatchUp(ctx); err != nil {
		return err
	}
	now, err := readWatermark(ctx, to)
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

// signBoth has the recipient sign, and then signs the source's statement in answer to that.
func (r *Run) signBoth(ctx context.Context, own Statement) (*Proof, error) {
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
