package sdktest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/sdk"
)

// Doubts returns those that stand: first what [sdk.Env.Doubt] has been given, and
// then the last list of each topic of [sdk.Env.Review].
func (h *Host) Doubts() []sdk.Doubt {
	d := &h.doubts
	d.mu.Lock()
	defer d.mu.Unlock()
	list := slices.Clone(d.past)
	for _, topic := range slices.Sorted(maps.Keys(d.topics)) {
		list = append(list, d.topics[topic]...)
	}
	return list
}

type doubts struct {
	mu     sync.Mutex
	past   []sdk.Doubt
	topics map[string][]sdk.Doubt
}

func (d *doubts) add(_ context.Context, doubt sdk.Doubt) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Contains(d.past, doubt) {
		d.past = append(d.past, doubt)
	}
	return nil
}

func (d *doubts) review(_ context.Context, topic string, list []sdk.Doubt) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.topics == nil {
		d.topics = map[string][]sdk.Doubt{}
	}
	d.topics[topic] = slices.Clone(list)
	return nil
}
