package sdk

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A CounterReader is a [Source] whose tables number their own rows, as by a sequence.
// `xflow cutover` asks it, on an instance of its own.
type CounterReader interface {
	// ReadCounters returns the tables that have handed out a number, each as a scan gives it
	// and with the present [Column.LastID]. It fails if any counter cannot be read.
	ReadCounters(ctx context.Context) ([]Table, error)
}

// A CounterMover is a [Sink] whose tables number their own rows. `xflow cutover` asks it,
// on an instance of its own.
type CounterMover interface {
	// PassCounters keeps the table that t's records go to from handing out any number up to each
	// [Column.LastID], or one that its rows have, or else fails. It never moves a counter back, so it may be
	// repeated. It returns t with the LastIDs of its own counters, which are 0 for the columns that have none.
	PassCounters(ctx context.Context, t Table) (Table, error)
}

func (s *server) ReadCounters(ctx context.Context, req *wire.InstanceRequest) (*wire.CountersReply, error) {
	in, reader, err := lookup[CounterReader](s, req.Instance)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	tables, err := reader.ReadCounters(ctx)
	if err != nil {
		return nil, err
	}
	return countersReply(tables...)
}

func (s *server) PassCounters(ctx context.Context, req *wire.CountersRequest) (*wire.CountersReply, error) {
	in, mover, err := lookup[CounterMover](s, req.Instance)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	b, err := ReadBatch(req.Batch)
	if err != nil || len(b.Rows) != 1 {
		return nil, errors.New("the counters to pass must be those of one table")
	}
	moved, err := mover.PassCounters(ctx, b.Rows[0].Table)
	if err != nil {
		return nil, err
	}
	return countersReply(moved)
}

func countersReply(tables ...Table) (*wire.CountersReply, error) {
	b := new(Batch)
	for _, t := range tables {
		b.Rows = append(b.Rows, &Rows{Table: t})
	}
	batch, err := b.Bytes()
	return &wire.CountersReply{Batch: batch}, err
}
