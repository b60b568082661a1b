package service

import (
	"context"
	"sync"
	"time"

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
	Once                           bool
	Batch                          sdk.Limits
	Origins                        []string
	State                          State
}

// An Instance is a configured service. It opens on first use, and again after
// its process has been restarted.
type Instance struct {
	manager *Manager
	spec    Spec

	// tokens is held through Ack and Finish, which Close must not overtake.
	tokens sync.RWMutex

	mu   sync.Mutex
	open *opened
}

// opened is an instance's life in one process.
type opened struct {
	*process
	id        uint64
	abilities *wire.OpenReply
}

// Instance starts nothing; faults show when the instance is used.
func (m *Manager) Instance(spec Spec) *Instance { return &Instance{manager: m, spec: spec} }

func (in *Instance) ensure(ctx context.Context) (*opened, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.open != nil && in.open.alive() {
		return in.open, nil
	}
	m, s := in.manager, &in.spec
	if in.open != nil {
		m.host.setState(in.open.id, nil)
		in.open = nil
	}
	d, err := m.find(s.Kind, s.Code)
	if err != nil {
		return nil, err
	}
	p, err := m.program(d.Path, d.Code).process(ctx)
	if err != nil {
		return nil, err
	}
	o := &opened{process: p, id: m.lastID.Add(1)}
	m.host.setState(o.id, s.State)
	err = p.call(ctx, 0, func(ctx context.Context) (err error) {
		o.abilities, err = p.client.Open(ctx, &wire.OpenRequest{
			Instance: o.id, Kind: string(s.Kind), Code: s.Code, Settings: s.Settings, DecodeOnly: s.DecodeOnly,
			Node: s.Node, Pipeline: s.Pipeline, Block: s.Block, DataDir: []byte(s.DataDir), Once: s.Once,
			BatchBytes: int64(s.Batch.Bytes), BatchRows: int64(s.Batch.Rows), BatchWaitNanos: int64(s.Batch.Wait),
			Origins: s.Origins,
		})
		return err
	})
	if err != nil {
		m.host.setState(o.id, nil)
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
	in.manager.host.setState(o.id, nil)
	if !o.alive() {
		return
	}
	// An instance that will not close must not go on beside its successor.
	limit := in.manager.opts.Deadline
	err := o.call(context.Background(), limit, func(ctx context.Context) error {
		_, err := o.client.Close(ctx, &wire.InstanceRequest{Instance: o.id})
		return err
	})
	if err != nil && o.alive() {
		in.manager.opts.Log.Warn("plugin did not close cleanly", "plugin", o.name, "cause", err)
	}
}

// Encode runs a wire stage forwards, and appends its output to dst.
func (in *Instance) Encode(ctx context.Context, dst []byte, f sdk.Frame) ([]byte, error) {
	return in.code(ctx, dst, f, false)
}

// Decode runs a wire stage backwards, and appends its output to dst.
func (in *Instance) Decode(ctx context.Context, dst []byte, f sdk.Frame) ([]byte, error) {
	return in.code(ctx, dst, f, true)
}

func (in *Instance) code(ctx context.Context, dst []byte, f sdk.Frame, decode bool) ([]byte, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return nil, err
	}
	rpc := o.client.Encode
	if decode {
		rpc = o.client.Decode
	}
	s := o.arena.take()
	defer func() { s.release(ctx.Err() != nil) }()
	// Large inputs get a second more for each MiB.
	limit := in.manager.opts.Deadline + time.Duration(len(f.Data)>>20)*time.Second
	err = o.call(ctx, limit, func(ctx context.Context) error {
		out, err := rpc(ctx, &wire.CodeRequest{Instance: o.id, Input: s.input(f.Data), Room: s.room(), Key: f.Key, Aad: f.AAD})
		if err == nil {
			dst, err = s.output(dst, out)
		}
		return err
	})
	return dst, err
}

// Write gives a sink one batch, in the layout of [sdk.Batch.WriteTo], and
// returns what the sink set aside. After an error the sink is opened afresh.
func (in *Instance) Write(ctx context.Context, m sdk.Mark, batch []byte) ([]*wire.Aside, error) {
	o, err := in.ensure(ctx)
	if err != nil {
		return nil, err
	}
	var reply *wire.WriteReply
	s := o.arena.take()
	err = o.call(ctx, 0, func(ctx context.Context) (err error) {
		reply, err = o.client.Write(ctx, &wire.WriteRequest{
			Instance: o.id, Batch: s.input(batch),
			Stream: m.Stream, Origin: m.Origin, Epoch: m.Epoch, Seq: m.Seq, Replay: m.Replay,
		})
		return err
	})
	s.release(ctx.Err() != nil)
	if err != nil && ctx.Err() == nil {
		in.Close()
	}
	return reply.GetAside(), err
}
