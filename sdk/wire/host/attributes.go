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

// A restorer gives a batch the attributes that a plugin has dropped.
type restorer func(*sdk.Batch) (changed bool, err error)

func restorerOfFiles(files carry.Files) restorer {
	return func(b *sdk.Batch) (bool, error) { return files.Restore(b), nil }
}

// inherit gives what Apply made of a batch, and what it set aside, the attributes that it
// dropped. A parser makes its tables anew, so only its files get theirs. It takes over out.
func inherit(kind sdk.Kind, out Data, aside []*wire.Aside, batch []byte) (Data, error) {
	in, err := sdk.ReadBatch(batch)
	if err != nil {
		out.Release()
		return Data{}, err
	}
	restore := restorerOfFiles(carry.FilesOf(in))
	if kind == sdk.KindTransform {
		restore = carry.NewInput(in).Restore
	}
	if err := restoreAsides(aside, restore); err != nil {
		out.Release()
		return Data{}, err
	}
	return rewrite(out, restore)
}

// restoreFiles gives what a parser or a formatter set aside the attributes of its file.
func restoreFiles(aside []*wire.Aside, files carry.Files) error {
	if len(files) == 0 {
		return nil
	}
	return restoreAsides(aside, restorerOfFiles(files))
}

func restoreAsides(aside []*wire.Aside, restore restorer) error {
	for _, a := range aside {
		item, err := rewrite(Data{Bytes: a.Batch}, restore)
		if err != nil {
			return err
		}
		a.Batch = item.Bytes
	}
	return nil
}

// rewrite takes over a plugin's batch, and returns it as change leaves it. What is
// no batch is returned as it is, for its reader to refuse.
func rewrite(batch Data, change restorer) (Data, error) {
	b, damage := sdk.ReadBatch(batch.Bytes)
	if damage != nil {
		return batch, nil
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
