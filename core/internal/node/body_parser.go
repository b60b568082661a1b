package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
)

// lookahead is how many packets of a stream are decoded at once, so that the
// stages overlap each other and the sink.
const lookahead = 3

var errPlain = errors.New("a packet is not encrypted, as the pipeline here requires; to accept it, remove the encrypt block here until it is applied")

// parseAhead starts the body parser on the first packets of the queue.
func (in *incoming) parseAhead(ctx context.Context) {
	for i, p := range in.state.Queue() {
		if i == lookahead || (i > 0 && p.Size > packet.FragmentSize) || ctx.Err() != nil {
			return
		}
		if a := p.Value; a.parsed == nil {
			a.parsed = make(chan struct{})
			in.parsing.Go(func() {
				defer close(a.parsed)
				a.batch, a.err = in.parse(ctx, a)
			})
		}
	}
}

// parse is the body parser: it undoes the stages that the header lists.
//
// A signed packet that cannot be decoded holds its stream. To set it aside would
// be to sign for data that nobody can read, and let the sender delete it.
func (in *incoming) parse(ctx context.Context, a *arrival) (service.Data, error) {
	a.watch.reset()
	var dataKey []byte
	if a.Before.Encrypted() {
		var err error
		if dataKey, err = a.OpenSecret(a.secret, in.node.view().self); err != nil {
			return service.Data{}, fmt.Errorf("packet %s: %w", a.Event, err)
		}
	} else if in.route.Pipeline.Encrypted() {
		return service.Data{}, errPlain
	}
	return runStages(service.Data{Bytes: a.Content}, slices.Backward(a.Before), func(i int, input service.Data) (service.Data, error) {
		key, aad, err := a.StageKey(i, dataKey)
		if err != nil {
			return service.Data{}, err
		}
		return a.watch.timed(a.Before[i].Kind, a.Before[i].Code)(in.target.decoder(a.Before[i]).Decode(ctx, input, key, aad))
	})
}

func (t *target) decoder(stage packet.Stage) *service.Instance {
	stage.Code = ""
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.decoders[stage] == nil {
		t.decoders[stage] = t.instance(service.Spec{Kind: stage.Kind, Code: stage.Plugin, DecodeOnly: true, Block: stage.Plugin})
	}
	return t.decoders[stage]
}

// discard lets go of a packet that will not be applied.
func (in *incoming) discard(a *arrival) {
	if a.ack(); a.parsed != nil {
		in.parsing.Go(func() {
			<-a.parsed
			a.batch.Release()
		})
	}
}
