// Package link is a node's side of the network. An [Endpoint] addresses, seals, signs and
// publishes packets, and checks those that come. [Brokers] are the transports that it has,
// and a [Gate] shares its uplink. None of them knows the state of any stream.
package link

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// maxReason bounds the reason in a receipt, in bytes.
const maxReason = 2000

// Files are one reading of a node's files. They never change; a reload makes others.
type Files struct {
	Config *config.Config
	Plan   *config.Plan
	Routes *route.Table
	Ring   *identity.Ring
	Self   *identity.Self
}

// An Endpoint speaks for one node. It is safe for concurrent use.
type Endpoint struct {
	Brokers *Brokers
	Gate    *Gate

	name       string
	files      atomic.Pointer[Files]
	neighbours atomic.Pointer[[]string]
}

// NewEndpoint returns the endpoint of the node that files have the plan of.
func NewEndpoint(files *Files, brokers *Brokers) *Endpoint {
	e := &Endpoint{Brokers: brokers, Gate: NewGate(), name: files.Plan.Node.Name}
	e.Adopt(files)
	e.SetNeighbours(nil)
	return e
}

// Name returns the node's name.
func (e *Endpoint) Name() string { return e.name }

// Files returns those that are in force. Keys and limits may change with any reload, so
// they are read from here each time that they are needed.
func (e *Endpoint) Files() *Files { return e.files.Load() }

// Adopt puts other files of the same node in force.
func (e *Endpoint) Adopt(files *Files) {
	e.Gate.Limit(files.Plan.Bandwidth)
	e.files.Store(files)
}

// SetNeighbours names the nodes that run in this process.
func (e *Endpoint) SetNeighbours(nodes []string) { e.neighbours.Store(&nodes) }

// IsNeighbour reports whether a node runs in this process.
func (e *Endpoint) IsNeighbour(node string) bool { return slices.Contains(*e.neighbours.Load(), node) }

// Head starts the header of a packet from this node, with a new event ID and no body.
func (e *Endpoint) Head(kind packet.Kind, task string, priority int, to []packet.Recipient) packet.Head {
	files := e.Files()
	h := packet.Head{
		Kind: kind, Event: packet.NewEvent(), Task: task, Priority: priority,
		Created: time.Now().UTC().Truncate(time.Microsecond), Origin: e.name, Signer: e.name,
		From: files.Plan.Node.Domain, Body: packet.Describe(nil),
	}
	for i, r := range to {
		node := files.Config.Node(r.Node)
		if node != nil && i == 0 {
			h.To = node.Domain
		} else if node == nil || node.Domain != h.To {
			h.To = "*"
		}
	}
	return h
}

// Sign appends the signed layout of p to dst.
func (e *Endpoint) Sign(dst []byte, p *packet.Packet) ([]byte, error) {
	return p.Seal(dst, e.Files().Self.Signing)
}

// Publish sends a signed message of some kind on its first hop along a stream, in the
// direction that its kind takes. It borrows message until it returns.
func (e *Endpoint) Publish(ctx context.Context, s *route.Stream, kind packet.Kind, message []byte) transport.Confirm {
	q, _ := NextQueue(s, kind, e.name)
	return e.Brokers.Via(s).Publish(ctx, q, message)
}

// NextQueue returns the queue to which a node publishes a stream's packets of some kind.
// ok is false if the node is not on the stream's path.
func NextQueue(s *route.Stream, kind packet.Kind, node string) (q transport.Queue, ok bool) {
	if kind.Backward() {
		return s.Back(node)
	}
	return s.Forward(node)
}

// SendReceipt returns once the broker has a stream's receipt.
func (e *Endpoint) SendReceipt(ctx context.Context, s *route.Stream, r delivery.Receipt) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	p := e.address(packet.Receipt, s.Task, s.Pipeline.Priority, s.From, body)
	// Without the sender's key the receipt goes without its reason.
	if keys, err := e.Files().Ring.Keys(s.From); err == nil && r.Reason != "" {
		p.Recipients[0].Secret, err = p.SealSecret([]byte(r.Reason[:min(len(r.Reason), maxReason)]), keys)
		if err != nil {
			return err
		}
	}
	_, err = e.send(ctx, s, p)
	return err
}

// SendSealed returns once the broker has a message that only the stream's other end can
// read. size is that of the packet.
func (e *Endpoint) SendSealed(ctx context.Context, s *route.Stream, kind packet.Kind, content []byte) (size int, err error) {
	to := s.To
	if kind.Backward() {
		to = s.From
	}
	keys, err := e.Files().Ring.Keys(to)
	if err != nil {
		return 0, err
	}
	p := e.address(kind, s.Task, s.Pipeline.Priority, to, nil)
	if p.Recipients[0].Secret, err = p.SealSecret(content, keys); err != nil {
		return 0, err
	}
	return e.send(ctx, s, p)
}

// SendRefusal tells a sender whose files are newer why its stream goes nowhere.
// Its body is the stream's recipient. If it is lost, the next probe brings another.
func (e *Endpoint) SendRefusal(ctx context.Context, why NoStreamError) {
	q, ok := route.Toward(e.Files().Config, e.name, e.name, why.From)
	if !ok {
		return
	}
	p := e.address(packet.Refusal, why.Task, 0, why.From, []byte(why.To))
	if message, err := e.Sign(nil, p); err == nil {
		e.Brokers.Own.Publish(ctx, q, message)
	}
}

func (e *Endpoint) address(kind packet.Kind, task string, priority int, to string, body []byte) *packet.Packet {
	p := &packet.Packet{Recipients: []packet.Recipient{{Node: to}}, Content: body}
	p.Head = e.Head(kind, task, priority, p.Recipients)
	p.Body = packet.Describe(body)
	return p
}

func (e *Endpoint) send(ctx context.Context, s *route.Stream, p *packet.Packet) (size int, err error) {
	message, err := e.Sign(nil, p)
	if err != nil {
		return 0, err
	}
	confirm := e.Publish(ctx, s, p.Kind, message)
	return len(message), confirm(ctx)
}
