package audit

import (
	"context"
	"sync"
)

// A session is the right to compare with one recipient, whose responder serves one comparison at a time.
type session struct {
	// slot is full while someone has the session.
	slot chan struct{}

	mu sync.Mutex
	// claims counts the operators who have it or wait for it, and unclaimed is closed while there are none.
	claims    int
	unclaimed chan struct{}
	// recall ends the work that has borrowed it, if any has.
	recall context.CancelFunc
}

func newSession() *session {
	s := &session{slot: make(chan struct{}, 1), unclaimed: make(chan struct{})}
	close(s.unclaimed)
	return s
}

// acquire fills a slot, unless ctx ends first.
func acquire(ctx context.Context, slot chan<- struct{}) error {
	select {
	case slot <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// claim takes the session for an operator, from any work that has borrowed it.
func (s *session) claim(ctx context.Context) (release func(), err error) {
	s.countClaims(1)
	if err := acquire(ctx, s.slot); err != nil {
		s.countClaims(-1)
		return nil, err
	}
	return func() {
		<-s.slot
		s.countClaims(-1)
	}, nil
}

func (s *session) countClaims(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims == 0 {
		s.unclaimed = make(chan struct{})
	}
	s.claims += change
	if s.claims == 0 {
		close(s.unclaimed)
	} else if s.recall != nil {
		s.recall()
	}
}

// borrow calls work while no operator wants the session. If one comes, work's context ends,
// and it is called again later.
func (s *session) borrow(ctx context.Context, work func(context.Context) error) error {
	for {
		s.mu.Lock()
		unclaimed := s.unclaimed
		s.mu.Unlock()
		select {
		case <-unclaimed:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := acquire(ctx, s.slot); err != nil {
			return err
		}
		recalled, err := s.lend(ctx, work)
		<-s.slot
		if !recalled {
			return err
		}
	}
}

// lend is called with the slot, and reports whether an operator has kept work from its end.
func (s *session) lend(ctx context.Context, work func(context.Context) error) (recalled bool, err error) {
	lent, recall := context.WithCancel(ctx)
	defer recall()
	s.mu.Lock()
	claimed := s.claims > 0
	s.recall = recall
	s.mu.Unlock()
	if claimed {
		return true, nil
	}
	err = work(lent)
	return err != nil && lent.Err() != nil && ctx.Err() == nil, err
}
