package sdk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// Serve offers services to the xflow that started this process, and returns
// when xflow has no more use for it. Call it from main, before anything is
// printed to standard output.
func Serve(services ...Service) {
	srv, err := newServer(services)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	go func() {
		_, _ = srv.host.Lifeline(context.Background(), &wire.Empty{})
		os.Exit(1)
	}()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		Plugins:         plugin.PluginSet{wire.PluginName: &served{server: srv}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(opts []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(opts,
				grpc.MaxRecvMsgSize(wire.MaxMessage), grpc.MaxSendMsgSize(wire.MaxMessage),
				grpc.InitialWindowSize(wire.Window), grpc.InitialConnWindowSize(wire.Window),
				grpc.ChainUnaryInterceptor(srv.guardUnary), grpc.ChainStreamInterceptor(srv.guardStream))...)
		},
	})
}

func newServer(services []Service) (*server, error) {
	for _, s := range services {
		if s.err != nil {
			return nil, fmt.Errorf("%s %q: %w", s.kind, s.info.Code, s.err)
		}
	}
	socket := os.Getenv(wire.EnvHost)
	if socket == "" {
		return nil, errors.New("this is an xflow plugin; name its folder with --plugin-dir and xflow will start it")
	}
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessage)))
	if err != nil {
		return nil, fmt.Errorf("connect to xflow: %w", err)
	}
	srv := &server{
		services: services, host: wire.NewHostClient(conn), instances: map[uint64]*instance{},
		// xflow reads these lines, and logs them as its own.
		log: slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	if fd, err := strconv.Atoi(os.Getenv(wire.EnvMemoryFD)); err == nil {
		f := os.NewFile(uintptr(fd), "shared memory")
		if srv.memory, err = wire.Map(f); err != nil {
			srv.log.Warn("no shared memory; payloads travel inline", "cause", err)
		}
		_ = f.Close()
	}
	return srv, nil
}

// served registers the server with go-plugin.
type served struct {
	plugin.NetRPCUnsupportedPlugin
	server *server
}

func (p *served) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	wire.RegisterPluginServer(s, p.server)
	return nil
}

func (*served) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (s *server) guardUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, call grpc.UnaryHandler) (reply any, err error) {
	defer s.conclude(&err)
	return call(ctx, req)
}

func (s *server) guardStream(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, call grpc.StreamHandler) (err error) {
	defer s.conclude(&err)
	return call(srv, stream)
}

// conclude turns a panic into an error, and an error's class into its status code.
func (s *server) conclude(err *error) {
	if r := recover(); r != nil {
		s.log.Error("plugin panicked", "panic", fmt.Sprint(r), "stack", string(debug.Stack()))
		*err = fmt.Errorf("plugin panicked: %v", r)
	}
	code := codes.Unknown
	switch {
	case *err == nil:
		return
	case errors.Is(*err, ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(*err, ErrBad):
		code = codes.DataLoss
	case errors.Is(*err, ErrLost):
		code = codes.OutOfRange
	}
	*err = status.Error(code, validText((*err).Error()))
}

// validText makes s fit for a protobuf string.
func validText(s string) string { return strings.ToValidUTF8(s, "?") }
