// Package monitor records what happens at a node: its holds, what has moved, and how
// long each stage took. Sending and receiving write to it, and decide nothing by it.
// Status, the log and the commands that wait for a stream read it.
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/pause"
)

// A Place is what a hold stops: a task's source, or its stream with a peer.
type Place struct {
	// Peer is empty for the source.
	Task, Peer string
	// Inbound tells the two streams of a two-way task apart.
	Inbound bool
}

// A Hold is a fault of the surroundings that has stopped a stream. It clears
// by itself once the fault is mended. The zero value is no hold.
type Hold struct {
	Node, Task string
	// Peer is the stream's other end, or empty if the source is held.
	Peer   string
	Reason string
	Since  time.Time
}

// Active reports whether there is a hold.
func (h Hold) Active() bool { return h.Reason != "" }

// Outlasts reports whether there is a hold, and it is older than d. A pause will outlast any wait.
func (h Hold) Outlasts(d time.Duration) bool {
	return h.Active() && (time.Since(h.Since) > d || pausing.IsReason(h.Reason))
}

// SameFault reports whether two holds have one reason and stop one task between the same nodes,
// whichever end each was seen at.
func (h Hold) SameFault(other Hold) bool {
	return h.Task == other.Task && h.Reason == other.Reason && h.ends() == other.ends()
}

func (h Hold) ends() [2]string {
	peer := cmp.Or(h.Peer, h.Node)
	return [2]string{min(h.Node, peer), max(h.Node, peer)}
}

func (h Hold) String() string {
	if h.Peer == "" || h.Peer == h.Node {
		return fmt.Sprintf("%s at %s is held: %s", h.Task, h.Node, h.Reason)
	}
	return fmt.Sprintf("%s between %s and %s is held: %s", h.Task, h.Node, h.Peer, h.Reason)
}

// Holds keeps and logs the holds of one pipeline at one node. Its methods are safe for
// concurrent use. All of its exported fields must be set.
type Holds struct {
	Node  string
	Log   *slog.Logger
	Store *store.Store
	// Stopped is closed when the pipeline is told to stop. Work that is given up has not
	// been mended, so no hold ends after that.
	Stopped <-chan struct{}
	// Draining reports whether the node is about to stop. It then leaves waits that have
	// not ended, so the end of a hold is not logged.
	Draining func() bool

	mu     sync.Mutex
	active map[*Holder]Hold
}

// Holder returns a new activity at a place, which is not held.
func (hs *Holds) Holder(at Place) *Holder { return &Holder{holds: hs, at: at} }

// Oldest returns the longest-standing hold at a place.
func (hs *Holds) Oldest(at Place) (oldest Hold) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for holder, hold := range hs.active {
		if holder.at == at && (!oldest.Active() || hold.Since.Before(oldest.Since)) {
			oldest = hold
		}
	}
	return oldest
}

// Clear drops the holds of a pipeline that has stopped.
func (hs *Holds) Clear() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	clear(hs.active)
}

func (hs *Holds) begin(h *Holder, reason string) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	// Batches in flight together meet the same fault; it is logged once.
	logged := false
	for other, theirs := range hs.active {
		logged = logged || (other.at == h.at && theirs.Reason == reason)
	}
	hold := Hold{Node: hs.Node, Task: h.at.Task, Peer: h.at.Peer, Reason: reason, Since: time.Now()}
	if old, ok := hs.active[h]; ok {
		hold.Since = old.Since
	}
	if hs.active == nil {
		hs.active = map[*Holder]Hold{}
	}
	hs.active[h] = hold
	if !logged {
		hs.logAt(h.at).Warn("held", "reason", reason)
		hs.Store.Log(store.Event{Action: store.Held, Task: h.at.Task, Peer: h.at.Peer, Detail: reason})
	}
}

// end reports false if the hold must stand.
func (hs *Holds) end(h *Holder) bool {
	select {
	case <-hs.Stopped:
		return false
	default:
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	delete(hs.active, h)
	for other := range hs.active {
		if other.at == h.at {
			return true
		}
	}
	if !hs.Draining() {
		hs.logAt(h.at).Info("no longer held")
		hs.Store.Log(store.Event{Action: store.Released, Task: h.at.Task, Peer: h.at.Peer})
	}
	return true
}

func (hs *Holds) logAt(at Place) *slog.Logger {
	if at.Peer == "" {
		return hs.Log.With("task", at.Task)
	}
	return hs.Log.With("task", at.Task, "peer", at.Peer)
}

// A Holder is a handle for one activity that may be held. A place is held while any of
// its activities is. Only one goroutine at a time uses a Holder.
type Holder struct {
	holds *Holds
	at    Place
	held  bool
}

// Set holds the activity for a reason. With "" it is [Holder.Release].
func (h *Holder) Set(reason string) {
	if reason == "" {
		h.Release()
		return
	}
	h.held = true
	h.holds.begin(h, oneLine(reason))
}

// Release ends the activity's hold, if it has one.
func (h *Holder) Release() {
	if h.held && h.holds.end(h) {
		h.held = false
	}
}

// Held reports whether the activity is held.
func (h *Holder) Held() bool { return h.held }

// Persist calls try until it succeeds, and is held meanwhile. It reports false
// if ctx ended first.
func (h *Holder) Persist(ctx context.Context, try func() error) bool {
	backoff := retry.Standard()
	for {
		err := try()
		if err == nil {
			h.Release()
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		h.Set(err.Error())
		if !pause.For(ctx, backoff.Next()) {
			return false
		}
	}
}

// oneLine joins the lines of an error. A driver that tries an address in two ways
// gives the same cause twice, and that is said once.
func oneLine(reason string) (joined string) {
	for line := range strings.Lines(reason) {
		line = strings.TrimSpace(line)
		if !strings.HasSuffix(joined, line) {
			joined = strings.TrimPrefix(joined+"; "+line, "; ")
		}
	}
	return cmp.Or(joined, reason)
}
