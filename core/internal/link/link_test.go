package link_test

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

func TestReceiptIsSignedAndItsReasonSealed(t *testing.T) {
	w := nodetest.New(t, nodetest.Direct)
	next := w.Listen(transport.Queue{Node: "a", Lane: transport.Control})
	sent := delivery.Receipt{Position: delivery.Position{Epoch: 7, Seq: 3}, Held: true, Reason: "payroll.csv is locked"}
	w.Check(w.Endpoint("b").SendReceipt(t.Context(), w.Route(), sent))

	p, files := next(packet.Receipt), w.Files("a")
	if bytes.Contains(p.Raw(), []byte("payroll")) {
		t.Error("the reason travels in clear")
	}
	if s, err := files.StreamOf(p, "a"); s != w.Route() {
		t.Errorf("it belongs to %v: %v", s, err)
	}
	if got, err := files.OpenReceipt(p, p.Recipients[0]); got != sent {
		t.Errorf("got %+v: %v", got, err)
	}
	changed := bytes.Replace(p.Raw(), []byte(`"seq":3`), []byte(`"seq":4`), 1)
	if _, err := files.Check(changed); err == nil {
		t.Error("a changed receipt passes")
	}
	if _, err := nodetest.New(t, nodetest.Direct).Files("a").Check(p.Raw()); err == nil {
		t.Error("a receipt passes under other keys")
	}
}

func TestOnlyTheFilesStreamsAreAllowed(t *testing.T) {
	w := nodetest.New(t, nodetest.Direct)
	backwards := &packet.Packet{Head: w.Endpoint("b").Head(packet.Data, w.Route().Task, 0, nil)}
	_, err := w.Files("a").StreamOf(backwards, "a")
	if _, ok := errors.AsType[link.NoStreamError](err); !ok {
		t.Errorf("data against the stream: %v", err)
	}
	foreign := &packet.Packet{Head: w.Endpoint("a").Head(packet.Data, w.Route().Task, 0, nil)}
	foreign.Origin = "b"
	if _, err := w.Files("b").StreamOf(foreign, "b"); err == nil {
		t.Error("a sender may pass its data off as another's")
	}
}

func TestGateServesPriorityAndBandwidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := link.NewGate()
		gate.Limit(1000)
		gate.Claim(9, 1)
		var passed atomic.Bool
		go func() { passed.Store(gate.Pass(t.Context(), 1, 500)) }()
		if !gate.Pass(t.Context(), 9, 2000) {
			t.Fatal("the urgent task did not pass")
		}
		gate.Claim(9, -1)
		// The clock is the bubble's own, and moves only by these sleeps.
		time.Sleep(1999 * time.Millisecond)
		synctest.Wait()
		if passed.Load() {
			t.Fatal("the other passed before the urgent task's bytes had gone")
		}
		time.Sleep(time.Millisecond)
		synctest.Wait()
		if !passed.Load() {
			t.Fatal("the other still waits")
		}
	})
}
