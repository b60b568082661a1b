package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/grpc"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

const (
	socketDirPattern = "xflow-sockets-*"
	// maxTempPath leaves room for the names below it in a socket path of 104 bytes.
	maxTempPath = 36
)

// State gives a source one page of its stored entries: those whose keys start
// with prefix and follow after.
type State func(ctx context.Context, prefix, after []byte) (*wire.StatePage, error)

// Report keeps an instance's doubts. They are a review if they have a topic.
type Report func(topic string, list []sdk.Doubt) error

// A callback answers plugins' calls back to xflow. Its socket and theirs are in
// a folder that only this user can open.
type callback struct {
	wire.UnimplementedHostServer
	dir, socket string
	lock        *flock.Flock
	server      *grpc.Server

	mu    sync.Mutex
	specs map[uint64]*Spec
}

func startCallback() (*callback, error) {
	base := os.TempDir()
	if len(base) > maxTempPath && filepath.Separator == '/' {
		base = "/tmp"
	}
	sweep(base)
	dir, err := os.MkdirTemp(base, socketDirPattern)
	if err != nil {
		return nil, fmt.Errorf("folder for plugin sockets: %w", err)
	}
	h := &callback{
		dir: dir, socket: filepath.Join(dir, "host"), lock: flock.New(filepath.Join(dir, "lock")),
		server: grpc.NewServer(), specs: map[uint64]*Spec{},
	}
	listener, err := net.Listen("unix", h.socket)
	if err = errors.Join(err, h.lock.Lock()); err != nil {
		h.close()
		return nil, fmt.Errorf("socket for plugins: %w", err)
	}
	wire.RegisterHostServer(h.server, h)
	go func() { _ = h.server.Serve(listener) }()
	return h, nil
}

// sweep removes the socket folders of xflow processes that were killed.
func sweep(base string) {
	dirs, _ := filepath.Glob(filepath.Join(base, socketDirPattern))
	for _, dir := range dirs {
		// A new folder may not have its lock yet.
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_RDONLY))
		if free, _ := lock.TryLock(); free {
			_ = lock.Close()
			_ = os.RemoveAll(dir)
		}
	}
}

func (h *callback) close() {
	h.server.Stop()
	_ = h.lock.Close()
	_ = os.RemoveAll(h.dir)
}

// register lets an open instance call back, or with nil ends that.
func (h *callback) register(instance uint64, s *Spec) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s == nil {
		delete(h.specs, instance)
	} else {
		h.specs[instance] = s
	}
}

func (h *callback) spec(instance uint64) *Spec {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.specs[instance]
}

func (h *callback) State(ctx context.Context, req *wire.StateRequest) (*wire.StatePage, error) {
	spec := h.spec(req.Instance)
	if spec == nil || spec.State == nil {
		return nil, errors.New("only an open source has state")
	}
	return spec.State(ctx, req.Prefix, req.After)
}

func (h *callback) Report(_ context.Context, req *wire.ReportRequest) (*wire.Empty, error) {
	spec := h.spec(req.Instance)
	if spec == nil {
		return nil, errors.New("the instance is not open")
	}
	if spec.Report == nil {
		return &wire.Empty{}, nil
	}
	list := make([]sdk.Doubt, len(req.Doubts))
	for i, d := range req.Doubts {
		list[i] = sdk.Doubt{Table: string(d.Table), File: string(d.File), Reason: string(d.Reason), Behind: d.Behind, Heal: d.Heal}
	}
	return &wire.Empty{}, spec.Report(req.Topic, list)
}

func (*callback) Lifeline(ctx context.Context, _ *wire.Empty) (*wire.Empty, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
