package node

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

const (
	// receiptPause lets one receipt of a busy stream sign for many packets.
	receiptPause = 100 * time.Millisecond
	maxReason    = 2000
)

// sendReceipts tells the sender where the stream stands, whenever that is owed.
func (in *incoming) sendReceipts(ctx context.Context) {
	hold, backoff := in.node.holder(in.at), retry.Standard()
	var sent time.Time
	for pause := time.Duration(0); in.answerable.wait(ctx, pause); {
		in.mu.Lock()
		if pause = time.Until(sent.Add(receiptPause)); !in.answer || (pause > 0 && len(in.state.Queue()) > 0) {
			pause = max(pause, 0)
			in.mu.Unlock()
			continue
		}
		r := in.state.Receipt()
		r.Hello, in.hello, in.answer, in.answering = in.hello, false, false, true
		in.mu.Unlock()

		err := in.sendReceipt(ctx, r)
		sent, pause = time.Now(), 0
		in.mu.Lock()
		if in.answering = false; err != nil {
			in.hello = in.hello || r.Hello
			in.owe()
		}
		in.mu.Unlock()
		if err == nil {
			hold.set("")
			backoff.Reset()
			retry.Sleep(ctx, receiptPause/10)
			continue
		}
		if errors.Is(err, transport.ErrRefused) || errors.Is(err, errTwin) {
			hold.set(err.Error())
		}
		retry.Sleep(ctx, backoff.Next())
	}
}

func (in *incoming) sendReceipt(ctx context.Context, r delivery.Receipt) error {
	n, s := in.node, in.route
	// Each of two copies lacks what the other has signed for, and would ask for fresh copies without end.
	if r.Broken && s.From != s.To && n.hasTwin(ctx, s.Lane()) {
		return errTwin
	}
	counts, err := n.store.DoubtCounts()
	if err != nil {
		return err
	}
	r.Doubts = in.doubtsIn(counts)
	in.mu.Lock()
	in.toldDoubts = r.Doubts
	in.mu.Unlock()
	if in.onward != nil {
		in.onward.beyond(&r)
	}
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	p := &packet.Packet{Recipients: []packet.Recipient{{Node: s.From}}, Content: body}
	p.Head = n.head(packet.Receipt, s.Task, s.Pipeline.Priority, p.Recipients)
	p.Body = packet.Describe(body)
	// Without the sender's key the receipt goes without its reason.
	if keys, err := n.view().ring.Keys(s.From); err == nil && r.Reason != "" {
		if p.Recipients[0].Secret, err = p.SealSecret([]byte(r.Reason[:min(len(r.Reason), maxReason)]), keys); err != nil {
			return err
		}
	}
	message, err := p.Seal(nil, n.view().self.Signing)
	if err != nil {
		return err
	}
	q, _ := s.Back(n.name)
	return n.via(s).Publish(ctx, q, message)(ctx)
}
