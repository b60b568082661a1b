// Package pausing is the switch behind `xflow pause` and `xflow resume`. A pipeline has one at each node.
// Its reader and its loaders pass it before each piece of work, and are held while it is set.
package pausing

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
)

// ErrPaused is the reason of the holds that a pause causes. It also reaches the stream's other end, as text.
var ErrPaused = errors.New("it is paused; xflow resume goes on")

// IsReason reports whether a hold's reason is a pause, here or at another node.
func IsReason(reason string) bool { return strings.HasSuffix(reason, ErrPaused.Error()) }

// A Switch says whether a pipeline is paused. The zero value is not, and a nil one never is.
// It is safe for concurrent use.
type Switch struct {
	mu sync.Mutex
	// resumed is nil unless it is paused.
	resumed chan struct{}
	// working counts the work that has entered, and not yet left.
	working int
}

// Set pauses or resumes.
func (s *Switch) Set(paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case paused && s.resumed == nil:
		s.resumed = make(chan struct{})
	case !paused && s.resumed != nil:
		close(s.resumed)
		s.resumed = nil
	}
}

// Paused reports whether it is set.
func (s *Switch) Paused() bool { return s.pause() != nil }

// pause returns what is closed when the present pause ends, or nil.
func (s *Switch) pause() <-chan struct{} {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resumed
}

// Enter begins a piece of work, unless it is paused. leave ends that.
func (s *Switch) Enter() (leave func(), ok bool) {
	if s == nil {
		return func() {}, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed != nil {
		return nil, false
	}
	s.working++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.working--
	}, true
}

// Do does a piece of work, or returns [ErrPaused] if it is paused.
func (s *Switch) Do(work func() error) error {
	leave, ok := s.Enter()
	if !ok {
		return ErrPaused
	}
	defer leave()
	return work()
}

// AwaitResume returns once it is not paused. It reports false if ctx ended first.
func (s *Switch) AwaitResume(ctx context.Context) bool {
	if resumed := s.pause(); resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// AwaitQuiet returns once all the work that has entered has left. It reports false if ctx ended first.
func (s *Switch) AwaitQuiet(ctx context.Context) bool {
	const poll = 10 * time.Millisecond
	for !s.quiet() {
		if !pause.For(ctx, poll) {
			return false
		}
	}
	return true
}

func (s *Switch) quiet() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.working == 0
}
