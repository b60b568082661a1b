package receive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/held"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// A holding keeps back the tables that a stream's sinks cannot take, so that the others flow.
// Their packets are signed for, and the stream shows as held until all that was kept has been applied.
// Only the loader's goroutine uses it, but for waits and annotate.
type holding struct {
	env   *env
	sinks []*heldTables
	hold  *monitor.Holder
	// reason is nil if nothing waits, and empty until a sink has said why something does.
	reason atomic.Pointer[string]
	// due is when to try again what waits.
	due     time.Time
	backoff retry.Backoff
}

func newHolding(e *env, target *Target, applied delivery.Position) (*holding, error) {
	h := &holding{env: e, hold: e.Holds.Holder(e.place()), backoff: retry.Standard()}
	stream := fmt.Sprintf("%.8x", sha256.Sum256([]byte(e.route.Name())))
	dir := filepath.Join(e.Store.Dir(), "held", e.route.Pipeline.ID)
	if err := abandonOrphans(e, target, dir, stream); err != nil {
		return nil, err
	}
	for _, s := range target.sinks {
		queue, err := held.Open(filepath.Join(dir, s.block.Name, stream))
		if err != nil {
			return nil, err
		}
		l := &heldTables{sink: s, origin: e.route.Origin, queue: queue}
		last := queue.Last()
		if last != nil {
			h.reason.Store(new(""))
		}
		if last != nil && (last.Epoch > applied.Epoch || (last.Epoch == applied.Epoch && last.Seq > applied.Seq)) {
			l.open = last
		}
		h.sinks = append(h.sinks, l)
	}
	return h, nil
}

func (h *holding) waits() bool { return h.reason.Load() != nil }

// annotate has a receipt say that not all which it signs for is applied.
func (h *holding) annotate(r *delivery.Receipt) {
	if reason := h.reason.Load(); reason != nil {
		r.Passing = true
		r.Reason = cmp.Or(r.Reason, *reason)
	}
}

// load gives write what a sink can take of a packet's batch, and keeps the rest.
func (h *holding) load(ctx context.Context, s *sink, m sdk.Mark, batch service.Data, write func(service.Data) error) error {
	i := slices.IndexFunc(h.sinks, func(l *heldTables) bool { return l.sink == s })
	return h.sinks[i].load(ctx, m, batch, write)
}

// applied follows the commit of a packet, and comes before its receipt.
func (h *holding) applied() {
	for _, l := range h.sinks {
		l.open = nil
	}
	h.publish()
}

// publish shows how things stand, and reports whether that has changed.
func (h *holding) publish() bool {
	var reasons []string
	waits := false
	for _, l := range h.sinks {
		if l.queue.Last() == nil {
			l.reasons = nil
			continue
		}
		waits = true
		if len(l.reasons) > 0 {
			reasons = append(reasons, fmt.Sprintf("load %q: %s", l.sink.block.Name, l.describe()))
		}
	}
	if !waits {
		h.hold.Release()
		h.backoff.Reset()
		return h.reason.Swap(nil) != nil
	}
	reason := strings.Join(reasons, "; ")
	if before := h.reason.Swap(&reason); before != nil && *before == reason {
		return false
	}
	h.hold.Set(reason)
	return true
}

// release has apply write what need no longer wait, if it is time to look. It returns when to look again, or 0.
// It fails only if ctx ends or a pause cuts it short. Any other error becomes the reason to wait.
func (h *holding) release(ctx context.Context, in *inbox, apply func(*sink, sdk.Mark, service.Data) error) (time.Duration, error) {
	if !h.waits() {
		return 0, nil
	}
	if rest := time.Until(h.due); rest > 0 {
		return rest, nil
	}
	for _, l := range h.sinks {
		err := l.release(ctx, func(epoch uint64, b *sdk.Batch) error {
			data, err := b.Bytes()
			if err != nil {
				return err
			}
			err = apply(l.sink, sdk.Mark{Stream: h.env.route.Name() + "/held", Epoch: epoch, Seq: 1, Replay: true}, service.Data{Bytes: data})
			if err == nil {
				// To catch up may take long, and is no fault.
				l.reasons = nil
				h.publish()
			}
			return err
		})
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if errors.Is(err, pausing.ErrPaused) {
			return 0, err
		}
		if err != nil {
			l.reasons = []string{strings.TrimPrefix(err.Error(), fmt.Sprintf("load %q: ", l.sink.block.Name))}
		}
	}
	if h.publish() || !h.waits() {
		in.requestReceipt(false)
	}
	if !h.waits() {
		return 0, nil
	}
	again := h.backoff.Next()
	h.due = time.Now().Add(again)
	return again, nil
}
