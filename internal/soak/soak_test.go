//go:build linux

package soak

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

var (
	duration = flag.Duration("duration", 0, "how long to deal faults; each kind is dealt at least once")
	seed     = flag.Uint64("seed", 1, "chooses the data and the faults; 0 picks one")
	patience = flag.Duration("patience", 5*time.Minute, "the bound on every wait")
	tmpfs    = flag.Bool("tmpfs", true, "fill a tmpfs if mounting is allowed, and not a file-size rlimit")
)

// A flow is an application on each side of a pipeline.
type flow interface {
	// feed gives the source a little more, unless much is waiting there.
	feed() error
	// settled returns nil if all that was fed has arrived, and otherwise what has not.
	settled() error
	// verdict checks what has arrived, and sums it up.
	verdict() (string, error)
}

// A soak is one run.
type soak struct {
	*testing.T
	*estate
	flows   []flow
	start   time.Time
	history history
}

func TestSoak(t *testing.T) {
	if *seed == 0 {
		*seed = uint64(time.Now().Unix())
	}
	s := &soak{T: t, start: time.Now()}
	s.say("seed %d", *seed)
	s.open()

	// Every plugin has started and every queue exists before the first fault.
	for _, f := range s.flows {
		s.must(f.feed())
	}
	s.settle()
	s.noteQueues()

	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	for _, f := range s.flows {
		working.Go(func() { s.every(ctx, 150*time.Millisecond, f.feed) })
	}
	var use usage
	working.Go(func() { s.every(ctx, 500*time.Millisecond, func() error { return use.sample(s.estate) }) })
	dealt := s.deal()
	stop()
	if working.Wait(); t.Failed() {
		return
	}

	s.settle()
	s.stopNodes()
	s.say("%s", dealt)
	for _, f := range s.flows {
		summary, err := f.verdict()
		s.note(err)
		s.say("%s", summary)
	}
	report, err := use.trends()
	s.say("%s", report)
	s.note(err)
	s.checkLeftovers()
}

// say prints at once, as a long run would otherwise be silent.
func (s *soak) say(format string, args ...any) {
	fmt.Printf("%7s  %s\n", time.Since(s.start).Round(time.Second), fmt.Sprintf(format, args...))
}

// note fails the run, from any goroutine.
func (s *soak) note(err error) {
	if s.Helper(); err != nil {
		s.Errorf("seed %d: %v", *seed, err)
	}
}

func (s *soak) must(err error) {
	if s.Helper(); err != nil {
		s.Fatalf("seed %d: %v", *seed, err)
	}
}

func (s *soak) every(ctx context.Context, pause time.Duration, work func() error) {
	for ctx.Err() == nil && !s.Failed() {
		s.note(work())
		time.Sleep(pause)
	}
}

// await returns the last error of done, if it gives none but errors for too long.
func (s *soak) await(done func() error) (err error) {
	rig.Eventually(*patience, func() bool {
		if err = done(); err != nil {
			time.Sleep(200 * time.Millisecond)
		}
		return err == nil || s.Failed()
	})
	return err
}

// settle waits, with no operator, until all has arrived and is signed for.
func (s *soak) settle() {
	for _, f := range s.flows {
		s.must(s.await(f.settled))
	}
	s.must(s.await(s.outboxesEmpty))
}
