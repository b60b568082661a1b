package receive

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/format"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Target is a pipeline's plugins at a receiving node, which its streams share.
type Target struct {
	opts   Options
	sinks  []*sink
	mender *aside.Mender

	mu       sync.Mutex
	decoders map[packet.Stage]*service.Instance
}

// A sink is a load block that runs here.
type sink struct {
	block *config.Block
	// format is nil unless the sink gets records as files.
	format *format.Load
	// mu keeps one stream's error from closing the instance under another.
	mu       sync.Mutex
	instance *service.Instance
}

// NewTarget makes the loads that a pipeline has at the node. It starts no plugin.
func NewTarget(opts Options) *Target {
	node, p := opts.Link.Name(), opts.Blocks.Pipeline
	t := &Target{
		opts: opts, decoders: map[packet.Stage]*service.Instance{},
		mender: aside.NewMender(opts.Store, p.ID, aside.Hint{OneTable: p.OneTable}, !opts.Idle),
	}
	for _, b := range p.Loads {
		if !slices.Contains(b.At, node) {
			continue
		}
		s := &sink{block: b, instance: opts.Blocks.Sink(b)}
		if extension, ok := opts.Blocks.Plan.Formats[b]; ok {
			s.format = &format.Load{
				Store: opts.Store, Formatter: opts.Blocks.Shared(p.FormatAt(node)), Extension: extension, Write: s.write,
				Dir: filepath.Join(opts.Store.Dir(), "format", p.ID, b.Name), Name: p.ID + "/" + b.Name, BatchBytes: p.Batch.Bytes,
			}
		}
		t.sinks = append(t.sinks, s)
	}
	return t
}

// Mender returns what schedules the retries of the pipeline's rows that wait for others.
func (t *Target) Mender() *aside.Mender { return t.mender }

// Loads returns the instance of each load block. It is in use: to scan, take another.
func (t *Target) Loads() map[*config.Block]*service.Instance {
	loads := map[*config.Block]*service.Instance{}
	for _, s := range t.sinks {
		loads[s.block] = s.instance
	}
	return loads
}

// Warm opens the plugins that the first packet will need. A fault shows then.
func (t *Target) Warm(ctx context.Context) {
	var wg sync.WaitGroup
	for _, stage := range t.opts.Blocks.Pipeline.Stages() {
		wg.Go(func() { _ = t.decoderOf(stage).Open(ctx) })
	}
	for _, s := range t.sinks {
		wg.Go(func() { _ = s.instance.Open(ctx) })
	}
	wg.Wait()
}

func (t *Target) sinksNamed(name string) []*sink {
	return slices.DeleteFunc(slices.Clone(t.sinks), func(s *sink) bool { return s.block.Name != name })
}

func (t *Target) decoderOf(stage packet.Stage) *service.Instance {
	stage.Code = ""
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.decoders[stage] == nil {
		t.decoders[stage] = t.opts.Blocks.Decoder(stage)
	}
	return t.decoders[stage]
}

// resume returns an [sdk.ErrLost] if a sink lacks the batch of a mark. One that gets records
// as files has marks of its own, and is not asked.
func (t *Target) resume(ctx context.Context, last sdk.Mark) (errs error) {
	for _, s := range t.sinks {
		if s.format != nil {
			continue
		}
		s.mu.Lock()
		err := s.instance.Resume(ctx, last)
		s.mu.Unlock()
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("load %q: %w", s.block.Name, err))
		}
	}
	return errs
}

func (s *sink) screen(ctx context.Context, origin string, batch service.Data, q sdk.Screening) ([]sdk.TableHold, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instance.Screen(ctx, origin, batch, q)
}

// write gives the sink a batch. If it refuses the whole, that is set aside, and
// it is given what is left, so that it misses no mark.
func (s *sink) write(ctx context.Context, m sdk.Mark, origin string, batch service.Data) ([]*wire.Aside, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list, err := s.instance.Write(ctx, m, origin, batch)
	if !errors.Is(err, sdk.ErrBad) {
		return list, err
	}
	list, rest, err := aside.All(batch.Bytes, err)
	if err != nil {
		return nil, err
	}
	_, err = s.instance.Write(ctx, m, origin, service.Data{Bytes: rest})
	if errors.Is(err, sdk.ErrBad) {
		return list, nil
	}
	return list, err
}
