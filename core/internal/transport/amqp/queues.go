package amqp

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/transport"
)

// Consumers implements [transport.Locker].
func (t *Transport) Consumers(ctx context.Context, q transport.Queue) (int, error) {
	conn, err := t.in.get(ctx)
	if err != nil {
		return 0, err
	}
	found, err := onChannel(conn, func(ch *amqp.Channel) (amqp.Queue, error) {
		return ch.QueueDeclarePassive(q.String(), true, false, false, false, nil)
	})
	return found.Consumers, err
}

func declareExclusive(conn *amqp.Connection, name string) error {
	_, err := onChannel(conn, func(ch *amqp.Channel) (amqp.Queue, error) {
		// The type is named since a virtual host's default may be one that cannot be exclusive.
		return ch.QueueDeclare(name, false, false, true, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic})
	})
	return err
}

// inspect fails if a queue is missing, or is another connection's exclusive one.
func inspect(conn *amqp.Connection, name string) error {
	_, err := onChannel(conn, func(ch *amqp.Channel) (amqp.Queue, error) {
		return ch.QueueDeclarePassive(name, false, false, true, false, nil)
	})
	return err
}

// onChannel asks about a queue on a channel of its own, which a refusal closes.
// It gives up after answerPatience.
func onChannel(conn *amqp.Connection, ask func(*amqp.Channel) (amqp.Queue, error)) (amqp.Queue, error) {
	type answer struct {
		queue amqp.Queue
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		ch, err := conn.Channel()
		if err != nil {
			answered <- answer{err: err}
			return
		}
		defer ch.Close()
		q, err := ask(ch)
		answered <- answer{q, err}
	}()
	select {
	case a := <-answered:
		return a.queue, a.err
	case <-time.After(answerPatience):
		return amqp.Queue{}, errors.New("the broker does not answer")
	}
}
