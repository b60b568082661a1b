package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/sdk/wire"
)

func (s *server) Read(stream wire.Plugin_ReadServer) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	in, impl, err := lookup[any](s, req.Instance)
	if err != nil {
		return err
	}
	if err := in.begin(); err != nil {
		return err
	}
	defer in.end()

	// The next request is awaited only when its room is needed, so the source
	// reads ahead while xflow takes the batch before.
	next := req
	send := func(b *Batch, reply *wire.ReadReply) (err error) {
		if next == nil {
			if next, err = stream.Recv(); err != nil {
				return err
			}
		}
		if !b.Empty() {
			if reply.Batch, err = s.payloadOf(in, b, next.Room, nil); err != nil {
				return err
			}
		}
		reply.Aside = in.aside.take()
		next = nil
		return stream.Send(reply)
	}

	if scanner, ok := impl.(Scanner); ok && len(req.Scan) > 0 {
		b, err := ReadBatch(req.Scan)
		if err != nil || len(b.Rows) != 1 {
			return cmp.Or(err, errors.New("a scan must give one table"))
		}
		return scanner.Scan(stream.Context(), b.Rows[0].Table, func(rows *Rows) error {
			return send(&Batch{Rows: []*Rows{rows}}, &wire.ReadReply{})
		})
	}
	source, ok := impl.(Source)
	if !ok || len(req.Scan) > 0 {
		return fmt.Errorf("this %s service cannot be read in that way", in.kind)
	}
	if req.Copy {
		return copyAgain(stream.Context(), source, req, func(b *Batch, cursor []byte) error {
			return send(b, &wire.ReadReply{Cursor: cursor})
		})
	}
	return source.Read(stream.Context(), func(b *Batch, c Checkpoint) error {
		reply := &wire.ReadReply{Ack: c.Ack, Finish: c.Finish}
		for key, value := range c.State {
			reply.State = append(reply.State, &wire.StateEntry{Key: []byte(key), Value: value, Deleted: value == nil})
		}
		return send(b, reply)
	})
}

func copyAgain(ctx context.Context, source Source, req *wire.ReadRequest, emit func(*Batch, []byte) error) error {
	if copier, ok := source.(TableCopier); ok && len(req.Tables) > 0 {
		var tables []string
		for _, name := range req.Tables {
			tables = append(tables, string(name))
		}
		return copier.CopyTables(ctx, tables, req.Cursor, emit)
	}
	copier, ok := source.(Copier)
	if !ok {
		return errors.New("this source cannot be read again")
	}
	return copier.Copy(ctx, req.Cursor, emit)
}

func (s *server) Wait(ctx context.Context, req *wire.InstanceRequest) (*wire.Empty, error) {
	_, waiter, err := lookup[Waiter](s, req.Instance)
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, waiter.Wait(ctx)
}

func (s *server) Ack(ctx context.Context, req *wire.TokenRequest) (*wire.Empty, error) {
	_, acker, err := lookup[Acker](s, req.Instance)
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, acker.Ack(ctx, req.Token)
}

func (s *server) Finish(ctx context.Context, req *wire.TokenRequest) (*wire.Empty, error) {
	_, finisher, err := lookup[Finisher](s, req.Instance)
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, finisher.Finish(ctx, req.Token)
}
