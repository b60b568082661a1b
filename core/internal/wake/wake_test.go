package wake

import (
	"context"
	"testing"
)

func TestSignalKeepsOneRaise(t *testing.T) {
	s := NewSignal()
	s.Raise()
	s.Raise()
	if !s.Wait(t.Context(), 0) {
		t.Fatal("a raised signal did not wake its waiter")
	}
	if len(s) != 0 {
		t.Fatal("two raises would wake it twice")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.Raise()
	if s.Wait(ctx, 0) {
		t.Fatal("a raise hid the end of the context")
	}
}

func TestRequestDuringAPassStaysOpen(t *testing.T) {
	var r Requests
	first := r.Ask()
	pass := r.Latest()
	second := r.Ask()
	r.Done(pass)
	if !r.IsDone(first) || r.IsDone(second) || r.Idle() {
		t.Fatal("the pass closed the wrong requests")
	}
	r.Done(r.Latest())
	if !r.Idle() {
		t.Fatal("a second pass left a request open")
	}
}
