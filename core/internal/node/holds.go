package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// A place is what a hold stops: a task's source, or its stream with a peer.
type place struct {
	task, peer string
	// inbound tells the two streams of a two-way task apart.
	inbound bool
}

// A Hold is a fault of the surroundings that has stopped a stream. It clears
// by itself once the fault is mended.
type Hold struct {
	Node, Task string
	// Peer is the stream's other end, or empty if the source is held.
	Peer   string
	Reason string
	Since  time.Time
}

func (h Hold) String() string {
	if h.Peer == "" || h.Peer == h.Node {
		return fmt.Sprintf("%s at %s is held: %s", h.Task, h.Node, h.Reason)
	}
	return fmt.Sprintf("%s between %s and %s is held: %s", h.Task, h.Node, h.Peer, h.Reason)
}

// A holder is one activity that may be held. Only one goroutine at a time uses it.
type holder struct {
	node *Node
	at   place
	// held is set while it is registered.
	held bool
}

type holds struct {
	mu     sync.Mutex
	active map[*holder]Hold
}

func (n *Node) holder(at place) *holder { return &holder{node: n, at: at} }

// set holds the activity for a reason, or with "" releases it.
func (h *holder) set(reason string) {
	if reason == "" && !h.held {
		return
	}
	n := h.node
	// Work that is given up has not been mended, so its hold stands until the part has stopped.
	if reason == "" && n.stopping(h.at.task) {
		return
	}
	reason = oneLine(reason)
	n.holds.mu.Lock()
	defer n.holds.mu.Unlock()
	if n.holds.active == nil {
		n.holds.active = map[*holder]Hold{}
	}
	hold := Hold{Node: n.name, Task: h.at.task, Peer: h.at.peer, Reason: reason, Since: time.Now()}
	if old, ok := n.holds.active[h]; ok {
		hold.Since = old.Since
	}
	// Batches in flight together meet the same fault; it is logged once.
	alone, said := true, false
	for other, theirs := range n.holds.active {
		alone = alone && (other == h || other.at != h.at)
		said = said || (other.at == h.at && theirs.Reason == reason)
	}
	log := n.log.With("task", h.at.task)
	if h.at.peer != "" {
		log = log.With("peer", h.at.peer)
	}
	h.held = reason != ""
	if !h.held {
		delete(n.holds.active, h)
		// A draining node also leaves a wait that has not ended.
		if alone && !n.draining.Load() {
			log.Info("no longer held")
			n.store.Log(store.Event{Action: store.Released, Task: h.at.task, Peer: h.at.peer})
		}
		return
	}
	n.holds.active[h] = hold
	if !said {
		log.Warn("held", "reason", reason)
		n.store.Log(store.Event{Action: store.Held, Task: h.at.task, Peer: h.at.peer, Detail: reason})
	}
}

// stopping reports whether the pipeline of a task has been told to stop here.
func (n *Node) stopping(task string) bool {
	id, _, _ := strings.Cut(task, "/")
	return slices.ContainsFunc(n.view().parts, func(p *part) bool { return p.pipeline.ID == id && p.life.Err() != nil })
}

// oneLine joins the lines of an error. A driver that tries an address in two ways
// gives the same cause twice, and that is said once.
func oneLine(reason string) (joined string) {
	for line := range strings.Lines(reason) {
		if line = strings.TrimSpace(line); !strings.HasSuffix(joined, line) {
			joined = strings.TrimPrefix(joined+"; "+line, "; ")
		}
	}
	return cmp.Or(joined, reason)
}

// persist calls try until it succeeds, and is held meanwhile. It reports false
// if ctx ended first.
func (h *holder) persist(ctx context.Context, try func() error) bool {
	for backoff := retry.Standard(); ; {
		err := try()
		if err == nil {
			h.set("")
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		if h.set(err.Error()); !retry.Sleep(ctx, backoff.Next()) {
			return false
		}
	}
}

// oldest returns the longest-standing hold at a place.
func (h *holds) oldest(at place) (hold Hold, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for holder, other := range h.active {
		if holder.at == at && (!ok || other.Since.Before(hold.Since)) {
			hold, ok = other, true
		}
	}
	return hold, ok
}

// forget drops the holds of a task that has stopped.
func (h *holds) forget(task string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.active, func(holder *holder, _ Hold) bool { return holder.at.task == task })
}
