// Package transform runs a node's transforms on a batch.
package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A Step is one transform.
type Step struct {
	Stage aside.Stage
	*service.Instance
	// Substitute, if it holds an instance, is used in place of the step's own.
	Substitute *atomic.Pointer[service.Instance]
}

// A Chain is transforms in the order that they run.
type Chain []Step

// From returns the steps that an item has yet to pass: its own and those after
// it. If its own has been removed, the one that took its place comes first.
func (c Chain) From(a *store.Aside) Chain {
	if kind, _ := aside.KindOf(a); kind != sdk.KindTransform {
		return c
	}
	if i := slices.IndexFunc(c, func(s Step) bool { return s.Stage.Name == a.Stage }); i >= 0 {
		return c[i:]
	}
	return c[min(a.Step, len(c)):]
}

// Run returns what becomes of a batch, to be released. The batch stays the caller's.
func (c Chain) Run(ctx context.Context, notes aside.Notes, batch service.Data) (service.Data, error) {
	batch = batch.Share()
	for _, step := range c {
		out, err := step.run(ctx, notes, batch)
		if batch.Release(); err != nil {
			return service.Data{}, fmt.Errorf("%s: %w", step.Stage, err)
		}
		batch = out
	}
	return batch, nil
}

func (s Step) run(ctx context.Context, notes aside.Notes, batch service.Data) (service.Data, error) {
	instance := s.Instance
	if s.Substitute != nil {
		instance = cmp.Or(s.Substitute.Load(), instance)
	}
	out, list, err := instance.Apply(ctx, notes.Origin, batch)
	if errors.Is(err, sdk.ErrBad) {
		list, out.Bytes, err = aside.All(batch.Bytes, err)
	}
	if err == nil {
		err = notes.Add(s.Stage, batch.Bytes, list)
	}
	if err != nil {
		out.Release()
		return service.Data{}, err
	}
	marked, err := aside.MarkSources(batch.Bytes, out.Bytes)
	if err == nil && marked == nil {
		return out, nil
	}
	out.Release()
	return service.Data{Bytes: marked}, err
}
