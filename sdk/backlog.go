package sdk

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Backlog is what waits at a source, and has yet to reach xflow's outbox. A field
// that does not apply is 0.
type Backlog struct {
	// Changes counts those that are committed and not yet acknowledged. It may be an
	// estimate, but is 0 if there are none.
	Changes int64
	// UnreadBytes is the log that the database has written and the source has not read.
	UnreadBytes int64
	// KeptBytes is the log that the server keeps for this source, and LimitBytes the most that it may.
	KeptBytes, LimitBytes int64
}

// A Backlogger is a [Source] that can tell `xflow status` and the metrics what waits at it.
type Backlogger interface {
	// Backlog changes nothing, and costs little however much waits. It may be called at any
	// time: beside any other call but Close, while Read is blocked on a full outbox, and on
	// an instance that never reads. A source that has not been set up yet has no backlog.
	Backlog(ctx context.Context) (Backlog, error)
}

func (s *server) Backlog(ctx context.Context, req *wire.InstanceRequest) (*wire.BacklogReply, error) {
	in, source, err := lookup[Backlogger](s, req.Instance)
	if err != nil {
		return nil, err
	}
	in.beside.RLock()
	defer in.beside.RUnlock()
	if in.closed {
		return nil, fmt.Errorf("instance %d is not open", req.Instance)
	}
	b, err := source.Backlog(ctx)
	if err != nil {
		return nil, err
	}
	return &wire.BacklogReply{Changes: b.Changes, UnreadBytes: b.UnreadBytes, KeptBytes: b.KeptBytes, LimitBytes: b.LimitBytes}, nil
}
