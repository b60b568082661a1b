package golden

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// headers gathers the data packets that nodes publish. It goes by event, so
// resends and fragments, which depend on timing and size, leave no trace.
type headers struct {
	mu     sync.Mutex
	events map[string]*event
	err    error
}

type event struct {
	head       packet.Head
	recipients map[string]bool
	// next holds, by publishing node, the nodes that it gave the packet to.
	next map[string]map[string]bool
}

// A tap is one node's transport, watched.
type tap struct {
	transport.Transport
	node    string
	headers *headers
}

func (h *headers) tap(node string, t transport.Transport) transport.Transport {
	return &tap{t, node, h}
}

func (t *tap) Publish(ctx context.Context, q transport.Queue, body []byte) transport.Confirm {
	t.headers.note(t.node, q.Node, body)
	return t.Transport.Publish(ctx, q, body)
}

func (h *headers) note(from, to string, message []byte) {
	p, err := packet.Parse(message)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		h.err = fmt.Errorf("a packet from %s: %w", from, err)
		return
	}
	if p.Kind != packet.Data {
		return
	}
	if h.events == nil {
		h.events = map[string]*event{}
	}
	e := h.events[p.Event]
	if e == nil {
		e = &event{head: p.Head, recipients: map[string]bool{}, next: map[string]map[string]bool{}}
		h.events[p.Event] = e
	}
	// A packet may go to its recipients together or one by one.
	if e.head.To != p.To {
		e.head.To = "*"
	}
	for _, r := range p.Recipients {
		e.recipients[r.Node] = true
	}
	if e.next[from] == nil {
		e.next[from] = map[string]bool{}
	}
	e.next[from][to] = true
}

// text describes what a node has sent or relayed, with each distinct header once.
func (h *headers) text(node string) []byte {
	counts := map[string]int{}
	for _, e := range h.events {
		if e.next[node] != nil {
			counts[e.text(node)]++
		}
	}
	var blocks []string
	for _, block := range slices.Sorted(maps.Keys(counts)) {
		blocks = append(blocks, block+field("packets", counts[block]))
	}
	return []byte(strings.Join(blocks, "\n"))
}

func (e *event) text(node string) string {
	list := func(set map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(set)), ", ") }
	h, verb := e.head, "sent to"
	if h.Signer != node {
		verb = "relayed to"
	}
	text := field("task", h.Task) + field("origin", h.Origin) + field("signer", h.Signer) + field("recipients", list(e.recipients)) +
		field("domains", h.From+" -> "+h.To) + field("priority", h.Priority)
	for _, s := range h.Before {
		if s.Code != s.Plugin {
			s.Code += " (" + s.Plugin + ")"
		}
		text += field(string(s.Kind), s.Code)
	}
	return text + field(verb, list(e.next[node]))
}

func field(name string, value any) string { return fmt.Sprintf("%-11s %v\n", name, value) }
