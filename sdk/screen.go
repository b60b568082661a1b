package sdk

import (
	"context"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Screener is a [Sink] that can take the records of some tables while it cannot take those of others.
type Screener interface {
	// Screen returns the tables of a batch whose records must wait. It changes nothing at the
	// target. It is called after a Write has failed, and for each batch while any records wait.
	//
	// xflow keeps those tables' runs, and writes the rest under the batch's mark. It screens
	// what it has kept again from time to time, oldest first, and writes what may go as a
	// [Mark.Replay] in a stream of its own. A table in [Screening.Waiting] waits whatever the answer.
	Screen(ctx context.Context, b *Batch, q Screening) ([]TableHold, error)
}

// A Screening is what a [Screener] is told beside the batch.
type Screening struct {
	// Waiting names the tables that have earlier records waiting.
	Waiting []string
	// Late is set if the batch has waited, so that later ones may have been screened before it.
	Late bool
}

// A TableHold says that a table's records must wait.
type TableHold struct {
	// Table is the name that the records have.
	Table string
	// Reason says what is wrong, and how to mend it. It is empty if the table only depends on one that waits.
	Reason string
}

func (s *server) Screen(ctx context.Context, req *wire.ScreenRequest) (*wire.ScreenReply, error) {
	in, screener, err := lookup[Screener](s, req.Instance)
	if err != nil {
		return nil, err
	}
	b, err := s.batchOf(req.Batch, req.Origin)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	q := Screening{Late: req.Late}
	for _, name := range req.Waiting {
		q.Waiting = append(q.Waiting, string(name))
	}
	holds, err := screener.Screen(ctx, b, q)
	reply := new(wire.ScreenReply)
	for _, h := range holds {
		reply.Holds = append(reply.Holds, &wire.TableHold{Table: []byte(h.Table), Reason: []byte(h.Reason)})
	}
	return reply, err
}
