package sdk

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// Env is an instance's place in a running node.
type Env struct {
	Node, Pipeline, Block string
	// DataDir is a folder of the block's own in the node's state. It is empty for wire
	// stages, and may not exist yet. A block may have several instances at once. A
	// transform may keep a cache there, but nothing that changes its results.
	DataDir string
	// Once is set under `xflow run --once`: Read is not polled, and should wait for
	// what is nearly ready. Only a two-way pipeline calls it again, after its loads have written.
	Once bool
	// Batch bounds what a source or a parser emits.
	Batch Limits
	// Origins names the nodes that feed a sink.
	Origins []string
	// Versioned tells a source or a sink that records need a [Version], because
	// [RoleNeedsVersions] holds for a load of its pipeline.
	Versioned bool
	// Alters tells a source that [RoleAlters] holds for a load of its pipeline.
	Alters bool
	// Timed asks a source to say when each change was made, for [Row.Time]. It is set if
	// [RoleNeedsTimes] holds for a load of the pipeline, or a row expression reads meta.time.
	Timed bool
	Log   *slog.Logger

	// State yields a source's stored entries whose keys start with prefix, in byte
	// order. It reflects every checkpoint of earlier Read calls; those of the
	// current call may lag.
	State func(ctx context.Context, prefix string) iter.Seq2[Entry, error]
	// SetAside copies input that can never succeed, so that the rest can go on.
	// xflow keeps it once the call in progress succeeds, or with the next batch that
	// is emitted. Call it again if the same input comes again. It is not safe for
	// concurrent use.
	SetAside func(Aside) error

	// Doubt reports something that has happened and that nothing here will mend,
	// such as rows that may have been deleted unseen. It stands until `xflow verify`
	// finds the table equal, or an operator dismisses it. It is durable once the call
	// returns, so call it before you forget the cause. To repeat one does no harm.
	// With [Doubt.Heal], xflow mends the table by itself.
	Doubt func(ctx context.Context, d Doubt) error
	// Review reports the doubts that end with their cause, such as tables that have
	// no key. The list takes the place of the block's last one on the same topic,
	// even from before a restart, so give an empty list too. Each call is a round trip to xflow.
	Review func(ctx context.Context, topic string, list []Doubt) error
}

// Limits says when a batch is full.
type Limits struct {
	Bytes, Rows int
	// Wait is how long a source may linger to fill a batch.
	Wait time.Duration
}

// Full reports whether it is time to emit rows.
func (l Limits) Full(rows *Rows) bool { return rows.Len() >= l.Rows || rows.Size() >= l.Bytes }

// An Entry is one key of a source's state.
type Entry struct {
	Key   string
	Value []byte
}

func readState(ctx context.Context, host wire.HostClient, instance uint64, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		req := &wire.StateRequest{Instance: instance, Prefix: []byte(prefix)}
		for {
			page, err := host.State(ctx, req)
			if err != nil {
				yield(Entry{}, fmt.Errorf("read state: %w", err))
				return
			}
			for _, entry := range page.Entries {
				if !yield(Entry{Key: string(entry.Key), Value: entry.Value}, nil) {
					return
				}
				req.After = entry.Key
			}
			if !page.More {
				return
			}
		}
	}
}
