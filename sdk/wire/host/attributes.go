package host

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
)

// A stageCall is one call of a protocol or a transform. Its output is to be released.
type stageCall func(input Data) (Data, error)

// keepsAttributes reports whether the service has promised to.
func keepsAttributes(ctx context.Context, in *Instance) (bool, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(o.description.Services, func(s *wire.Service) bool {
		return s.Kind == string(in.spec.Kind) && s.Code == in.spec.Code && s.KeepsAttributes
	}), nil
}

// wrapCarrying encodes a batch with a protocol that may drop attributes.
func wrapCarrying(batch Data, wrap stageCall) (Data, error) {
	if !carry.Any(batch.Bytes) {
		return wrap(batch)
	}
	b, err := sdk.ReadBatch(batch.Bytes)
	if err != nil {
		return Data{}, err
	}
	stowed, ok := carry.StowHints(b)
	if !ok {
		out, err := wrap(batch)
		if err != nil {
			return Data{}, err
		}
		defer out.Release()
		return Data{Bytes: carry.LabelOf(b).Before(out.Bytes)}, nil
	}
	if len(stowed.Rows) == len(b.Rows) {
		return wrap(batch)
	}
	data, err := stowed.Bytes()
	if err != nil {
		return Data{}, err
	}
	return wrap(Data{Bytes: data})
}

// unwrapCarried undoes [wrapCarrying]. It serves every protocol, since the sender's
// build of it may be older than this node's.
func unwrapCarried(body Data, unwrap stageCall) (Data, error) {
	if carry.Labelled(body.Bytes) {
		label, rest, err := carry.CutLabel(body.Bytes)
		if err != nil {
			return Data{}, err
		}
		out, err := unwrap(Data{Bytes: rest})
		if err != nil {
			return Data{}, err
		}
		return rewrite(out, func(b *sdk.Batch) (bool, error) { return true, label.Attach(b) })
	}
	out, err := unwrap(body)
	if err != nil || !carry.MayHaveTwins(out.Bytes) {
		return out, err
	}
	return rewrite(out, func(b *sdk.Batch) (bool, error) {
		carry.RestoreHints(b)
		return true, nil
	})
}

// inherit gives what a transform made of a batch, and what it set aside, the attributes
// that it dropped. It takes over out.
func inherit(out Data, aside []*wire.Aside, batch []byte) (Data, error) {
	in, err := sdk.ReadBatch(batch)
	if err != nil {
		out.Release()
		return Data{}, err
	}
	restore := carry.NewInput(in).Restore
	for _, a := range aside {
		item, err := rewrite(Data{Bytes: a.Batch}, restore)
		if err != nil {
			out.Release()
			return Data{}, err
		}
		a.Batch = item.Bytes
	}
	return rewrite(out, restore)
}

// rewrite takes over a plugin's batch, and returns it as change leaves it. What is
// no batch is returned as it is, for its reader to refuse.
func rewrite(batch Data, change func(*sdk.Batch) (changed bool, err error)) (Data, error) {
	b, damage := sdk.ReadBatch(batch.Bytes)
	if damage != nil {
		return batch, nil //nolint:nilerr // see above
	}
	changed, err := change(b)
	if err == nil && !changed {
		return batch, nil
	}
	defer batch.Release()
	if err != nil {
		return Data{}, err
	}
	data, err := b.Bytes()
	return Data{Bytes: data}, err
}
