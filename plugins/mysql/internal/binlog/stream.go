package binlog

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A stream is a [logfeed.Stream]. It hands out the batches of events that its follower makes.
type stream struct {
	session session
	// batches is closed when the follower has ended, with err.
	batches <-chan []logfeed.Event
	err     error
	stop    context.CancelFunc

	batch []logfeed.Event
	// reached is the last offset that was handed out, begun that of the last transaction, and settled one before which all are visible.
	reached, begun, settled uint64
}

// Stream implements [logfeed.Log].
func (l *Log) Stream(ctx context.Context, from logfeed.Position, list []*tables.Table) (logfeed.Stream, error) {
	at, err := decodePosition(from)
	if err != nil {
		return nil, err
	}
	v, err := l.session.variables(ctx)
	if err != nil {
		return nil, err
	}
	var status logfeed.Status
	if at.point, status, err = l.session.locate(ctx, v, at); err != nil {
		return nil, err
	}
	if status.Lost != "" {
		return nil, lostError(status)
	}
	at.Host, at.Unlogged = v.host(), v.unlogged()
	known := newScope(l.server, v, list)
	if known.family, err = readFamily(ctx, l.session, v, known.names()); err != nil {
		return nil, err
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stop)()
	batches := make(chan []logfeed.Event)
	f, err := newFollower(life, known, at, &outlet{batches: batches})
	if err != nil {
		stop()
		return nil, err
	}
	s := &stream{session: l.session, batches: batches, stop: stop, reached: from.Offset}
	go func() {
		s.err = f.run(life)
		close(batches)
	}()
	return s, nil
}

func (s *stream) Next(ctx context.Context) (*logfeed.Event, error) {
	if len(s.batch) == 0 {
		s.batch = nil
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case s.batch = <-s.batches:
		}
	}
	if s.batch == nil {
		return nil, s.err
	}
	e := &s.batch[0]
	s.batch = s.batch[1:]
	s.reached = max(s.reached, e.Position.Offset)
	if e.Kind == logfeed.Begin {
		s.begun = e.Position.Offset
	}
	return e, nil
}

// Target need not make the server write, since the log ends with an event that the follower reports.
func (s *stream) Target(ctx context.Context) (uint64, error) {
	h, err := s.session.head(ctx)
	if err == nil && h.order() < s.reached {
		return 0, lostError(reset)
	}
	return h.order(), err
}

func (s *stream) Visible(ctx context.Context) error {
	if s.begun <= s.settled {
		return nil
	}
	p, err := s.session.settle(ctx)
	if err == nil {
		s.settled = p.order()
	}
	return err
}

// Confirm has nothing to do, since the server keeps no log for its readers.
func (s *stream) Confirm(logfeed.Position) {}

func (s *stream) Close() error {
	s.stop()
	for open := true; open; {
		_, open = <-s.batches
	}
	return nil
}

// A batch ends at so many events, or bytes of values.
const batchEvents, batchBytes = 512, 256 << 10

// An outlet gathers events into batches. Nothing in a batch is written again once it has been sent.
type outlet struct {
	batches chan<- []logfeed.Event
	events  []logfeed.Event
	size    int
	// values is room for more rows.
	values []sdk.Value
	// text has the bytes of those values that do not borrow their event's.
	text []byte
}

// row returns so many absent values.
func (o *outlet) row(width int) []sdk.Value {
	const rowsAtOnce, textAtOnce = 32, 16 << 10
	if len(o.values) < width {
		o.values = make([]sdk.Value, rowsAtOnce*width)
	}
	if cap(o.text)-len(o.text) < textAtOnce/16 || cap(o.text) > 2*textAtOnce {
		o.text = make([]byte, 0, textAtOnce)
	}
	row := o.values[:width:width]
	o.values = o.values[width:]
	return row
}

func (o *outlet) add(ctx context.Context, e logfeed.Event) error {
	if last := len(o.events) - 1; last >= 0 && e.Kind == logfeed.Progress && o.events[last].Kind == logfeed.Progress {
		o.events = o.events[:last]
	}
	o.events = append(o.events, e)
	// A Progress that was replaced still counts, so that a long run of them is heard of.
	o.size += snapshot.SizeOf(e.Values) + snapshot.SizeOf(e.Old) + len(e.Position.Detail)
	if len(o.events) < batchEvents && o.size < batchBytes {
		return nil
	}
	return o.flush(ctx)
}

func (o *outlet) flush(ctx context.Context) error {
	if len(o.events) == 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case o.batches <- o.events:
	}
	// Spare values would keep the batch's rows, and so their events, in memory.
	*o = outlet{batches: o.batches, events: make([]logfeed.Event, 0, len(o.events)), text: o.text}
	return nil
}
