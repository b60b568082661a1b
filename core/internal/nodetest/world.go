// Package nodetest gives tests the real things that a node is made of: files, keys, a store in
// a temporary folder, plugin processes and the embedded transport.
package nodetest

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// patience bounds every wait. It is generous, since no test measures speed.
const patience = 2 * time.Minute

// Direct is a pipeline "p" from the spool "in" at the node "a" to the journal "out" at its hub "b".
const Direct = `
node "b" {}
node "a" { hub = "b" }
pipeline "p" {
  extract "spool" {
    at   = "a"
    path = "in"
  }
  load "journal" {
    at   = "b"
    path = "out"
  }
}`

// A World is a folder with a configuration, whose nodes share one embedded transport.
type World struct {
	testing.TB
	Services  *service.Manager
	Transport *embedded.Transport
	Log       *slog.Logger

	dir    string
	config *config.Config
	routes *route.Table
	ring   *identity.Ring
	stores map[string]*store.Store
	logged logBuffer
}

// New returns a world with the files in hcl, and an empty folder "in".
func New(t testing.TB, hcl string) *World {
	w := &World{TB: t, dir: t.TempDir(), Transport: &embedded.Transport{}, stores: map[string]*store.Store{}}
	w.Log = slog.New(slog.NewTextHandler(&w.logged, nil))
	w.Check(os.Mkdir(w.Path("in"), 0o700))
	self, err := os.Executable()
	w.Check(err)
	w.Services, err = service.Start(context.Background(), service.Options{Builtin: []string{self, serveArgument}, Deadline: patience, Log: w.Log})
	w.Check(err)
	t.Cleanup(func() {
		w.Services.Close()
		for _, s := range w.stores {
			if err := s.Close(); err != nil {
				t.Error(err)
			}
		}
		if t.Failed() {
			t.Log(w.Logged())
		}
	})
	w.Configure(hcl)
	return w
}

// Configure replaces the world's files.
func (w *World) Configure(hcl string) {
	w.Helper()
	w.Check(os.WriteFile(w.Path("main.hcl"), []byte(hcl), 0o600))
	c, problems := config.Load([]string{w.Path("main.hcl")}, nil)
	if problems.Failed() {
		w.Fatal(problems)
	}
	listed := map[string][]identity.PublicKey{}
	for _, n := range c.Nodes {
		listed[n.Name] = nil
	}
	w.config = c
	w.routes = route.New(c)
	w.ring = identity.NewRing(identity.Folder(w.Path("keys")), listed)
	_, err := w.ring.MakeAll()
	w.Check(err)
}

// Check ends the test if there is an error.
func (w *World) Check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Path returns where a file of the world is.
func (w *World) Path(name string) string { return filepath.Join(w.dir, name) }

// Touch makes empty files.
func (w *World) Touch(files ...string) {
	w.Helper()
	for _, name := range files {
		w.Check(os.WriteFile(w.Path(name), nil, 0o600))
	}
}

// Remove removes a file.
func (w *World) Remove(name string) {
	w.Helper()
	w.Check(os.Remove(w.Path(name)))
}

// Exists reports whether there is a file.
func (w *World) Exists(name string) bool {
	_, err := os.Stat(w.Path(name))
	return err == nil
}

// Journal returns the names in a journal, with spaces between.
func (w *World) Journal(name string) string {
	text, _ := os.ReadFile(w.Path(name))
	return strings.Join(strings.Fields(string(text)), " ")
}

// Logged returns the log so far.
func (w *World) Logged() string { return w.logged.String() }

// Await returns once ok is true.
func (w *World) Await(what string, ok func() bool) {
	w.Helper()
	deadline := time.Now().Add(patience)
	for !ok() {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// Go calls run in the background. stop ends its context and waits for it, as the end of the test does.
func (w *World) Go(run func(context.Context)) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		wg.Wait()
	}
	w.Cleanup(stop)
	return ctx, stop
}

// Store returns a node's store, which stays open until the test ends.
func (w *World) Store(node string) *store.Store {
	w.Helper()
	if w.stores[node] == nil {
		s, err := store.Open(w.Path("state/" + node))
		w.Check(err)
		w.stores[node] = s
	}
	return w.stores[node]
}

// Files evaluates the world's files for a node.
func (w *World) Files(node string) *link.Files {
	w.Helper()
	var problems config.Problems
	plan := w.config.Plan(w.Context(), w.config.Node(node), w.Services, nil, &problems)
	if problems.Failed() {
		w.Fatal(problems.String())
	}
	self, err := w.ring.Self(node)
	w.Check(err)
	return &link.Files{Config: w.config, Plan: plan, Routes: w.routes, Ring: w.ring, Self: self}
}

// Endpoint returns a new endpoint of a node.
func (w *World) Endpoint(node string) *link.Endpoint {
	return link.NewEndpoint(w.Files(node), &link.Brokers{Node: node, Own: w.Transport, Loopback: w.Transport})
}

// Route returns the first stream of the files.
func (w *World) Route() *route.Stream { return w.routes.Streams[0] }

// Listen consumes a queue until the test ends. next waits for its next packet of a kind, which
// has been checked, and drops those of other kinds.
func (w *World) Listen(q transport.Queue) (next func(packet.Kind) *packet.Packet) {
	files, messages := w.Files(q.Node), make(chan []byte, 1000)
	w.Go(func(ctx context.Context) {
		w.Transport.Consume(ctx, q, transport.Consumer{Handle: func(m transport.Message) {
			messages <- m.Body
			m.Ack()
		}})
	})
	return func(kind packet.Kind) *packet.Packet {
		w.Helper()
		deadline := time.After(patience)
		for {
			select {
			case message := <-messages:
				p, err := files.Check(message)
				w.Check(err)
				if p.Kind == kind {
					return p
				}
			case <-deadline:
				w.Fatalf("no %s came to %s", kind, q)
			}
		}
	}
}

// Parts are what the ends of the first pipeline's streams need at one node.
type Parts struct {
	Link   *link.Endpoint
	Store  *store.Store
	Blocks *blocks.Set
	Holds  *monitor.Holds
	Meters *monitor.Meters
	Quota  *aside.Quota
}

// Parts returns new parts of a node, as at a start.
func (w *World) Parts(node string) Parts {
	w.Helper()
	p := Parts{Link: w.Endpoint(node), Store: w.Store(node)}
	plan := p.Link.Files().Plan
	p.Blocks = blocks.NewSet(blocks.Options{Plan: plan, Pipeline: w.config.Pipelines[0], Store: p.Store, Services: w.Services, Log: w.Log})
	w.Cleanup(p.Blocks.Close)
	p.Holds = &monitor.Holds{Node: node, Log: w.Log, Store: p.Store, Draining: func() bool { return false }}
	p.Meters = monitor.NewMeters(w.Log, p.Store)
	var err error
	p.Quota, err = aside.NewQuota(node, p.Store, w.Log)
	w.Check(err)
	p.Quota.Configure(plan.AsideLimit, false)
	return p
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
