// Package embedded hands packets between the nodes of one process. It stores
// nothing: what is in flight at exit is still in its sender's outbox.
package embedded

import (
	"bytes"
	"context"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/transport"
)

// A data queue is short, so that a sender keeps pace with its receiver.
const (
	dataDepth    = 2
	controlDepth = 1024
	prefetch     = 4
)

// An item is a message, or a request to be told when it is reached.
type item struct {
	body    []byte
	reached chan struct{}
}

// Transport is shared by the nodes that use it. The zero value is ready.
type Transport struct {
	mu     sync.Mutex
	queues map[transport.Queue]chan item
}

func (t *Transport) put(ctx context.Context, q transport.Queue, it item) error {
	select {
	case t.queue(q) <- it:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *Transport) queue(q transport.Queue) chan item {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[transport.Queue]chan item{}
	}
	if t.queues[q] == nil {
		depth := dataDepth
		if q.Lane == transport.Control {
			depth = controlDepth
		}
		t.queues[q] = make(chan item, depth)
	}
	return t.queues[q]
}

// Publish waits for room in the queue.
func (t *Transport) Publish(ctx context.Context, q transport.Queue, body []byte) transport.Confirm {
	err := t.put(ctx, q, item{body: bytes.Clone(body)})
	return func(context.Context) error { return err }
}

// Consume implements [transport.Transport].
func (t *Transport) Consume(ctx context.Context, q transport.Queue, c transport.Consumer) {
	if c.Attached != nil {
		c.Attached()
	}
	queue, unacked := t.queue(q), make(chan struct{}, prefetch)
	for {
		select {
		case unacked <- struct{}{}:
		case <-ctx.Done():
			return
		}
		select {
		case it := <-queue:
			if it.reached != nil {
				close(it.reached)
				<-unacked
			} else {
				c.Handle(transport.Message{Body: it.body, Ack: sync.OnceFunc(func() { <-unacked })})
			}
		case <-ctx.Done():
			return
		}
	}
}

// Flush implements [transport.Transport].
func (t *Transport) Flush(ctx context.Context, q transport.Queue) error {
	reached := make(chan struct{})
	if err := t.put(ctx, q, item{reached: reached}); err != nil {
		return err
	}
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Fault is always the zero Fault.
func (*Transport) Fault() transport.Fault { return transport.Fault{} }

// InProcess is always true.
func (*Transport) InProcess() bool { return true }

// Close has nothing to end.
func (*Transport) Close() {}
