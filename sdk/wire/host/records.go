package host

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// Applies reports whether the instance has Apply, as a parser may not.
func (in *Instance) Applies(ctx context.Context) (bool, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return false, err
	}
	return o.abilities.Applies, nil
}

// Apply runs a transform on a batch.
func (in *Instance) Apply(ctx context.Context, origin string, batch Data) (output Data, aside []*wire.Aside, err error) {
	keeps, err := keepsAttributes(ctx, in)
	if err != nil {
		return Data{}, nil, err
	}
	output, err = in.exchange(ctx, batch, func(ctx context.Context, o *opened, input *wire.Payload, room *wire.Region) (*wire.Payload, error) {
		reply, err := o.client.Apply(ctx, &wire.ApplyRequest{Instance: o.id, Batch: input, Room: room, Origin: origin})
		aside = reply.GetAside()
		return reply.GetBatch(), err
	})
	if err == nil && !keeps && carry.Any(batch.Bytes) {
		output, err = inherit(in.spec.Kind, output, aside, batch.Bytes)
	}
	return output, aside, err
}

// Parsed is one step through a file. It borrows nothing.
type Parsed struct {
	Rows   []*sdk.Rows
	Cursor []byte
	Aside  []*wire.Aside
}

// Parse reads a file from a cursor on. The file is at path, or else all in part.
func (in *Instance) Parse(ctx context.Context, part sdk.Part, path string, from []byte, emit func(Parsed) error) error {
	o, err := in.ensure(ctx)
	if err != nil {
		return err
	}
	head, err := (&sdk.Batch{Parts: []sdk.Part{part}}).Bytes()
	if err != nil {
		return err
	}
	files := carry.Files{}
	files.Add(&part.File)
	room, abandoned := o.arena.take(), false
	defer func() { room.releaseRoom(abandoned || ctx.Err() != nil) }()
	return o.call(ctx, 0, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := o.client.Parse(ctx)
		if err != nil {
			return err
		}
		// A failed Send shows as the error of the next Recv.
		_ = stream.Send(&wire.ParseRequest{Instance: o.id, Room: room.room(), Batch: head, Path: []byte(path), Cursor: from})
		for {
			reply, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			p := Parsed{Cursor: reply.Cursor, Aside: reply.Aside}
			// The room for what follows a large batch waits until that has been taken.
			large := reply.Batch.GetRegion().GetLength() > heap.Large
			if reply.Batch != nil {
				p.Rows, err = copyRows(reply.Batch, room)
			}
			if large {
				room.releaseRoom(false)
				room = o.arena.take()
			} else if reply.Batch != nil {
				_ = stream.Send(&wire.ParseRequest{Room: room.room()})
			}
			if err == nil {
				err = restoreFiles(p.Aside, files)
			}
			if err == nil {
				err = emit(p)
			}
			if abandoned = err != nil; abandoned {
				// Its class must not pass for the parser's verdict on the file.
				return errors.New(err.Error())
			}
			if large {
				_ = stream.Send(&wire.ParseRequest{Room: room.room()})
			}
		}
	})
}

func copyRows(p *wire.Payload, room *block) ([]*sdk.Rows, error) {
	data, err := dataOf(p, room)
	if err != nil {
		return nil, err
	}
	defer data.Release()
	heap.Trim(len(data.Bytes))
	b, err := sdk.ReadBatch(bytes.Clone(data.Bytes))
	if err != nil {
		return nil, err
	}
	return b.Rows, nil
}
