package watchdog

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// A locker is a [Server] at which every session waits for the locks of one that takes some tries to end.
type locker struct {
	failures atomic.Int32
	// waiting is answered once the locks are free.
	waiting net.Conn
}

func (*locker) State(context.Context, string) State { return Working }

func (l *locker) End(context.Context, string) error {
	if l.failures.Add(-1) >= 0 {
		return errors.New("the link is down again")
	}
	_, err := l.waiting.Write([]byte{1})
	return err
}

func TestSessionThatCouldNotBeEndedIsTriedWhileAnotherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, far := net.Pipe()
		server := &locker{waiting: far}
		server.failures.Store(3)
		dog := New(server)
		dog.abandon("lost")
		dog.EndAbandoned(t.Context())

		c := Wrap(client)
		defer c.Close()
		dog.Watch(c, "next")
		ctx, cancel := context.WithTimeout(t.Context(), 10*Interval)
		defer cancel()
		context.AfterFunc(ctx, func() { _ = c.Close() })
		if _, err := c.Read(make([]byte, 1)); err != nil {
			t.Errorf("the lost session still has its locks: %v", err)
		}
	})
}
