package e2e

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/internal/rig"
)

// channel runs f on a connection of its own to the world's broker.
func (w *world) channel(f func(*amqp.Channel)) {
	w.Helper()
	conn, err := amqp.Dial(w.broker)
	w.check(err)
	defer conn.Close()
	ch, err := conn.Channel()
	w.check(err)
	f(ch)
}

func (w *world) queue(name string) (q amqp.Queue) {
	w.channel(func(ch *amqp.Channel) { q, _ = ch.QueueDeclarePassive(name, true, false, false, false, nil) })
	return q
}

// drain takes every message of a queue.
func (w *world) drain(name string) (messages [][]byte) {
	w.channel(func(ch *amqp.Channel) {
		for {
			d, ok, err := ch.Get(name, true)
			if w.check(err); !ok {
				return
			}
			messages = append(messages, d.Body)
		}
	})
	return messages
}

func (w *world) publish(queue string, messages ...[]byte) {
	w.channel(func(ch *amqp.Channel) {
		w.check(ch.Confirm(false))
		for _, m := range messages {
			confirm, err := ch.PublishWithDeferredConfirmWithContext(context.Background(), "", queue, true, false, amqp.Publishing{Body: m})
			if w.check(err); !confirm.Wait() {
				w.Fatal("not confirmed")
			}
		}
	})
}

// toLedger sends in/ from the station to a ledger at a node, in a packet a file.
func toLedger(at, settings string) string {
	return threeNodes + fmt.Sprintf(`
pipeline "p" {
  batch { bytes = "1KiB" }
  extract "folder" {
    at     = "station"
    path   = "in"
    settle = "50ms"
  }
  load "ledger" {
    at   = %q
    path = "ledger"
    %s
  }
}`, at, settings)
}

// fill writes files from..to, and returns the ledger once all up to them are applied.
func (w *world) fill(from, to int) (ledger string) {
	for i := 1; i <= to; i++ {
		if i >= from {
			w.write(fmt.Sprintf("in/%04d", i), noise(byte(i), 1024))
		}
		ledger += fmt.Sprintf("station %d %04d\n", i, i)
	}
	return ledger
}

// The first experiment of Liang and Lian.
func TestCutLinkOnlyDelaysATask(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, toLedger("bureau", ""))
	link, url := w.proxy()
	w.node("centre")
	w.node("bureau")
	station := w.node("station", "--broker", url)
	w.awaitFile("ledger", w.fill(1, 10))

	link.Cut()
	want := w.fill(11, 30)
	w.awaitOutput(station, "waiting for the broker")
	w.await("the task waits in the outbox", func() bool { return w.count("station", `SELECT last FROM out_streams`) == 30 })
	if n := w.applied("bureau"); n != 10 {
		t.Fatalf("%d packets crossed a cut link", n-10)
	}
	link.Mend()
	w.awaitFile("ledger", want)
	w.await("the outbox is empty", func() bool { return len(w.outbox("station")) == 0 })
}

// The second experiment of Liang and Lian. The centre is first stopped outright,
// through several probes, and then works slowly.
func TestSlowCentreCausesNoResend(t *testing.T) {
	t.Parallel()
	const packets = 40
	w := onRabbit(t, toLedger("centre", `delay = "100ms"`))
	const queue = "xflow.centre.in.normal"
	centre := w.node("centre")
	w.await("the centre consumes", func() bool { return w.queue(queue).Consumers == 1 })
	centre.Signal(syscall.SIGSTOP)
	want := w.fill(1, packets)
	station := w.node("station", "--once", "--wait")
	w.await("probes queue up behind the packets", func() bool { return w.queue(queue).Messages >= packets+3-8 })
	centre.Signal(syscall.SIGCONT)
	w.exits(station, 0)
	if got := w.read("ledger"); got != want {
		t.Errorf("the ledger is:\n%s", got)
	}
	if n := w.logged("station", "published"); n != packets || w.logged("station", "resent") > 0 {
		t.Errorf("%d publishes of %d packets", n, packets)
	}
}

func TestLinkCutBetweenPublishAndConfirm(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, toLedger("centre", ""))
	link, url := w.proxy()
	w.node("centre")
	w.node("station", "--broker", url)
	w.awaitFile("ledger", w.fill(1, 1))
	link.Deaf.Store(true)
	w.awaitFile("ledger", w.fill(2, 2))
	link.Cut()
	link.Mend()
	w.awaitFile("ledger", w.fill(3, 3))
}

func TestQueueOrBindingRemovedMidRun(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, toLedger("bureau", ""))
	for _, node := range []string{"centre", "bureau", "station"} {
		w.node(node)
	}
	w.awaitFile("ledger", w.fill(1, 3))
	w.channel(func(ch *amqp.Channel) {
		w.check(ch.QueueUnbind("xflow.centre.relay.normal", "relay.normal", "xflow.centre", nil))
	})
	w.awaitFile("ledger", w.fill(4, 6))
	w.channel(func(ch *amqp.Channel) {
		_, err := ch.QueueDelete("xflow.bureau.in.normal", false, false, false)
		w.check(err)
		w.check(ch.ExchangeDelete("xflow.station", false, false))
	})
	w.awaitFile("ledger", w.fill(7, 9))
	w.await("the outbox is empty", func() bool { return len(w.outbox("station")) == 0 })
}

func TestLostAndShuffledPacketsAreAppliedInOrder(t *testing.T) {
	t.Parallel()
	const queue = "xflow.centre.in.normal"
	w := onRabbit(t, toLedger("centre", ""))
	want := w.fill(1, 12)
	w.once(0, "--node", "station")
	// A probe, which has no body, may be anywhere among them.
	messages := slices.DeleteFunc(w.drain(queue), func(m []byte) bool { return len(m) < 3<<10 })
	slices.Reverse(messages)
	w.publish(queue, slices.Concat(messages[:4], messages[5:], messages[8:])...)
	w.contains(w.once(1, "--node", "centre", "--patience", "1s"), "packet 8 has not come")
	w.contains(w.once(0, "--node", "station"), "resending", "from_packet=8")
	w.once(0, "--node", "centre")
	if got := w.read("ledger"); got != want {
		t.Errorf("the ledger is:\n%s", got)
	}
}

func TestHeldStreamStopsNoOtherAndClears(t *testing.T) {
	t.Parallel()
	other := strings.NewReplacer(threeNodes, "", `"p"`, `"other"`, `"in"`, `"in2"`).Replace(relayed("", ""))
	w := onRabbit(t, toLedger("bureau", `gate = "gate"`)+other)
	w.write("gate", "")
	w.write("in2/.keep", "")
	want := w.fill(1, 50)
	w.node("centre")
	w.node("bureau")
	station := w.node("station")
	w.awaitOutput(station, "the gate is shut")
	w.write("in2/free", "free")
	w.awaitFile("out/free", "free")
	w.await("nothing is held in the broker", func() bool { return w.queue("xflow.bureau.in.normal").Messages == 0 })
	w.check(os.Remove(w.path("gate")))
	w.awaitFile("ledger", want)
}

func TestFanOutPublishesOnce(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	w := onRabbit(t, `
node "centre" { trusts = ["far"] }
node "far" { trusts = ["centre"] }
node "station" { hub = "centre" }
node "near" { hub = "centre" }
node "beyond" { hub = "far" }
pipeline "p" {
  extract "folder" {
    at   = "station"
    path = "in"
  }
  encrypt "aes-gcm" {}
  load "folder" {
    at   = ["centre", "far", "near", "beyond"]
    path = "out/${node.name}"
  }
}`)
	link, url := w.proxy()
	w.write("in/a", noise(1, size))
	w.start("--node", "centre,far,near,beyond")
	w.once(0, "--node", "station", "--wait", "--broker", url)
	for _, node := range []string{"centre", "far", "near", "beyond"} {
		w.same("in", "out/"+node)
	}
	if sent := link.Sent.Load(); sent < size || sent > size*3/2 {
		t.Errorf("the station sent %d bytes for a file of %d", sent, size)
	}
}

func TestUrgentPipelineGoesFirst(t *testing.T) {
	t.Parallel()
	urgent := strings.NewReplacer(threeNodes, "", `"p"`, `"urgent"`, `"in"`, `"in2"`).Replace(relayed(smallBatches+"priority = 9", ""))
	w := onRabbit(t, limited(relayed(smallBatches+"priority = 1", ""), `bandwidth = "1MB"`)+urgent)
	w.write("in/bulk", noise(1, 2<<20))
	w.write("in2/urgent", noise(2, 2<<20))
	w.once(0, "--node", "station")
	overtaking := w.count("station", `SELECT count(*) FROM log WHERE action = 'published' AND task = 'p/folder' AND id <
		(SELECT max(id) FROM log WHERE action = 'published' AND task = 'urgent/folder')`)
	if overtaking > 16 {
		t.Errorf("%d of 32 bulk packets went before the last urgent one", overtaking)
	}
	if high, low := w.queue("xflow.centre.relay.high").Messages, w.queue("xflow.centre.relay.low").Messages; high < 32 || low < 32 {
		t.Errorf("the high lane has %d messages and the low lane %d", high, low)
	}
}

func TestBrokerThatIsAwayOrRefuses(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", ""))
	w.write("in/a", "a")
	link, url := w.proxy()
	link.Cut()
	w.contains(w.once(4, "--broker", url, "--timeout", "2s"), "cannot connect to the broker")
	wrong := strings.Replace(w.broker, rig.RabbitPassword, rig.RabbitPassword+"x", 1)
	w.contains(w.once(1, "--broker", wrong, "--patience", "1s"), "password")
	w.once(0)
	w.same("in", "out")
}

func TestQueueThatDoesNotAnswerIsReported(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", ""))
	w.once(0)
	tell := func(what string) {
		_, err := rabbit.Control("eval", fmt.Sprintf("sys:%s('%s_xflow.bureau.in.normal').", what, path.Base(w.broker)))
		w.check(err)
	}
	tell("suspend")
	w.write("in/a", "a")
	w.awaitOutput(w.start(), "the queue does not answer")
	tell("resume")
	w.awaitFile("out/a", "a")
}

func TestQueueThatDoesNotAnswerStopsNoLowerPriority(t *testing.T) {
	t.Parallel()
	urgent := strings.NewReplacer(threeNodes, "", `"p"`, `"urgent"`, `"in"`, `"in2"`).Replace(relayed(smallBatches+"priority = 9", ""))
	w := onRabbit(t, relayed("priority = 1", "")+urgent)
	w.write("in2/first", "first")
	w.start()
	w.awaitFile("out/first", "first")
	tell := func(what string) {
		_, err := rabbit.Control("eval", fmt.Sprintf("sys:%s('%s_xflow.centre.relay.high').", what, path.Base(w.broker)))
		w.check(err)
	}
	tell("suspend")
	defer tell("resume")
	w.write("in2/urgent", noise(1, 1<<20))
	w.await("the urgent file is in the outbox", func() bool { return len(w.outbox("station")) >= 16 })
	w.write("in/bulk", "bulk")
	w.awaitFile("out/bulk", "bulk")
}

// It is not parallel, as the alarm stops every publisher.
func TestDiskAlarm(t *testing.T) {
	w := onRabbit(t, relayed("", ""))
	limit := func(size string) {
		_, err := rabbit.Control("set_disk_free_limit", size)
		w.check(err)
	}
	limit("100000GB")
	defer limit("50MB")
	w.write("in/a", noise(1, 30<<20))
	p := w.start()
	w.awaitOutput(p, "the broker has an alarm")
	w.await("status says so", func() bool {
		status, err := rig.Start(w.dir, nil, xflow, "status")
		w.check(err)
		status.Wait()
		return slowly(strings.Contains(status.Output(), "the broker has an alarm"))
	})
	p.Signal(os.Interrupt)
	w.exits(p, 0)
	p = w.start("--once")
	w.awaitOutput(p, "the broker has an alarm")
	limit("50MB")
	w.exits(p, 0)
	w.same("in", "out")
}
