package sdk

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// Env is an instance's place in a running node.
type Env struct {
	Node, Pipeline, Block string
	// DataDir is a folder of the instance's own in the node's state. It is empty
	// for wire stages, and may not exist yet.
	DataDir string
	// Once is set under `xflow run --once`: Read is called a single time, and
	// should wait for what is nearly ready.
	Once bool
	// Batch bounds what a source emits.
	Batch Limits
	// Origins names the nodes that feed a sink.
	Origins []string
	Log     *slog.Logger

	instance uint64
	host     wire.HostClient
	aside    []*wire.Aside
}

// Limits says when a batch is full.
type Limits struct {
	Bytes, Rows int
	// Wait is how long a source may linger to fill a batch.
	Wait time.Duration
}

// SetAside hands xflow input that a sink can never apply, so that the rest of
// the batch can go on. It is kept once Write returns nil; call it again if the
// batch comes again.
func (e *Env) SetAside(b *Batch, why error) error {
	var data bytes.Buffer
	if _, err := b.WriteTo(&data); err != nil {
		return err
	}
	e.aside = append(e.aside, &wire.Aside{Batch: data.Bytes(), Reason: strings.ToValidUTF8(why.Error(), "?")})
	return nil
}

// An Entry is one key of a source's state.
type Entry struct {
	Key   string
	Value []byte
}

// State yields the source's stored entries whose keys start with prefix, in
// byte order. It reflects every checkpoint of earlier Read calls; those of the
// current call may lag.
func (e *Env) State(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		req := &wire.StateRequest{Instance: e.instance, Prefix: []byte(prefix)}
		for {
			page, err := e.host.State(ctx, req)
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
