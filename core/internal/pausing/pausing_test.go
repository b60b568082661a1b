package pausing

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPauseAdmitsNoWorkAndWaitsForWhatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shortly := func() context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			t.Cleanup(cancel)
			return ctx
		}
		var s Switch
		leave, _ := s.Enter()
		s.Set(true)
		if _, ok := s.Enter(); ok || s.AwaitQuiet(shortly()) || s.AwaitResume(shortly()) {
			t.Fatal("it admits work, is quiet, or has resumed")
		}
		leave()
		if !s.AwaitQuiet(shortly()) {
			t.Fatal("it is not quiet")
		}

		resumed := make(chan bool)
		go func() { resumed <- s.AwaitResume(shortly()) }()
		synctest.Wait()
		// A second pause must not strand those that wait out the first.
		s.Set(true)
		s.Set(false)
		if _, ok := s.Enter(); !ok || !<-resumed {
			t.Fatal("it has not resumed")
		}
	})
}

// A receipt carries the text, so it never changes.
func TestAnotherNodesPauseIsKnownByItsReason(t *testing.T) {
	if !IsReason("at bureau: it is paused; xflow resume goes on") || IsReason("the disk is full") {
		t.Error("a pause is not told from a fault")
	}
}
