package e2e

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/internal/rig"
)

func TestClientsAccountReachesOnlyItsHub(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", ""))
	w.admit(rabbit, w.broker, ownOnly("station", "centre"), ownOnly("bureau", "centre"))
	w.write("in/a", "a")
	// The client may not make its hub's queues, so it waits for the hub.
	station := w.node("station", "--broker", asUser("station", w.broker))
	w.awaitOutput(station, "no exchange 'xflow.centre'")
	w.node("centre")
	w.node("bureau", "--broker", asUser("bureau", w.broker))
	w.awaitFile("out/a", "a")
	w.awaitSigned("station")

	get := func(queue string) func(*amqp.Channel) error {
		return func(ch *amqp.Channel) error {
			_, _, err := ch.Get(queue, false)
			return err
		}
	}
	publish := func(exchange, key string) func(*amqp.Channel) error {
		return func(ch *amqp.Channel) error {
			closed := ch.NotifyClose(make(chan *amqp.Error, 1))
			w.check(ch.Confirm(false))
			confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{})
			if err != nil || confirm.Wait() {
				return err
			}
			return <-closed
		}
	}
	w.broker = asUser("station", w.broker)
	for what, try := range map[string]func(*amqp.Channel) error{
		"read another client's queue":     get("xflow.bureau.in.normal"),
		"read its hub's queue":            get("xflow.centre.relay.normal"),
		"publish to another client":       publish("xflow.bureau", "in.normal"),
		"publish by the default exchange": publish("", "xflow.bureau.in.normal"),
		"copy what its hub is sent": func(ch *amqp.Channel) error {
			return ch.QueueBind("xflow.station.in.control", "relay.normal", "xflow.centre", false, nil)
		},
		"bind another's queue to itself": func(ch *amqp.Channel) error {
			return ch.QueueBind("xflow.bureau.in.normal", "x", "xflow.station", false, nil)
		},
		"bind another's exchange to itself": func(ch *amqp.Channel) error {
			return ch.ExchangeBind("xflow.bureau", "in.normal", "xflow.station", false, nil)
		},
		"delete its hub's exchange": func(ch *amqp.Channel) error { return ch.ExchangeDelete("xflow.centre", false, false) },
		"dead-letter to another client": func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare("xflow.station.spare", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "xflow.bureau"})
			return err
		},
	} {
		w.channel(func(ch *amqp.Channel) {
			err := try(ch)
			if e, ok := errors.AsType[*amqp.Error](err); !ok || e == nil || e.Code != amqp.AccessRefused {
				t.Errorf("to %s gave %v", what, err)
			}
		})
	}
}

func TestTLSWithAPrivateAuthority(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	w.admit(rabbit, w.broker, ownOnly("station", "centre"))
	withPassword := strings.NewReplacer("amqp:", "amqps:", rabbit.Address, rabbit.TLSAddress).Replace(w.broker)
	byCertificate := setting("broker", fmt.Sprintf("amqps://%s/%s", rabbit.TLSAddress, path.Base(w.broker)))
	certificate := func(from *rig.Authority, name string) string {
		cert, key, err := from.Issue(name)
		w.check(err)
		return setting("tls_cert", cert) + "\n" + setting("tls_key", key)
	}
	centre := nodeBlock("centre", setting("broker", withPassword), setting("tls_ca", rabbit.Authority.File), certificate(rabbit.Authority, "centre"))
	configure := func(station ...string) {
		w.write("main.hcl", centre+nodeBlock("station", append(station, `hub = "centre"`)...)+carry("in", "station", []string{"centre"}))
	}
	good := certificate(rabbit.Authority, "station")
	configure(byCertificate, good)
	w.write("in/a", noise(1, 1<<20))
	w.exits(w.site("--once", "--patience", patience.String()), 0)
	w.same("in", "out/centre")

	other, err := rig.NewAuthority(t.TempDir())
	w.check(err)
	for _, c := range []struct {
		status int
		says   string
		with   []string
	}{
		{1, "unknown authority", []string{byCertificate, good, setting("tls_ca", other.File)}},
		{1, "tls_cert", []string{byCertificate, certificate(other, "station")}},
		{1, "tls_cert", []string{setting("broker", withPassword)}},
		{1, "not allowed", []string{byCertificate, certificate(rabbit.Authority, "nobody")}},
		{1, "localhost", []string{strings.Replace(byCertificate, "127.0.0.1", "localhost", 1), good}},
		{1, "missing.pem", []string{byCertificate, good, `tls_ca = "missing.pem"`}},
		{1, "tls_ca", []string{byCertificate, good, `tls_ca = "main.hcl"`}},
		{1, "tls_key", []string{byCertificate, `tls_cert = "main.hcl"`, `tls_key = "main.hcl"`}},
		{2, "needs a broker whose URL starts with amqps://", []string{setting("broker", w.broker), good}},
		{2, "tls_cert and tls_key go together", []string{byCertificate, `tls_cert = "a.pem"`}},
	} {
		configure(c.with...)
		// With a timeout, only a refusal ends the run early.
		p := w.site("--once", "--node", "station", "--patience", "200ms", "--timeout", "20s")
		if status := p.Wait(); status != c.status || !strings.Contains(p.Output(), c.says) {
			t.Errorf("with %q: status %d, want %d and %q:\n%s", c.with, status, c.status, c.says, p.Output())
		}
	}
}
