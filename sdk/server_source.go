package sdk

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk/wire"
)

func (s *server) Read(stream wire.Plugin_ReadServer) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	in, source, err := lookup[Source](s, req.Instance)
	if err != nil {
		return err
	}
	defer in.begin()()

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
			if reply.Batch, err = s.payloadOf(b, next.Room, nil); err != nil {
				return err
			}
		}
		reply.Aside = in.aside.take()
		next = nil
		return stream.Send(reply)
	}

	if req.Copy {
		copier, ok := source.(Copier)
		if !ok {
			return errors.New("this source cannot be read again")
		}
		return copier.Copy(stream.Context(), req.Cursor, func(b *Batch, cursor []byte) error {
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
