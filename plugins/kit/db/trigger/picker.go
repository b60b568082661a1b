package trigger

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// firstWindow is how many entries are listed before it is known how many make a batch.
	firstWindow = 2000
	// shortSpan is how far apart the numbers of a short transaction's entries may be.
	shortSpan = 1000
)

// A picker chooses the entries of each batch, so that transactions stay whole.
type picker struct {
	queue  queue
	limits sdk.Limits
	// window is how many entries to list for a batch.
	window int
	// spans are kept for as long as there is a backlog.
	spans *buffer.Spans
}

// list returns the lowest entries that wait, and whether there may be more.
func (p *picker) list(ctx context.Context) (list []buffer.Outline, more bool, err error) {
	list, err = p.queue.waiting(ctx, "", p.window)
	return list, len(list) >= p.window, err
}

// choose picks a batch from a list. If that was not long enough, the next list is longer.
func (p *picker) choose(ctx context.Context, list []buffer.Outline, more bool) (choice buffer.Choice, enough bool, err error) {
	choice, err = buffer.Choose(list, p.limits, p.endings(ctx, list, more))
	switch {
	case err != nil:
		return choice, false, fmt.Errorf("read %s: %w", p.queue.ref.Name, err)
	case more && !choice.Full:
		p.window *= 4
		return choice, false, nil
	case more:
		p.window = max(firstWindow, choice.Read*3/2+shortSpan)
	}
	return choice, true, nil
}

// endings returns the function that tells where the transactions of a list end. If the buffer
// has more than the list, a short one is seen whole unless it is near the end, and the long
// ones are found by one reading of the buffer, which serves until that backlog has been sent.
func (p *picker) endings(ctx context.Context, list []buffer.Outline, more bool) func(buffer.Outline) (buffer.Ending, error) {
	spanner, ok := p.queue.conn.(buffer.Spanner)
	if !more || !ok {
		p.spans = nil
		return func(buffer.Outline) (buffer.Ending, error) { return buffer.Ends, nil }
	}
	fresh := false
	return func(o buffer.Outline) (buffer.Ending, error) {
		if o.Seq > list[len(list)-1].Seq-shortSpan {
			return buffer.Unknown, nil
		}
		if !fresh && (p.spans == nil || !p.spans.Covers(o)) {
			spans, err := spanner.Spans(ctx, p.queue.ref, shortSpan)
			if err != nil {
				return buffer.Unknown, err
			}
			p.spans = spans
			fresh = true
		}
		if p.spans.Last[o.Txn] > o.Seq {
			return buffer.GoesOn, nil
		}
		return buffer.Ends, nil
	}
}
