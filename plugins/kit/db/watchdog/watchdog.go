// Package watchdog ends database connections that hang.
//
// A deadline cannot tell a hung connection from a statement that takes an hour, and
// a proxy may answer TCP keep-alives for a connection that it no longer forwards.
// So when a connection has waited in silence, a second one asks the server what the
// session is doing. If it is not working, the connection fails with the reason, and
// the session is ended so that its locks are freed.
package watchdog

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// Interval is how long a silence lasts before the server is asked about it, and
// between questions. Tests shorten it before they call [New].
var Interval = 10 * time.Second

const (
	// askTimeout bounds a question, with the connection that it needs.
	askTimeout = 10 * time.Second
	// leastStrikes is how many answers in a row must be bad, since a reply may be
	// on its way during one. mostStrikes is what a session gets that nobody can see.
	leastStrikes, mostStrikes = 2, 60
	// forgetAfter is how many intervals without a hang bring back the least patience.
	forgetAfter = 360
	// mostAbandoned bounds the sessions that wait to be ended.
	mostAbandoned = 64
)

// State is what a server says of a session.
type State int

// The states.
const (
	// Unknown: the server is there, but would not say.
	Unknown State = iota
	// Working: it runs a statement, or waits for a lock.
	Working
	// Waiting: it waits for the client.
	Waiting
	// Gone: there is no such session.
	Gone
	// Unreachable: a new connection gets no answer either.
	Unreachable
)

// A Server is asked about sessions, over a new connection each time. A session is
// named by text that no other session ever has.
type Server interface {
	State(ctx context.Context, session string) State
	// End ends the session, and succeeds if it has gone already.
	End(ctx context.Context, session string) error
}

// A Watchdog watches the connections to one database.
type Watchdog struct {
	server   Server
	interval time.Duration

	mu sync.Mutex
	// abandoned holds the sessions that may outlive their connections.
	abandoned []string
	// patience is the strikes that a hang takes if it could be something else. It
	// doubles with each such hang, so that a slow link gets its statement through.
	patience int
	lastHang time.Time
}

// New returns a watchdog, which asks server nothing until a connection is silent.
func New(server Server) *Watchdog {
	return &Watchdog{server: server, interval: Interval}
}

// EndAbandoned ends the sessions of connections that were lost, whose locks a new
// session would wait for. Those that it cannot end are tried again at the next call.
func (w *Watchdog) EndAbandoned(ctx context.Context) {
	w.mu.Lock()
	sessions := w.abandoned
	w.abandoned = nil
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, session := range sessions {
		if w.server.End(ctx, session) != nil {
			w.abandon(session)
		}
	}
}

func (w *Watchdog) abandon(session string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandoned = append(w.abandoned[max(0, len(w.abandoned)-mostAbandoned):], session)
}

// watch runs until c is closed, or is found to hang.
func (w *Watchdog) watch(c *Conn) {
	strikes, seen := 0, c.events.Load()
	silent := func() bool { return c.blocked.Load() > 0 && c.events.Load() == seen }
	for {
		select {
		case <-c.closed:
			return
		case <-time.After(w.interval):
		}
		state := Working
		if silent() {
			// It may wait for the locks of one that could not be ended before.
			w.EndAbandoned(context.Background())
			state = w.ask(c.session)
		}
		if state == Working || !silent() {
			strikes, seen = 0, c.events.Load()
			continue
		}
		strikes++
		// A large statement may still be in the network's buffers, and a session that
		// seems to have gone may be on another server behind the same address.
		uncertain := state == Gone || c.unanswered.Load()+c.earlier.Load() > chunkSize
		if w.isHang(state, strikes, uncertain) {
			c.fail(hangError(c.RemoteAddr(), state))
			w.EndAbandoned(context.Background())
			return
		}
	}
}

func (w *Watchdog) ask(session string) State {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	return w.server.State(ctx, session)
}

// isHang reports whether that many bad answers in a row are enough.
func (w *Watchdog) isHang(state State, strikes int, uncertain bool) bool {
	if state == Unknown {
		return strikes >= mostStrikes
	}
	if !uncertain {
		return strikes >= leastStrikes
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastHang) > forgetAfter*w.interval {
		w.patience = leastStrikes
	}
	if strikes < w.patience {
		return false
	}
	w.patience = min(2*w.patience, mostStrikes)
	w.lastHang = time.Now()
	return true
}

// ErrHung is in the error of a connection that hung.
var ErrHung = errors.New("has stopped answering")

func hangError(address net.Addr, state State) error {
	why := map[State]string{
		Unknown:     "the server will not say whether it is still working",
		Waiting:     "the server is not working on it",
		Gone:        "the server no longer has its session",
		Unreachable: "a new connection gets no answer either",
	}[state]
	return fmt.Errorf("the connection to %s %w, and %s; check any proxy, pooler or firewall on the way", address, ErrHung, why)
}
