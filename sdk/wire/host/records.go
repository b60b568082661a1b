package host

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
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
	defer func() { room.release(abandoned || ctx.Err() != nil) }()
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
			if reply.Batch != nil {
				p.Rows, err = copyRows(reply.Batch, room)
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
		}
	})
}

func copyRows(p *wire.Payload, room *block) ([]*sdk.Rows, error) {
	data, err := dataOf(p, room)
	if err != nil {
		return nil, err
	}
	defer data.Release()
	b, err := sdk.ReadBatch(bytes.Clone(data.Bytes))
	if err != nil {
		return nil, err
	}
	return b.Rows, nil
}

// Format writes one file of a table's records to w.
func (in *Instance) Format(ctx context.Context, w io.Writer, table sdk.Table, runs iter.Seq2[*sdk.Rows, error]) (aside []*wire.Aside, err error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return nil, err
	}
	files := carry.Files{}
	err = o.call(ctx, 0, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		stream, err := o.client.Format(ctx)
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error { return sendRuns(stream, o.id, table, runs, files) })
		group.Go(func() error {
			for {
				reply, err := stream.Recv()
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				aside = append(aside, reply.Aside...)
				if _, err := w.Write(reply.Data); err != nil {
					return err
				}
			}
		})
		return group.Wait()
	})
	if err == nil {
		err = restoreFiles(aside, files)
	}
	return aside, err
}

// sendRuns adds the runs' files to files.
func sendRuns(stream wire.Plugin_FormatClient, instance uint64, table sdk.Table, runs iter.Seq2[*sdk.Rows, error], files carry.Files) error {
	// Send has copied a request by the time that it returns.
	var data bytes.Buffer
	send := func(rows *sdk.Rows) (open bool, err error) {
		files.Add(rows.File)
		data.Reset()
		_, err = (&sdk.Batch{Rows: []*sdk.Rows{rows}}).WriteTo(&data)
		// A failed Send shows as the error of Recv.
		return err == nil && stream.Send(&wire.FormatRequest{Instance: instance, Batch: data.Bytes()}) == nil, err
	}
	if open, err := send(&sdk.Rows{Table: table}); !open {
		return err
	}
	for rows, err := range runs {
		if err != nil {
			return err
		}
		if open, err := send(rows); !open {
			return err
		}
	}
	return stream.CloseSend()
}
