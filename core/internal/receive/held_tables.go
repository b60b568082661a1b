package receive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/held"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// heldTables is what waits of a stream for one sink.
type heldTables struct {
	sink   *sink
	origin string
	queue  *held.Queue
	// open, unless it is nil, is the entry of a packet whose position is not stored yet. It must
	// stay as it is, since the sink may have had the rest, and will be given just that again.
	open    *held.Entry
	reasons []string
}

func (l *heldTables) describe() string {
	const most = 5
	names := l.queue.Waiting()
	list := fmt.Sprintf("%q", names[:min(len(names), most)])
	list = strings.ReplaceAll(list[1:len(list)-1], `" "`, `", "`)
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return fmt.Sprintf("%s (the rows of %s wait here, and other tables go on)", strings.Join(l.reasons[:min(len(l.reasons), most)], "; "), list)
}

func (l *heldTables) load(ctx context.Context, m sdk.Mark, batch service.Data, write func(service.Data) error) error {
	if e := l.open; e != nil && (e.Epoch != m.Epoch || e.Seq != m.Seq) {
		// Its epoch was given up, and the sender sends that packet again.
		if err := l.queue.Remove(e); err != nil {
			return err
		}
		l.open = nil
	}
	if l.open == nil && l.queue.Last() != nil {
		if _, err := l.keepBack(ctx, m, batch); err != nil {
			return err
		}
	}
	failure := l.writeRest(batch, write)
	if failure == nil || ctx.Err() != nil || errors.Is(failure, sdk.ErrLost) {
		return failure
	}
	more, err := l.keepBack(ctx, m, batch)
	switch {
	case errors.Is(err, held.ErrFull):
		return err
	case err != nil, !more:
		return failure
	}
	return l.writeRest(batch, write)
}

func (l *heldTables) writeRest(batch service.Data, write func(service.Data) error) error {
	if l.open == nil {
		return write(batch)
	}
	b, err := sdk.ReadBatch(batch.Bytes)
	if err != nil {
		return err
	}
	_, rest := held.Split(b, l.open.Tables)
	data, err := rest.Bytes()
	if err != nil {
		return err
	}
	return write(service.Data{Bytes: data})
}

// keepBack stores the runs of a packet that must wait, and reports whether they are more than it had.
func (l *heldTables) keepBack(ctx context.Context, m sdk.Mark, batch service.Data) (more bool, err error) {
	waiting, err := l.screen(ctx, batch, sdk.Screening{Waiting: l.queue.Waiting()})
	if err != nil {
		return false, err
	}
	b, err := sdk.ReadBatch(batch.Bytes)
	if err != nil {
		return false, err
	}
	kept, _ := held.Split(b, waiting)
	if kept.Empty() || (l.open != nil && slices.Equal(held.Tables(kept), l.open.Tables)) {
		return false, nil
	}
	e, err := l.queue.Put(m.Epoch, m.Seq, kept)
	if err != nil {
		return false, fmt.Errorf("keep the rows of a held table: %w", err)
	}
	l.open = e
	return true, nil
}

// screen returns the tables that must wait, with those that do already, and notes why.
func (l *heldTables) screen(ctx context.Context, batch service.Data, q sdk.Screening) ([]string, error) {
	holds, err := l.sink.screen(ctx, l.origin, batch, q)
	waiting := slices.Clone(q.Waiting)
	for _, h := range holds {
		if slices.Contains(waiting, h.Table) {
			continue
		}
		waiting = append(waiting, h.Table)
		if h.Reason != "" && !slices.Contains(l.reasons, h.Reason) {
			l.reasons = append(l.reasons, h.Reason)
		}
	}
	return waiting, err
}

// release goes through the entries once, and applies the tables of each that nothing earlier holds.
func (l *heldTables) release(ctx context.Context, apply func(epoch uint64, b *sdk.Batch) error) error {
	if err := l.queue.Finish(apply); err != nil {
		return err
	}
	var waiting, reasons []string
	unheld := func(e *held.Entry) []string {
		return slices.DeleteFunc(slices.Clone(e.Tables), func(table string) bool { return slices.Contains(waiting, table) })
	}
	for _, e := range l.queue.Entries() {
		if e == l.open || len(unheld(e)) == 0 {
			continue
		}
		b, err := l.queue.Read(e)
		if err != nil {
			return err
		}
		data, err := b.Bytes()
		if err != nil {
			return err
		}
		l.reasons = reasons
		if waiting, err = l.screen(ctx, service.Data{Bytes: data}, sdk.Screening{Waiting: waiting, Late: true}); err != nil {
			return err
		}
		reasons = l.reasons
		if len(unheld(e)) == 0 {
			continue
		}
		if err := l.queue.Begin(e, unheld(e)); err != nil {
			return err
		}
		if err := l.queue.Finish(apply); err != nil {
			return err
		}
		l.reasons = reasons
	}
	return nil
}
