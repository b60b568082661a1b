package amqp

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/transport"
)

func TestSecondProcessWaitsForTheLock(t *testing.T) {
	t.Parallel()
	broker := rabbit.URL()
	first, second := connect(t, broker), connect(t, broker)
	first.Lock()
	publish(t, first, 1)

	second.Lock()
	r := read(t, second)
	await(t, "the second is refused", func() bool { return errors.Is(second.Locked(), transport.ErrLocked) })
	if r.subscriptions.Load() > 0 || !errors.Is(second.Fault().Err, transport.ErrLocked) || first.Locked() != nil {
		t.Errorf("the second has %d subscriptions and the fault %v; the first has %v", r.subscriptions.Load(), second.Fault(), first.Locked())
	}
	first.Close()
	await(t, "the second goes on", func() bool { return r.bytes.Load() == 1 && second.Locked() == nil })
}

func TestOwnDeadConnectionKeepsNoProcessOut(t *testing.T) {
	t.Parallel()
	broker := rabbit.URL()
	tr := connect(t, broker)
	dead, err := amqp.Dial(broker)
	check(t, err)
	defer dead.Close()
	check(t, errors.Join(declareExclusive(dead, tr.lock.queue), declareExclusive(dead, tr.lock.marker)))

	tr.Lock()
	publish(t, tr, 1)

	check(t, dead.Close())
	other, err := amqp.Dial(broker)
	check(t, err)
	defer other.Close()
	await(t, "it has the lock again", func() bool { return brokerSaid(inspect(other, tr.lock.queue), amqp.ResourceLocked) })
}
