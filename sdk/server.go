package sdk

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// server answers the plugin protocol from a set of services.
type server struct {
	wire.UnimplementedPluginServer
	services []Service
	host     wire.HostClient
	memory   wire.Memory
	log      *slog.Logger

	mu        sync.Mutex
	instances map[uint64]*instance
}

type instance struct {
	kind  Kind
	info  Info
	aside *asides
	// impl is the interface that belongs to kind.
	impl any
	// serial keeps calls apart even when xflow has given up on the earlier one.
	serial sync.Mutex
	// beside is held for reading by the calls that need no turn, so that Close waits for them too.
	beside sync.RWMutex
	// largest is the size of the largest payload of the call that has the turn.
	largest int
	// closed is set under both locks, and may be read under either.
	closed bool
}

func (s *server) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	d := &wire.Description{SharedMemory: s.memory != nil}
	for _, svc := range s.services {
		d.Services = append(d.Services, svc.describe())
	}
	return d, nil
}

func (s *server) service(req *wire.OpenRequest) (Service, error) {
	for _, svc := range s.services {
		if string(svc.kind) == req.Kind && svc.info.Code == req.Code {
			return svc, nil
		}
	}
	return Service{}, fmt.Errorf("this plugin has no %s %q", req.Kind, req.Code)
}

func (s *server) Validate(_ context.Context, req *wire.OpenRequest) (*wire.Empty, error) {
	svc, err := s.service(req)
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, svc.validate(req)
}

func (s *server) Open(ctx context.Context, req *wire.OpenRequest) (*wire.OpenReply, error) {
	svc, err := s.service(req)
	if err != nil {
		return nil, err
	}
	aside := &asides{}
	env := &Env{
		Node: req.Node, Pipeline: req.Pipeline, Block: req.Block, DataDir: string(req.DataDir),
		Once: req.Once, Origins: req.Origins, Versioned: req.Versioned, Alters: req.Alters, Timed: req.Timed,
		Batch:    Limits{Bytes: int(req.BatchBytes), Rows: int(req.BatchRows), Wait: time.Duration(req.BatchWaitNanos)},
		Log:      s.log.With("node", req.Node, "pipeline", req.Pipeline),
		SetAside: aside.add,
		State: func(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
			return readState(ctx, s.host, req.Instance, prefix)
		},
	}
	doubts := doubter{host: s.host, instance: req.Instance, log: env.Log}
	env.Doubt, env.Review = doubts.add, doubts.review
	impl, err := svc.open(ctx, env, req)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances[req.Instance] = &instance{kind: svc.kind, info: svc.info, aside: aside, impl: impl}
	_, waits := impl.(Waiter)
	_, copies := impl.(Copier)
	_, applies := impl.(Transform)
	_, scans := impl.(Scanner)
	_, detaches := impl.(Detacher)
	_, matches := impl.(Matcher)
	_, resumes := impl.(Resumer)
	_, defines := impl.(Definer)
	_, screens := impl.(Screener)
	_, tellsBacklog := impl.(Backlogger)
	_, readsCounters := impl.(CounterReader)
	_, passesCounters := impl.(CounterMover)
	_, formats := impl.(Formatter)
	return &wire.OpenReply{
		Waits: waits, Copies: copies, Applies: applies, Scans: scans, Detaches: detaches, Matches: matches, Resumes: resumes,
		TellsBacklog: tellsBacklog, Screens: screens, Defines: defines,
		ReadsCounters: readsCounters, PassesCounters: passesCounters, FormatsShared: formats,
	}, nil
}

func (s *server) Close(_ context.Context, req *wire.InstanceRequest) (*wire.Empty, error) {
	s.mu.Lock()
	in := s.instances[req.Instance]
	delete(s.instances, req.Instance)
	s.mu.Unlock()
	if in == nil {
		return &wire.Empty{}, nil
	}
	in.serial.Lock()
	defer in.serial.Unlock()
	in.beside.Lock()
	defer in.beside.Unlock()
	in.closed = true
	if c, ok := in.impl.(io.Closer); ok {
		return &wire.Empty{}, c.Close()
	}
	return &wire.Empty{}, nil
}

// lookup returns an open instance, and its implementation as a T.
func lookup[T any](s *server, id uint64) (*instance, T, error) {
	s.mu.Lock()
	in := s.instances[id]
	s.mu.Unlock()
	var impl T
	if in == nil {
		return nil, impl, fmt.Errorf("instance %d is not open", id)
	}
	impl, ok := in.impl.(T)
	if !ok {
		return nil, impl, fmt.Errorf("this %s service is not a %T", in.kind, new(T))
	}
	return in, impl, nil
}

func (s *server) Encode(ctx context.Context, req *wire.CodeRequest) (*wire.Payload, error) {
	return s.code(req, func(in *instance, dst io.Writer, f Frame) error {
		if in.kind != KindProtocol {
			return in.impl.(Codec).Encode(ctx, dst, f)
		}
		b, err := ReadBatch(f.Data)
		if err != nil {
			return err
		}
		if !in.info.KeepsAttributes {
			keepTrailsInNodes(b)
		}
		return in.impl.(Protocol).Wrap(ctx, dst, b)
	})
}

func (s *server) Decode(ctx context.Context, req *wire.CodeRequest) (*wire.Payload, error) {
	return s.code(req, func(in *instance, dst io.Writer, f Frame) error {
		if in.kind != KindProtocol {
			return in.impl.(Codec).Decode(ctx, dst, f)
		}
		b, err := in.impl.(Protocol).Unwrap(ctx, f.Data)
		if err != nil {
			return err
		}
		_, err = b.WriteTo(dst)
		return err
	})
}

func (s *server) code(req *wire.CodeRequest, run func(*instance, io.Writer, Frame) error) (*wire.Payload, error) {
	in, _, err := lookup[any](s, req.Instance)
	if err != nil {
		return nil, err
	}
	data, err := s.memory.Bytes(req.Input)
	if err != nil {
		return nil, err
	}
	out, err := newOutput(s.memory, req.Room, req.Input.GetRegion())
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	err = run(in, out, Frame{Data: data, Key: req.Key, AAD: req.Aad})
	in.note(max(len(data), len(out.data)))
	if err != nil {
		return nil, err
	}
	return out.payload(), nil
}

func (s *server) Write(ctx context.Context, req *wire.WriteRequest) (*wire.WriteReply, error) {
	in, sink, err := lookup[Sink](s, req.Instance)
	if err != nil {
		return nil, err
	}
	b, err := s.batchOf(req.Batch, req.Origin)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	in.note(req.Batch.Size())
	err = sink.Write(ctx, Mark{Stream: req.Stream, Epoch: req.Epoch, Seq: req.Seq, Replay: req.Replay}, b)
	return &wire.WriteReply{Aside: in.aside.take()}, err
}

func (s *server) Detach(ctx context.Context, req *wire.DetachRequest) (*wire.Empty, error) {
	in, detacher, err := lookup[Detacher](s, req.Instance)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	return &wire.Empty{}, detacher.Detach(ctx, req.Force)
}
