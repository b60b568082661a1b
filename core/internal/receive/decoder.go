package receive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// lookahead is how many packets of a stream are decoded at once, so that the
// stages overlap each other and the sink.
const lookahead = 3

var errPlain = errors.New("a packet is not encrypted, as the pipeline here requires; to accept it, remove the encrypt block here until it is applied")

// A decoder is the body parser: it undoes the stages that a packet's header lists.
//
// A signed packet that cannot be decoded holds its stream. To set it aside would
// be to sign for data that nobody can read, and let the sender delete it.
type decoder struct {
	env     *env
	target  *Target
	workers sync.WaitGroup
}

// startAhead starts on the first packets of a queue. The caller has the inbox's lock.
func (d *decoder) startAhead(ctx context.Context, queue []queued) {
	for i, p := range queue {
		if i == lookahead || (i > 0 && p.Size > packet.FragmentSize) || ctx.Err() != nil {
			return
		}
		if a := p.Value; a.decoded == nil {
			a.decoded = make(chan struct{})
			d.workers.Go(func() {
				defer close(a.decoded)
				a.batch, a.err = d.decode(ctx, a)
			})
		}
	}
}

func (d *decoder) decode(ctx context.Context, a *arrival) (batch service.Data, err error) {
	var dataKey []byte
	if a.Before.Encrypted() {
		if dataKey, err = a.OpenSecret(a.secret, d.env.Link.Files().Self); err != nil {
			return service.Data{}, fmt.Errorf("packet %s: %w", a.Event, err)
		}
	} else if d.env.route.Pipeline.Encrypted() {
		return service.Data{}, errPlain
	}
	var watch monitor.Stopwatch
	batch, err = blocks.Wire(&watch, service.Data{Bytes: a.Content}, slices.Backward(a.Before), func(i int, input service.Data) (service.Data, error) {
		key, aad, err := a.StageKey(i, dataKey)
		if err != nil {
			return service.Data{}, err
		}
		return d.target.decoderOf(a.Before[i]).Decode(ctx, input, key, aad)
	})
	a.steps = watch.Steps
	if err == nil {
		// Only a packet that could not be decoded is decoded again.
		size := len(a.Content)
		a.Content = nil
		heap.Trim(size)
	}
	return batch, err
}

// discard releases the batch of a packet that will not be applied.
func (d *decoder) discard(a *arrival) {
	if a.decoded != nil {
		d.workers.Go(func() {
			<-a.decoded
			a.batch.Release()
		})
	}
}
