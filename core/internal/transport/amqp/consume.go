package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

// markType is the AMQP type of the empty message with which a process finds
// the end of its own queue.
const markType = "xflow.mark"

// answerPatience is how long a queue may ignore a subscription before that is reported.
const answerPatience = 10 * time.Second

// errSilent is typical of a quorum queue that has lost its leader, as one does
// when the broker is killed within a second of making it.
var errSilent = errors.New("the queue does not answer; if it stays so once the broker has recovered, delete it: xflow makes it again, and its senders still have its packets")

// Consume implements [transport.Transport].
func (t *Transport) Consume(ctx context.Context, q transport.Queue, c transport.Consumer) {
	backoff := retry.Standard()
	for ctx.Err() == nil {
		sub, err := t.subscribe(ctx, q)
		t.noteConsuming(q, err)
		if err == nil {
			backoff.Reset()
			if c.Attached != nil {
				c.Attached()
			}
			closed := sub.channel.NotifyClose(make(chan *amqp.Error, 1))
			t.deliver(ctx, sub, c.Handle)
			if len(closed) > 0 {
				t.log.Debug("consuming again", "queue", q.String(), "cause", <-closed)
			} else if ctx.Err() == nil {
				t.log.Debug("consuming again", "queue", q.String(), "cause", "the subscription has ended")
			}
		}
		if sub.channel != nil && ctx.Err() == nil {
			// Closing returns what is unacknowledged to the front of the queue.
			_ = sub.channel.Close()
		}
		pause.For(ctx, backoff.Next())
	}
}

type subscription struct {
	link       *link
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery
}

// subscribe may return a channel, for the caller to close, together with an error.
func (t *Transport) subscribe(ctx context.Context, q transport.Queue) (sub subscription, err error) {
	if err := t.lock.await(ctx); err != nil {
		return sub, err
	}
	// Only a new connection can tell why the last one ended.
	if _, err := t.in.get(ctx); err != nil {
		return sub, err
	}
	sub.link = t.linkFor(q)
	conn, err := sub.link.get(ctx)
	if err != nil {
		return sub, err
	}
	// On a single link the broker's answer may share a TLS record with the first message, during which nothing may be asked.
	if !sub.link.single {
		defer t.watchSubscription(conn, q)()
	}
	if sub.channel, err = open(ctx, sub.link, q); err != nil {
		return sub, err
	}
	prefetch := transport.Prefetch
	if sub.link.single {
		prefetch = 1
	}
	if err := sub.channel.Qos(prefetch, 0, false); err != nil {
		return sub, err
	}
	sub.deliveries, err = sub.channel.Consume(q.String(), "", false, false, false, false, nil)
	return sub, err
}

// linkFor returns the link on which to read q. Receipts are too small to need their own.
func (t *Transport) linkFor(q transport.Queue) *link {
	if !t.in.overrun.Load() || q.Lane == transport.Control {
		return t.in
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.singles) == 0 {
		t.log.Info("the link is too slow for the broker, which has dropped it in the middle of a packet; taking one packet at a time from now on")
	}
	l := t.singles[q]
	if l == nil {
		l = (&link{urls: t.in.urls, name: t.in.name + " " + q.Key(), log: t.log, single: true}).start()
		t.singles[q] = l
	}
	if l.overrun.Swap(false) {
		t.log.Warn("the broker has again dropped the link in the middle of a packet; raise its tcp_listen_options.send_timeout, or lower the pipeline's batch bytes", "queue", q.String())
	}
	return l
}

// watchSubscription reports q as silent unless the returned function is called in time.
// On a slow link each reply waits behind other queues' deliveries, so the queue is
// blamed only after more round trips than a subscription takes.
func (t *Transport) watchSubscription(conn *amqp.Connection, q transport.Queue) (answered func()) {
	const channels = 4
	var mu sync.Mutex
	waiting := true
	timer := time.AfterFunc(answerPatience, func() {
		for range channels {
			ch, err := conn.Channel()
			if err != nil || ch.Close() != nil {
				return
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if waiting {
			t.noteConsuming(q, errSilent)
		}
	})
	return func() {
		timer.Stop()
		mu.Lock()
		defer mu.Unlock()
		waiting = false
	}
}

func (t *Transport) noteConsuming(q transport.Queue, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !refused(err) && !brokerSaid(err, amqp.NotFound) && !errors.Is(err, errSilent) {
		delete(t.faults, q)
		return
	}
	if t.faults[q] == nil {
		t.log.Warn("cannot read a queue", "queue", q.String(), "cause", err)
	}
	t.faults[q] = fmt.Errorf("read %s: %w", q, err)
}

func (t *Transport) deliver(ctx context.Context, sub subscription, handle func(transport.Message)) {
	for {
		select {
		case <-ctx.Done():
			return
		case d, open := <-sub.deliveries:
			// A single link may outlast the connection that had the lock.
			if !open || t.lock.current() == lockTheirs {
				return
			}
			sub.link.flow.delivered()
			// An ack fails only on a closed channel, whose messages come again.
			channel, tag := d.Acknowledger, d.DeliveryTag
			ack := sync.OnceFunc(func() { _ = channel.Ack(tag, false) })
			if d.Type != markType {
				handle(transport.Message{Body: d.Body, Ack: ack})
				continue
			}
			ack()
			t.endMark(d.MessageId)
		}
	}
}

func (t *Transport) endMark(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if reached := t.marks[id]; reached != nil {
		close(reached)
		delete(t.marks, id)
	}
}

// Flush sends a marker through q. It sends more as it waits, since the broker
// may lose one, or give it to another process that shares the queue.
func (t *Transport) Flush(ctx context.Context, q transport.Queue) error {
	id, reached := rand.Text(), make(chan struct{})
	t.mu.Lock()
	t.marks[id] = reached
	t.mu.Unlock()
	defer t.endMark(id)
	for backoff := (retry.Backoff{Min: time.Second, Max: 10 * time.Second}); ; {
		_ = t.publish(ctx, q, amqp.Publishing{DeliveryMode: amqp.Persistent, Type: markType, MessageId: id})(ctx)
		select {
		case <-reached:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backoff.Next()):
		}
	}
}
