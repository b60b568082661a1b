package amqp

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	// lockGrace is how long the broker is given to free the lock of a process that has
	// just ended, and at a start to answer at all.
	lockGrace = 3 * time.Second
	// headStart is how long a refused process waits after reconnecting. It exceeds the
	// longest pause between tries, so that the one that was running gets its lock back.
	headStart = 8 * time.Second
)

// A lockState is what a process knows of its node's lock.
type lockState int

const (
	// lockUnused: the process only relays, so any number may run.
	lockUnused lockState = iota
	// lockUnknown: the broker has not been asked on this connection.
	lockUnknown
	// lockOurs: no other process is known to have it.
	lockOurs
	// lockTaken: another connection has it, and has had for less than lockGrace.
	lockTaken
	// lockTheirs: another process has it.
	lockTheirs
)

// A lock keeps a second process from acting as the same node. It is an exclusive
// queue, which the broker gives to one connection and deletes when that ends.
type lock struct {
	link *link
	log  *slog.Logger
	// queue is the lock. marker is a second exclusive queue that only this process makes,
	// and by which it knows a dead connection of its own that the broker has yet to drop.
	queue, marker string

	mu      sync.Mutex
	state   lockState
	started time.Time
	// changed is closed and replaced with each new state.
	changed chan struct{}
}

func newLock(l *link, node string, log *slog.Logger) *lock {
	queue := "xflow." + node + ".lock"
	return &lock{link: l, log: log, queue: queue, marker: queue + "." + rand.Text(), changed: make(chan struct{})}
}

// start asks for the lock on each of the link's connections, until the link is closed.
func (k *lock) start() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.state != lockUnused {
		return
	}
	k.state = lockUnknown
	k.started = time.Now()
	go func() {
		for {
			conn, err := k.link.get(context.Background())
			if err != nil {
				return
			}
			k.keep(conn)
		}
	}()
}

// keep returns when conn has ended.
func (k *lock) keep(conn *amqp.Connection) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		<-closed
		cancel()
	}()
	if k.current() == lockTheirs {
		pause.For(ctx, headStart)
	}
	backoff := retry.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	for since := time.Now(); ctx.Err() == nil && !k.try(conn, time.Since(since)); {
		pause.For(ctx, backoff.Next())
	}
	<-ctx.Done()
	if k.current() != lockTheirs {
		k.set(lockUnknown)
	}
	// The link needs a moment to give up the connection.
	time.Sleep(10 * time.Millisecond)
}

// try asks for the lock once, and reports whether there is no need to ask again.
func (k *lock) try(conn *amqp.Connection, waited time.Duration) (done bool) {
	err := declareExclusive(conn, k.queue)
	switch {
	case conn.IsClosed():
		return true
	case !brokerSaid(err, amqp.ResourceLocked):
		// An account that may not make the queue goes on without the lock.
		if err == nil {
			err = declareExclusive(conn, k.marker)
		}
		if err != nil {
			k.log.Debug("going on without the node's lock", "cause", err)
		}
		k.set(lockOurs)
		return true
	case brokerSaid(inspect(conn, k.marker), amqp.ResourceLocked):
		k.set(lockOurs)
	case k.current() == lockOurs:
		// The dead connection has gone. Either its lock is about to, or another process
		// was quicker; a new connection ends the subscriptions, and finds out which.
		_ = conn.Close()
	case waited < lockGrace && k.current() != lockTheirs:
		k.set(lockTaken)
	default:
		k.set(lockTheirs)
	}
	return false
}

func (k *lock) current() lockState {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state
}

func (k *lock) set(state lockState) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case state == k.state:
		return
	case state == lockTheirs:
		k.log.Warn("waiting for this node's lock", "cause", transport.ErrLocked)
	case k.state == lockTheirs:
		k.log.Info("the other process has gone, and this one goes on")
	}
	k.state = state
	close(k.changed)
	k.changed = make(chan struct{})
}

// await returns once the process may use the broker.
func (k *lock) await(ctx context.Context) error {
	for {
		k.mu.Lock()
		state, changed := k.state, k.changed
		k.mu.Unlock()
		if state == lockUnused || state == lockOurs {
			return nil
		}
		select {
		case <-changed:
		case <-k.link.done:
			return amqp.ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Lock implements [transport.Locker].
func (t *Transport) Lock() { t.lock.start() }

// Locked implements [transport.Locker].
func (t *Transport) Locked() error {
	k := t.lock
	k.mu.Lock()
	defer k.mu.Unlock()
	starting := k.state == lockUnknown && time.Since(k.started) < lockGrace && k.link.state().Err == nil
	switch {
	case k.state == lockTheirs:
		return transport.ErrLocked
	case k.state == lockTaken || starting:
		return transport.ErrLockPending
	}
	return nil
}
