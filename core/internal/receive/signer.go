package receive

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

// receiptPause lets one receipt of a busy stream sign for many packets.
const receiptPause = 100 * time.Millisecond

// A signer tells the sender where the stream stands, whenever a receipt is owed.
type signer struct {
	env   *env
	inbox *inbox
	// holding says whether records that are signed for have yet to be applied.
	holding *holding
	// toldDoubts is how many of this node's own doubts the last receipt counted.
	toldDoubts atomic.Int64
}

func (s *signer) run(ctx context.Context) {
	hold, backoff := s.env.Holds.Holder(s.env.place()), retry.Standard()
	var lastSent time.Time
	var delay time.Duration
	var flow trickle
	for s.env.wakeSigner.Wait(ctx, delay) {
		delay = max(time.Until(lastSent.Add(receiptPause)), 0)
		r, bytes, owed := s.inbox.beginReceipt(delay > 0)
		if !owed {
			continue
		}
		err := s.send(ctx, r)
		lastSent, delay = time.Now(), 0
		s.inbox.endReceipt(r, err == nil)
		if err == nil {
			hold.Release()
			backoff.Reset()
			pause.For(ctx, s.restAfter(flow.note(lastSent, bytes)))
			continue
		}
		// An outage is the transport's to report.
		if errors.Is(err, transport.ErrRefused) || errors.Is(err, link.ErrTwin) {
			hold.Set(err.Error())
		}
		pause.For(ctx, backoff.Next())
	}
}

// restAfter returns how long to send no receipt. A sender that limits its backlog may be waiting for the next.
func (s *signer) restAfter(trickles bool) time.Duration {
	sender := s.env.Link.Files().Config.Node(s.env.route.From)
	if trickles && sender != nil && !sender.LimitsBacklog() {
		return receiptPause
	}
	return receiptPause / 10
}

func (s *signer) send(ctx context.Context, r delivery.Receipt) error {
	e := s.env
	// Each of two twins lacks what the other has signed for, and would ask for fresh copies without end.
	if r.Broken && e.route.From != e.route.To && e.Link.Brokers.HasTwin(ctx, e.route.Lane()) {
		return link.ErrTwin
	}
	counts, err := e.Store.DoubtCounts()
	if err != nil {
		return err
	}
	r.Doubts = s.doubtsIn(counts)
	s.toldDoubts.Store(int64(r.Doubts))
	if e.onward != nil {
		e.onward.Annotate(&r)
	}
	s.holding.annotate(&r)
	return e.Link.SendReceipt(ctx, e.route, r)
}

// doubtsIn totals the doubts of the blocks that take the stream's data here. Those of the
// pipeline's sources are left out, or two nodes would keep each other in doubt.
func (s *signer) doubtsIn(counts map[store.Doubter]int) (total int) {
	p := s.env.route.Pipeline
	for _, b := range slices.Concat(p.Transforms, p.Formats, p.Loads) {
		total += counts[doubt.Doubter(p, b)]
	}
	return total
}
