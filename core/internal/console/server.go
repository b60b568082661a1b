// Package console is what --http serves: the web console with its API, the
// metrics, and the health checks.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/metrics"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

//go:embed assets
var assets embed.FS

// shortestToken is the least length of a token. Nothing slows guessing, so it must be beyond that.
const shortestToken = 16

var errStarting = errors.New("the nodes are starting")

// Options say where to listen, and whom to serve.
type Options struct {
	// Address is HOST:PORT. Without a host it is on loopback.
	Address string
	// Token, if set, is asked of every request for data.
	Token string
	// Hosts are the names, beside addresses and localhost, by which a browser may reach it.
	Hosts   []string
	Version string
	Log     *slog.Logger
}

// A Server outlives the nodes that it shows, which a reload may start afresh.
type Server struct {
	opts     Options
	listener net.Listener
	http     *http.Server
	done     chan struct{}

	// mu is held for reading while a request uses the watcher's stores.
	mu      sync.RWMutex
	watcher *status.Watcher
}

// resolve checks the options, and returns where to listen.
func (o *Options) resolve() (*net.TCPAddr, error) {
	address := o.Address
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" {
		return nil, fmt.Errorf("%q is not an address such as :9090 or 127.0.0.1:9090", o.Address)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	at, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%q is not an address such as :9090 or 127.0.0.1:9090: %w", o.Address, err)
	case o.Token == "" && !at.IP.IsLoopback():
		return nil, fmt.Errorf("%s can be reached from other machines, so it needs a token; set XFLOW_HTTP_TOKEN, or give --http-token-file", o.Address)
	case o.Token == "" && len(o.Hosts) > 0:
		return nil, errors.New("--http-host lets in requests from other machines, so it needs a token; set XFLOW_HTTP_TOKEN, or give --http-token-file")
	case o.Token != "" && (len(o.Token) < shortestToken || strings.ContainsFunc(o.Token, func(c rune) bool { return c <= ' ' || c > '~' })):
		return nil, fmt.Errorf("the token must be at least %d ASCII characters, with no space; openssl rand -hex 24 makes one", shortestToken)
	}
	o.Hosts = append(o.Hosts, host)
	return at, nil
}

// A UsageError is a mistake in the options.
type UsageError struct{ error }

// Start listens, and serves until Close.
func Start(opts Options) (*Server, error) {
	at, err := opts.resolve()
	if err != nil {
		return nil, UsageError{err}
	}
	s := &Server{opts: opts, done: make(chan struct{})}
	if s.listener, err = net.ListenTCP("tcp", at); err != nil {
		return nil, err
	}
	s.http = &http.Server{
		Handler: s.routes(), ErrorLog: slog.NewLogLogger(opts.Log.Handler(), slog.LevelDebug), MaxHeaderBytes: 32 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		defer close(s.done)
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			opts.Log.Error("the console has stopped", "cause", err)
		}
	}()
	return s, nil
}

// URL returns the console's address.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Show changes the nodes that are shown, to none with nil. It returns once no request uses the old.
func (s *Server) Show(w *status.Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher = w
}

// Close stops serving.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.done
}

// using calls use with the nodes that are shown, whose stores stay open meanwhile.
func using[T any](s *Server, use func(*status.Watcher) (T, error)) (result T, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.watcher == nil {
		return result, errStarting
	}
	return use(s.watcher)
}

func (s *Server) report() (*status.Report, error) { return using(s, (*status.Watcher).Report) }

func (s *Server) routes() http.Handler {
	// It cannot fail, as the folder is compiled in.
	pages, _ := fs.Sub(assets, "assets")
	api := http.NewServeMux()
	api.Handle("GET /api/status", s.serve(s.overview))
	api.Handle("GET /api/trace", s.serve(search))
	api.Handle("GET /api/aside", s.serve(listAside))
	api.Handle("POST /api/aside/{action}", s.serve(s.alterAside))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthy)
	mux.HandleFunc("GET /readyz", s.ready)
	scrape := s.needToken(metrics.Handler(s.opts.Version, s.report))
	if s.opts.Token == "" {
		// With a token, Prometheus may use any name: a page from elsewhere would not have it.
		scrape = s.needHost(scrape)
	}
	mux.Handle("GET /metrics", scrape)
	guarded := s.needHost(http.NewCrossOriginProtection().Handler(s.needToken(api)))
	mux.Handle("GET /api/", guarded)
	mux.Handle("POST /api/", guarded)
	mux.Handle("GET /", s.needHost(servePages(pages)))
	return harden(mux)
}

// servePages names the types itself, since a browser runs no module of another, and a system's own table may be wrong.
func servePages(pages fs.FS) http.Handler {
	files := http.FileServerFS(pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for suffix, kind := range map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"} {
			if strings.HasSuffix(r.URL.Path, suffix) {
				w.Header().Set("Content-Type", kind)
			}
		}
		files.ServeHTTP(w, r)
	})
}

// healthy fails only if a restart might help.
func (s *Server) healthy(w http.ResponseWriter, _ *http.Request) {
	if ok, err := using(s, func(w *status.Watcher) (bool, error) { return w.Responsive(), nil }); err == nil && !ok {
		http.Error(w, "the nodes do not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// ready fails while anything is wrong. It needs no token, and says why only to those who may read the rest.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	var problems []string
	if report, err := s.report(); err != nil {
		problems = []string{err.Error()}
	} else {
		problems = report.Problems
	}
	if len(problems) == 0 {
		fmt.Fprintln(w, "ok")
		return
	}
	http.Error(w, "not ready: "+terminal.Count(len(problems), "problem"), http.StatusServiceUnavailable)
	if s.hasToken(r) && s.knowsHost(r.Host) {
		for _, p := range problems {
			fmt.Fprintln(w, terminal.Safe(p))
		}
	}
}
