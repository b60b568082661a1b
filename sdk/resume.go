package sdk

import (
	"context"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Resumer is a [Sink] that keeps each stream's position with its data, and so can
// tell that its target has been restored from a backup.
type Resumer interface {
	// Resume is called when a node starts, before the stream's first Write, with the
	// mark of the last batch that the node knows to be applied. It changes no data,
	// and returns an error marked [Lost] if the target lacks that batch.
	Resume(ctx context.Context, last Mark) error
}

func (s *server) Resume(ctx context.Context, req *wire.ResumeRequest) (*wire.Empty, error) {
	in, resumer, err := lookup[Resumer](s, req.Instance)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	return &wire.Empty{}, resumer.Resume(ctx, Mark{Stream: req.Stream, Epoch: req.Epoch, Seq: req.Seq})
}
