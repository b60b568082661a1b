package audit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
)

func TestOperatorCutsBorrowedWorkShortAndItIsDoneAgain(t *testing.T) {
	s := newSession()
	var claimed atomic.Bool
	working, done := make(chan struct{}), make(chan error)
	go func() {
		calls := 0
		done <- s.borrow(t.Context(), func(ctx context.Context) error {
			calls++
			if claimed.Load() {
				return errors.New("it worked beside the operator")
			}
			if calls > 1 {
				return nil
			}
			close(working)
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	<-working
	release, err := s.claim(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	claimed.Store(true)
	withdrawn, withdraw := context.WithCancel(t.Context())
	withdraw()
	if _, err := s.claim(withdrawn); err == nil {
		t.Error("two operators had the session")
	}
	claimed.Store(false)
	release()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
