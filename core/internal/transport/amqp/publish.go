package amqp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/transport"
)

// returnsDepth exceeds what is ever in flight; a full channel would stall the connection.
const returnsDepth = 1024

// A publisher serves one queue. It has a channel of its own, because a refusal
// closes the channel that it happens on.
type publisher struct {
	mu      sync.Mutex
	current *channel
}

type channel struct {
	*amqp.Channel
	returns chan amqp.Return
	closed  chan *amqp.Error
	// nacked is set once a publish was turned down. In RabbitMQ 3.10 a channel that is
	// opened while its queue elects a leader goes on looking for the old one.
	nacked atomic.Bool

	mu sync.Mutex
	// spoiled is set once the channel has closed or returned a message.
	spoiled error
}

// Publish implements [transport.Transport].
func (t *Transport) Publish(ctx context.Context, q transport.Queue, body []byte) transport.Confirm {
	return t.publish(ctx, q, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
}

func (t *Transport) publish(ctx context.Context, q transport.Queue, message amqp.Publishing) transport.Confirm {
	if err := t.lock.await(ctx); err != nil {
		return transport.Failed(classify(q, err))
	}
	t.mu.Lock()
	p := t.publishers[q]
	if p == nil {
		p = &publisher{}
		t.publishers[q] = p
	}
	t.mu.Unlock()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil && (p.current.check() != nil || p.current.nacked.Load()) {
		_ = p.current.Close()
		p.current = nil
	}
	if p.current == nil {
		var err error
		if p.current, err = t.openPublishing(ctx, q); err != nil {
			return transport.Failed(classify(q, err))
		}
	}
	ch := p.current
	pending, err := ch.PublishWithDeferredConfirmWithContext(ctx, exchangeOf(q), q.Key(), true, false, message)
	if err != nil {
		return transport.Failed(classify(q, err))
	}
	return func(ctx context.Context) error {
		acked, err := pending.WaitContext(ctx)
		if err != nil {
			return err
		}
		// An unroutable message is returned first and then acked all the same.
		err = ch.check()
		switch {
		case acked && !errors.Is(err, transport.ErrRefused):
			return nil
		case err == nil && ch.IsClosed():
			err = amqp.ErrClosed
		case err == nil:
			ch.nacked.Store(true)
			err = fmt.Errorf("%w: the queue is full or unavailable", transport.ErrRefused)
		}
		return classify(q, err)
	}
}

func (t *Transport) openPublishing(ctx context.Context, q transport.Queue) (*channel, error) {
	ch, err := open(ctx, t.out, q)
	if err != nil {
		return nil, err
	}
	c := &channel{
		Channel: ch, returns: ch.NotifyReturn(make(chan amqp.Return, returnsDepth)), closed: ch.NotifyClose(make(chan *amqp.Error, 1)),
	}
	if err := ch.Confirm(false); err != nil {
		return nil, err
	}
	return c, nil
}

// check returns why the channel is of no more use. A return does not say which
// publish it was, so every publish not yet confirmed counts as returned.
func (c *channel) check() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spoiled != nil {
		return c.spoiled
	}
	select {
	case _, open := <-c.returns:
		if open {
			c.spoiled = fmt.Errorf("%w: the queue or its binding is missing", transport.ErrRefused)
			return c.spoiled
		}
	default:
	}
	select {
	case err := <-c.closed:
		if c.spoiled = amqp.ErrClosed; err != nil {
			c.spoiled = err
		}
	default:
	}
	return c.spoiled
}

func classify(q transport.Queue, err error) error {
	if refused(err) || brokerSaid(err, amqp.NotFound) {
		err = fmt.Errorf("%w: %w", transport.ErrRefused, err)
	}
	return fmt.Errorf("publish to %s: %w", q, err)
}
