// Package catchup is `xflow wait`: it finds out when all that a source had committed is applied.
//
// A [Waiter] runs at the stream's sender. It has the source read to its end, and takes the last packet
// of that as its goal, so later writes do not keep it waiting. Once the recipient has signed for the goal,
// it asks the recipient's [Responder] what is unfinished, set aside or in doubt there.
package catchup

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	// poll is the time between looks at this node, and askEvery between questions to another.
	poll     = 20 * time.Millisecond
	askEvery = 250 * time.Millisecond
	// reads is how often the source is read. One that polls on a schedule does so out of
	// turn only for a read that follows another at once.
	reads = 2
)

// A Waiter waits for one stream, at the node that extracts.
type Waiter struct {
	Stream  Stream
	Records Records
	// Patience is how long it bears a hold.
	Patience time.Duration
	// Tell is given what it is waiting for, many times a second.
	Tell func(pending []string)
}

// Wait returns what stands once nothing is under way. A hold or a pause is an error.
func (w *Waiter) Wait(ctx context.Context) (Status, error) {
	for range reads {
		done := w.Stream.To.AskRead()
		if _, err := w.until(ctx, func() (Status, error) { return w.reading(done()), nil }); err != nil {
			return Status{}, err
		}
	}
	f := &follower{stream: w.Stream, question: question{Patience: w.Patience}}
	// Rows that wait for other rows are tried again for as long as that lessens them.
	for fewest := int64(math.MaxInt64); ; {
		s, err := w.until(ctx, func() (Status, error) { return w.look(ctx, f) })
		if err != nil || s.Aside == 0 || s.Aside >= fewest {
			return s, err
		}
		fewest = s.Aside
		f.question.Retry = true
	}
}

// Look returns how the pipeline stands now at both ends.
func (w *Waiter) Look(ctx context.Context) (Status, error) {
	return w.look(ctx, &follower{stream: w.Stream, question: question{Patience: w.Patience}})
}

// until looks until nothing is under way.
func (w *Waiter) until(ctx context.Context, look func() (Status, error)) (Status, error) {
	for {
		s, err := look()
		switch {
		case err != nil || s.finished():
			return s, err
		case s.Held != "":
			return s, errors.New(s.Held)
		}
		w.Tell(s.Pending)
		if !pause.For(ctx, poll) {
			return s, ctx.Err()
		}
	}
}

func (w *Waiter) reading(done bool) (s Status) {
	if done {
		return s
	}
	s.pend("the source at %s is being read", w.Records.Node)
	s.noteHold(w.Stream.To.Hold(), w.Patience)
	return s
}

// look reads this node's records before the stream, since a healing that they tell of adds to it.
func (w *Waiter) look(ctx context.Context, f *follower) (Status, error) {
	s, err := w.Records.Status()
	if err != nil {
		return s, err
	}
	if !s.finished() {
		s.noteHold(w.Stream.To.Hold(), w.Patience)
		pause.For(ctx, askEvery)
		return s, nil
	}
	theirs, err := f.look(ctx)
	s.add(theirs)
	return s, err
}
