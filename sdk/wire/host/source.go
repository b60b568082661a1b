package host

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// pollEvery is the pause between reads of a source that cannot wait.
const pollEvery = time.Second

// Emitted is one batch from a source, with what is to be stored beside it.
type Emitted struct {
	// Batch is in the layout of sdk.Batch.WriteTo, and empty if there is only a
	// checkpoint. emit releases it, unless it returns an error.
	Batch       Data
	State       []*wire.StateEntry
	Ack, Finish []byte
	// Cursor is where a copy goes on.
	Cursor []byte
	Aside  []*wire.Aside
}

// Read passes what is new to emit, until the source has caught up.
func (in *Instance) Read(ctx context.Context, emit func(Emitted) error) error {
	return in.read(ctx, &wire.ReadRequest{}, emit)
}

// Copy passes a fresh copy to emit, starting after the cursor from.
func (in *Instance) Copy(ctx context.Context, from []byte, emit func(Emitted) error) error {
	return in.CopyTables(ctx, nil, from, emit)
}

// CopyTables is [Instance.Copy] where only some tables are wanted, or all if none is named.
// The source may give the others too.
func (in *Instance) CopyTables(ctx context.Context, tables []string, from []byte, emit func(Emitted) error) error {
	req := &wire.ReadRequest{Copy: true, Cursor: from}
	for _, name := range tables {
		req.Tables = append(req.Tables, []byte(name))
	}
	return in.read(ctx, req, emit)
}

// Copies reports whether the source can be read again.
func (in *Instance) Copies(ctx context.Context) (bool, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return false, err
	}
	return o.abilities.Copies, nil
}

func (in *Instance) read(ctx context.Context, req *wire.ReadRequest, emit func(Emitted) error) error {
	o, err := in.ensure(ctx)
	if err != nil {
		return err
	}
	room := o.arena.take()
	req.Instance, req.Room = o.id, room.room()
	abandoned := false
	err = o.call(ctx, 0, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := o.client.Read(ctx)
		if err != nil {
			return err
		}
		// A failed Send shows as the error of the next Recv.
		_ = stream.Send(req)
		for {
			reply, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			e := Emitted{State: reply.State, Ack: reply.Ack, Finish: reply.Finish, Cursor: reply.Cursor, Aside: reply.Aside}
			if reply.Batch != nil {
				e.Batch, err = dataOf(reply.Batch, room)
			}
			if err == nil {
				room.releaseRoom(false)
				room = o.arena.take()
				_ = stream.Send(&wire.ReadRequest{Instance: o.id, Room: room.room()})
				err = emit(e)
			}
			if err != nil {
				e.Batch.Release()
				abandoned = true
				return err
			}
		}
	})
	room.releaseRoom(abandoned || ctx.Err() != nil)
	if err != nil && ctx.Err() == nil {
		// The source may have gone past what was taken from it.
		in.Close()
	}
	return err
}

// Wait returns when the source may have something new.
func (in *Instance) Wait(ctx context.Context) error {
	o, err := in.ensure(ctx)
	if err != nil {
		return err
	}
	if !o.abilities.Waits {
		return sleep(ctx, pollEvery)
	}
	return o.call(ctx, 0, func(ctx context.Context) error {
		_, err := o.client.Wait(ctx, &wire.InstanceRequest{Instance: o.id})
		return err
	})
}

// ErrNoBacklog is the error of a source that does not tell what waits at it.
var ErrNoBacklog = errors.New("it does not tell its backlog")

// Backlog asks a source what waits at it. It may be called beside any other call.
func (in *Instance) Backlog(ctx context.Context) (sdk.Backlog, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return sdk.Backlog{}, err
	}
	if !o.abilities.TellsBacklog {
		return sdk.Backlog{}, ErrNoBacklog
	}
	var reply *wire.BacklogReply
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.Backlog(ctx, &wire.InstanceRequest{Instance: o.id})
		return err
	})
	if err != nil {
		return sdk.Backlog{}, err
	}
	return sdk.Backlog{Changes: reply.Changes, UnreadBytes: reply.UnreadBytes, KeptBytes: reply.KeptBytes, LimitBytes: reply.LimitBytes}, nil
}

// Ack tells the source that a batch is durable in the outbox.
func (in *Instance) Ack(ctx context.Context, token []byte) error { return in.token(ctx, token, false) }

// Finish tells the source that every recipient has signed for a batch.
func (in *Instance) Finish(ctx context.Context, token []byte) error {
	return in.token(ctx, token, true)
}

func (in *Instance) token(ctx context.Context, token []byte, finish bool) error {
	in.tokens.RLock()
	defer in.tokens.RUnlock()
	o, err := in.ensure(ctx)
	if err != nil {
		return err
	}
	rpc := o.client.Ack
	if finish {
		rpc = o.client.Finish
	}
	return o.call(ctx, 0, func(ctx context.Context) error {
		_, err := rpc(ctx, &wire.TokenRequest{Instance: o.id, Token: token})
		return err
	})
}
