package node

import (
	"context"
	"errors"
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

// A target is a pipeline's plugins at a receiving node, which its streams share.
type target struct {
	*part
	sinks   []*sink
	mending *aside.Schedule

	mu       sync.Mutex
	decoders map[packet.Stage]*service.Instance
}

type sink struct {
	block *config.Block
	// format is nil unless the sink gets records as files.
	format *format.Load
	// mu keeps one stream's error from closing the instance under another.
	mu sync.Mutex
	*service.Instance
}

func (p *part) newTarget() *target {
	n, pipeline := p.node, p.pipeline
	t := &target{part: p, decoders: map[packet.Stage]*service.Instance{}}
	t.mending = t.newSchedule()
	for _, b := range pipeline.Loads {
		if !slices.Contains(b.At, n.name) {
			continue
		}
		s := &sink{block: b, Instance: p.sink(b)}
		if extension, ok := p.plan.Formats[b]; ok {
			s.format = &format.Load{
				Store: n.store, Formatter: p.shared(pipeline.FormatAt(n.name)), Extension: extension, Write: s.write,
				Dir: filepath.Join(n.store.Dir(), "format", pipeline.ID, b.Name), Name: pipeline.ID + "/" + b.Name, BatchBytes: pipeline.Batch.Bytes,
			}
		}
		t.sinks = append(t.sinks, s)
	}
	return t
}

func (t *target) sinksNamed(name string) []*sink {
	return slices.DeleteFunc(slices.Clone(t.sinks), func(s *sink) bool { return s.block.Name != name })
}

// warm opens the plugins that the first packet will need. A fault shows then.
func (t *target) warm(ctx context.Context) {
	var wg sync.WaitGroup
	for _, stage := range t.pipeline.Stages() {
		wg.Go(func() { _ = t.decoder(stage).Open(ctx) })
	}
	for _, s := range t.sinks {
		wg.Go(func() { _ = s.Open(ctx) })
	}
	wg.Wait()
}

// write gives the sink a batch. If it refuses the whole, that is set aside, and
// it is given what is left, so that it misses no mark.
func (s *sink) write(ctx context.Context, m sdk.Mark, origin string, batch service.Data) ([]*wire.Aside, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list, err := s.Write(ctx, m, origin, batch)
	if !errors.Is(err, sdk.ErrBad) {
		return list, err
	}
	list, rest, err := aside.All(batch.Bytes, err)
	if err != nil {
		return nil, err
	}
	if _, err = s.Write(ctx, m, origin, service.Data{Bytes: rest}); errors.Is(err, sdk.ErrBad) {
		err = nil
	}
	return list, err
}
