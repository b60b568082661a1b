package host

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Spec says what to open, and where in a node it runs.
type Spec struct {
	Kind sdk.Kind
	// Code is the plugin's own.
	Code string
	// Settings is a JSON object.
	Settings   []byte
	DecodeOnly bool

	Node, Pipeline, Block, DataDir string
	Once, Versioned, Alters, Timed bool
	Batch                          sdk.Limits
	Origins                        []string
	State                          State
	// Report may be nil, where nobody looks at doubts.
	Report Report
}

// An Instance is a configured service. It opens on first use, and again after
// its process has been restarted.
type Instance struct {
	host *Host
	spec Spec
	find Finder

	// tokens is held through Ack and Finish, which Close must not overtake.
	tokens sync.RWMutex
	coding sync.Mutex

	mu   sync.Mutex
	open *opened
}

// opened is an instance's life in one process.
type opened struct {
	*process
	id        uint64
	abilities *wire.OpenReply
}

// A Finder returns the program that serves an instance. It is called before each opening.
type Finder func(context.Context) (*Program, error)

// Instance starts nothing; faults show when the instance is used.
func (h *Host) Instance(spec Spec, find Finder) *Instance {
	return &Instance{host: h, spec: spec, find: find}
}

// Another returns a second instance with the same settings.
func (in *Instance) Another() *Instance { return in.host.Instance(in.spec, in.find) }

func (in *Instance) ensure(ctx context.Context) (*opened, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.open != nil && in.open.alive() {
		return in.open, nil
	}
	h, s := in.host, &in.spec
	if in.open != nil {
		h.callback.register(in.open.id, nil)
		in.open = nil
	}
	program, err := in.find(ctx)
	if err != nil {
		return nil, err
	}
	p, err := program.process(ctx)
	if err != nil {
		return nil, err
	}
	o := &opened{process: p, id: h.lastID.Add(1)}
	h.callback.register(o.id, s)
	err = p.call(ctx, 0, func(ctx context.Context) (err error) {
		o.abilities, err = p.client.Open(ctx, &wire.OpenRequest{
			Instance: o.id, Kind: string(s.Kind), Code: s.Code, Settings: s.Settings, DecodeOnly: s.DecodeOnly,
			Node: s.Node, Pipeline: s.Pipeline, Block: s.Block, DataDir: []byte(s.DataDir), Once: s.Once,
			BatchBytes: int64(s.Batch.Bytes), BatchRows: int64(s.Batch.Rows), BatchWaitNanos: int64(s.Batch.Wait),
			Origins: s.Origins, Versioned: s.Versioned, Alters: s.Alters, Timed: s.Timed,
		})
		return err
	})
	if err != nil {
		h.callback.register(o.id, nil)
		return nil, err
	}
	in.open = o
	return o, nil
}

// Open opens the instance now, so that its first call is quick.
func (in *Instance) Open(ctx context.Context) error {
	_, err := in.ensure(ctx)
	return err
}

// Close closes the instance in its process. A later call opens it afresh.
func (in *Instance) Close() {
	in.tokens.Lock()
	defer in.tokens.Unlock()
	in.mu.Lock()
	defer in.mu.Unlock()
	o := in.open
	if o == nil {
		return
	}
	in.open = nil
	in.host.callback.register(o.id, nil)
	if !o.alive() {
		return
	}
	// An instance that will not close must not go on beside its successor.
	limit := in.host.opts.Deadline
	err := o.call(context.Background(), limit, func(ctx context.Context) error {
		_, err := o.client.Close(ctx, &wire.InstanceRequest{Instance: o.id})
		return err
	})
	if err != nil && o.alive() {
		in.host.opts.Log.Warn("plugin did not close cleanly", "plugin", o.name, "cause", err)
	}
}

// Lend returns data where the instance's process reads it, to be released. Calls
// do that by themselves; a caller that lends first can see what a call did to its input.
func (in *Instance) Lend(ctx context.Context, data []byte) (Data, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return Data{}, err
	}
	return o.arena.lend(Data{Bytes: data}), nil
}

// Encode runs a wire stage forwards. key and aad are for encrypt stages.
func (in *Instance) Encode(ctx context.Context, input Data, key, aad []byte) (Data, error) {
	encode := func(input Data) (Data, error) {
		return in.code(ctx, input, &wire.CodeRequest{Key: key, Aad: aad}, wire.PluginClient.Encode)
	}
	if in.spec.Kind != sdk.KindProtocol {
		return encode(input)
	}
	keeps, err := keepsAttributes(ctx, in)
	if err != nil {
		return Data{}, err
	}
	if keeps {
		return encode(input)
	}
	return wrapCarrying(input, encode)
}

// Decode runs a wire stage backwards.
func (in *Instance) Decode(ctx context.Context, input Data, key, aad []byte) (Data, error) {
	decode := func(input Data) (Data, error) {
		return in.code(ctx, input, &wire.CodeRequest{Key: key, Aad: aad}, wire.PluginClient.Decode)
	}
	if in.spec.Kind != sdk.KindProtocol {
		return decode(input)
	}
	return unwrapCarried(input, decode)
}

type codeCall func(wire.PluginClient, context.Context, *wire.CodeRequest, ...grpc.CallOption) (*wire.Payload, error)

func (in *Instance) code(ctx context.Context, input Data, req *wire.CodeRequest, rpc codeCall) (Data, error) {
	return in.exchange(ctx, input, func(ctx context.Context, o *opened, input *wire.Payload, room *wire.Region) (*wire.Payload, error) {
		req.Instance, req.Input, req.Room = o.id, input, room
		return rpc(o.client, ctx, req)
	})
}

// ended reports whether a call may have been given up. gRPC gives one up at its deadline,
// which may be before the context's own timer has fired.
func ended(ctx context.Context) bool {
	deadline, timed := ctx.Deadline()
	return ctx.Err() != nil || (timed && !time.Now().Before(deadline))
}

// exchange makes a call that turns one payload into another, under the deadline.
func (in *Instance) exchange(ctx context.Context, input Data, rpc func(context.Context, *opened, *wire.Payload, *wire.Region) (*wire.Payload, error)) (output Data, err error) {
	// Waiting here, not in the plugin, takes no memory and none of the deadline.
	in.coding.Lock()
	defer in.coding.Unlock()
	o, err := in.ensure(ctx)
	if err != nil {
		return Data{}, err
	}
	input = o.arena.lend(input)
	room := o.arena.take()
	defer func() {
		abandoned := ctx.Err() != nil
		input.block.release(abandoned)
		room.releaseRoom(abandoned)
	}()
	// Large inputs get a second more for each MiB.
	limit := in.host.opts.Deadline + time.Duration(len(input.Bytes)>>20)*time.Second
	if in.spec.Kind == sdk.KindTransform {
		// A transform may look things up, so as with a sink only its process is timed.
		limit = 0
	}
	err = o.call(ctx, limit, func(ctx context.Context) error {
		out, err := rpc(ctx, o, input.payload(), room.room())
		if err == nil {
			output, err = dataOf(out, room, input.block)
		}
		return err
	})
	return output, err
}

// Write gives a sink one batch, in the layout of [sdk.Batch.WriteTo], and
// returns what the sink set aside. After an error the sink is opened afresh.
func (in *Instance) Write(ctx context.Context, m sdk.Mark, origin string, batch Data) ([]*wire.Aside, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return nil, err
	}
	var reply *wire.WriteReply
	batch = o.arena.lend(batch)
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.Write(ctx, &wire.WriteRequest{
			Instance: o.id, Batch: batch.payload(),
			Stream: m.Stream, Origin: origin, Epoch: m.Epoch, Seq: m.Seq, Replay: m.Replay,
		})
		return err
	})
	batch.block.release(ctx.Err() != nil)
	if err != nil && ctx.Err() == nil {
		in.Close()
	}
	return reply.GetAside(), err
}

// Resume asks a sink whether its target still has a stream's last batch, and returns an
// error marked [sdk.Lost] if not. It is nil for a sink that cannot tell. After an error
// the sink is opened afresh.
func (in *Instance) Resume(ctx context.Context, last sdk.Mark) error {
	o, err := in.ensure(ctx)
	if err != nil || !o.abilities.Resumes {
		return err
	}
	err = o.call(ctx, 0, func(ctx context.Context) error {
		_, err := o.client.Resume(ctx, &wire.ResumeRequest{Instance: o.id, Stream: last.Stream, Epoch: last.Epoch, Seq: last.Seq})
		return err
	})
	if err != nil && ctx.Err() == nil {
		in.Close()
	}
	return err
}
