package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// stopGrace is how long a plugin has to exit when asked.
const stopGrace = 2 * time.Second

// A process is one run of a plugin program.
type process struct {
	name        string
	child       *child
	plugin      *plugin.Client
	client      wire.PluginClient
	health      grpc_health_v1.HealthClient
	description *wire.Description
	arena       *arena
	ownArena    bool
	// busy counts calls in progress; an idle process is not pinged.
	busy atomic.Int32
}

func startProcess(ctx context.Context, prog *Program) (*process, error) {
	h, name := prog.host, prog.command.Name
	p := &process{name: name, arena: h.shared, ownArena: !prog.command.Builtin}
	if p.ownArena {
		p.arena = newArena(h.opts.Inline)
	}
	p.child = newChild(prog.command.Argv, h.callback.socket, p.arena.file)
	logs := &pluginLog{log: h.opts.Log.With("plugin", name)}
	p.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake(),
		Plugins:          plugin.PluginSet{wire.PluginName: &dialled{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, spec *exec.Cmd, _ string) (runner.Runner, error) {
			return p.child, p.child.prepare(spec.Env)
		},
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: h.callback.dir},
		SkipHostEnv:      true,
		StartTimeout:     max(h.opts.Deadline, 10*time.Second),
		Logger:           hclog.NewNullLogger(),
		Stderr:           logs.writer(),
		SyncStdout:       logs.writer(),
		SyncStderr:       logs.writer(),
		GRPCDialOptions:  []grpc.DialOption{grpc.WithInitialWindowSize(wire.Window), grpc.WithInitialConnWindowSize(wire.Window)},
	})
	defer context.AfterFunc(ctx, func() { p.child.kill(ctx.Err()) })()
	if err := p.connect(ctx, h.opts.Deadline); err != nil {
		p.stop()
		return nil, fmt.Errorf("start plugin %s: %w", name, err)
	}
	return p, nil
}

// otherVersion finds the plugin's version in go-plugin's error, which has no type.
var otherVersion = regexp.MustCompile(`(?i)^incompatible API version with plugin\. Plugin version: (\d+)`)

func explain(err error) error {
	if m := otherVersion.FindStringSubmatch(err.Error()); m != nil {
		return fmt.Errorf("it speaks plugin protocol %s, and this xflow speaks %d; upgrade xflow, or build the plugin with this xflow's SDK",
			m[1], wire.Handshake().ProtocolVersion)
	}
	return err
}

func (p *process) connect(ctx context.Context, deadline time.Duration) error {
	protocol, err := p.plugin.Client()
	if err != nil {
		return explain(err)
	}
	rpc, ok := protocol.(*plugin.GRPCClient)
	if !ok {
		return errors.New("it does not speak gRPC")
	}
	p.client, p.health = wire.NewPluginClient(rpc.Conn), grpc_health_v1.NewHealthClient(rpc.Conn)
	err = p.call(ctx, deadline, func(ctx context.Context) (err error) {
		p.description, err = p.client.Describe(ctx, &wire.Empty{})
		return err
	})
	if err != nil {
		return err
	}
	if !p.description.SharedMemory {
		p.closeArena()
		p.arena, p.ownArena = &arena{}, true
	}
	go p.watch(deadline)
	return nil
}

// watch ends a process that stops answering. Sources and sinks may rightly
// take any time over a call, so it is the process that is timed, not the call.
func (p *process) watch(deadline time.Duration) {
	tick := time.NewTicker(deadline / 4)
	defer tick.Stop()
	for {
		select {
		case <-p.child.exited:
			return
		case <-tick.C:
		}
		if p.busy.Load() == 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), deadline)
		err := p.ping(ctx)
		cancel()
		if status.Code(err) == codes.DeadlineExceeded {
			p.child.kill(fmt.Errorf("it did not answer for %s", deadline))
		}
	}
}

func (p *process) ping(ctx context.Context) error {
	_, err := p.health.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
	return err
}

// call runs one RPC, and gives its error the class that the plugin gave it. If
// limit is not zero, a call that lasts longer ends the process.
func (p *process) call(ctx context.Context, limit time.Duration, rpc func(context.Context) error) error {
	p.busy.Add(1)
	defer p.busy.Add(-1)
	if limit > 0 {
		timer := time.AfterFunc(limit, func() { p.child.kill(fmt.Errorf("it did not answer for %s", limit.Round(time.Millisecond))) })
		defer timer.Stop()
	}
	err := rpc(ctx)
	if err == nil {
		return nil
	}
	if ended(ctx) {
		// Callers ask the context whether the plugin may still be using their memory.
		<-ctx.Done()
		return ctx.Err()
	}
	s, ok := status.FromError(err)
	if !ok {
		return err
	}
	err = errors.New(s.Message())
	switch s.Code() {
	case codes.InvalidArgument:
		return sdk.Invalid(err)
	case codes.DataLoss:
		return sdk.Bad(err)
	case codes.OutOfRange:
		return sdk.Lost(err)
	case codes.Unavailable, codes.Canceled:
		// The connection breaks a moment before the exit is seen.
		select {
		case <-p.child.exited:
			return fmt.Errorf("plugin %s ended: %w", p.name, p.child.fate())
		case <-time.After(200 * time.Millisecond):
		}
	}
	return err
}

func (p *process) alive() bool {
	select {
	case <-p.child.exited:
		return false
	default:
		return true
	}
}

func (p *process) stop() {
	// go-plugin asks the plugin to exit with no timeout of its own.
	timer := time.AfterFunc(stopGrace, func() { p.child.kill(errors.New("it did not exit when asked")) })
	defer timer.Stop()
	p.plugin.Kill()
	p.closeArena()
}

func (p *process) closeArena() {
	if p.ownArena {
		p.arena.close()
	}
}

// dialled satisfies go-plugin; the connection is taken from its client instead.
type dialled struct{ plugin.NetRPCUnsupportedPlugin }

func (*dialled) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return errors.ErrUnsupported }

func (*dialled) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
