package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/console"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/logging"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/internal/pause"
)

// observeFlags are the flags by which a run is watched.
type observeFlags struct {
	pace               paceFlags
	address, tokenFile string
	hosts              []string
	// files, unless empty, is a space and the FILES that the commands in a summary need.
	files string
	// unsaid are messages that a terminal is spared.
	unsaid []string
}

func (f *observeFlags) register(cmd *cobra.Command) {
	f.pace.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.address, "http", "", "serve the console, /metrics, /healthz and /readyz at this `address`; :9090 is on loopback")
	flags.StringVar(&f.tokenFile, "http-token-file", "", "a `file` with the token that --http asks for, in place of XFLOW_HTTP_TOKEN")
	flags.StringSliceVar(&f.hosts, "http-host", nil, "a `name` by which browsers reach --http, other than localhost or an address")
}

func (f *observeFlags) check() error {
	if f.address == "" && (f.tokenFile != "" || len(f.hosts) > 0) {
		return usageError("--http-token-file and --http-host need --http")
	}
	return f.pace.check()
}

func (f *observeFlags) serve(log *slog.Logger) (*console.Server, error) {
	token := os.Getenv("XFLOW_HTTP_TOKEN")
	if f.tokenFile != "" {
		text, err := os.ReadFile(f.tokenFile)
		if token = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); err != nil {
			return nil, usageError("--http-token-file: %w", err)
		} else if token == "" {
			return nil, usageError("--http-token-file: %s is empty", f.tokenFile)
		}
	}
	server, err := console.Start(console.Options{Address: f.address, Token: token, Hosts: f.hosts, Version: version(), Log: log})
	if _, wrong := errors.AsType[console.UsageError](err); wrong {
		return nil, usageError("--http: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	log.Info("serving the console", "url", server.URL())
	return server, nil
}

// An observer shows a run to people and to monitors. It outlasts restarts of the nodes.
type observer struct {
	flags   *observeFlags
	log     *slog.Logger
	repeats *logging.Repeats
	// screen is nil unless standard error is a terminal that gets text, and server without --http.
	screen *terminal.Screen
	server *console.Server
	// barred is set while bars are drawn.
	barred  atomic.Bool
	started time.Time
	// last is the report on nodes that have stopped.
	last *status.Report
	// unread is why last lacks what only the stores know.
	unread error
}

// forTerminal returns a log for people, and its screen, if standard error is a terminal that gets text.
// Otherwise it returns log itself. skip, which may be nil, chooses messages to leave out.
func forTerminal(log *slog.Logger, skip func(message string) bool) (*slog.Logger, *terminal.Screen) {
	_, isJSON := log.Handler().(*slog.JSONHandler)
	screen := terminal.Open(os.Stderr)
	if isJSON || !screen.IsTerminal() {
		return log, nil
	}
	if skip == nil {
		skip = func(string) bool { return false }
	}
	return slog.New(logging.ForPeople{Screen: screen, Like: log.Handler(), Skip: skip}), screen
}

func newObserver(f *observeFlags, log *slog.Logger) (o *observer, err error) {
	o = &observer{flags: f, started: time.Now()}
	log, o.screen = forTerminal(log, func(message string) bool {
		drawn := o.barred.Load() && slices.Contains([]string{"extracted", "transformed", "loaded"}, message)
		return drawn || slices.Contains(f.unsaid, message)
	})
	o.repeats = logging.CountRepeats(log.Handler())
	o.log = slog.New(o.repeats)
	if f.address != "" {
		o.server, err = f.serve(o.log)
	}
	return o, err
}

func (o *observer) close() {
	if o.repeats.Flush(); o.server != nil {
		o.server.Close()
	}
}

// Watch shows nodes until stop is called, which must be before their stores close.
func (o *observer) Watch(nodes []*node.Node) (reloaded func(error), stop func()) {
	sources := make([]status.Source, len(nodes))
	for i, n := range nodes {
		sources[i] = n
	}
	w := status.Watch(sources, status.Options(o.flags.pace), o.log)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { w.Run(ctx) })
	if o.screen != nil {
		wg.Go(func() { o.draw(ctx, w) })
	}
	if o.server != nil {
		o.server.Show(w)
	}
	return w.NoteReload, func() {
		if o.server != nil {
			o.server.Show(nil)
		}
		cancel()
		wg.Wait()
		var err error
		if o.last, err = w.Final(); err != nil {
			o.last = w.Glance()
			o.unread = err
		}
		if o.last != nil {
			// Nothing is left to finish it.
			o.last.Doubts = append(o.last.Doubts, o.last.Pending...)
		}
	}
}

// draw keeps the footer of a terminal up to date.
func (o *observer) draw(ctx context.Context, w *status.Watcher) {
	defer o.screen.SetFooter(nil)
	var bars status.Bars
	for delay := time.Second / 4; pause.For(ctx, delay); {
		if o.barred.Load() {
			w.Sample()
		}
		r := w.Glance()
		lines, moving := bars.Lines(r, o.screen.Columns())
		if o.barred.Store(moving); moving {
			delay = time.Second / 4
		} else {
			delay = time.Second / 2
		}
		sent, applied := r.Totals()
		total := r.Tally()
		for _, part := range []string{totals("loaded", applied), totals("extracted", sent)} {
			if total.Width()+len(part) < o.screen.Columns() {
				total = append(total, terminal.Faint.Say("%s", part))
			}
		}
		o.screen.SetFooter(slices.Concat([]terminal.Line{nil}, lines, []terminal.Line{total}))
	}
}

func totals(verb string, a status.Amount) string {
	if a == (status.Amount{}) {
		return ""
	}
	return " · " + verb + " " + a.String()
}

// verdict returns how a single run that did all its work ends.
func (o *observer) verdict(aside uint64) error {
	if o.unread != nil {
		return o.unread
	}
	var parts []string
	if aside > 0 {
		parts = append(parts, count(int(aside), "item")+" set aside")
	}
	if o.last != nil && len(o.last.Doubts) > 0 {
		parts = append(parts, doubt.Summary(o.last.Doubts))
	}
	if o.last != nil && len(o.last.AuditProblems()) > 0 {
		parts = append(parts, "a problem that an audit has left: "+o.last.AuditProblems()[0])
	}
	if parts == nil {
		return nil
	}
	return exitError{exitAside, errors.New("done, with " + strings.Join(parts, ", and "))}
}

// summarise ends a single run.
func (o *observer) summarise(aside uint64, failure error) {
	if o.last == nil {
		return
	}
	o.repeats.Flush()
	extracted, loaded := o.last.Totals()
	var unsigned int64
	for _, s := range o.last.Streams {
		if s.Backlog != nil {
			unsigned += s.Backlog.Packets
		}
	}
	took, word, tone := terminal.Took(time.Since(o.started)), "Done in", terminal.Good
	if failure != nil {
		word, tone = "Stopped after", terminal.Bad
	} else if aside > 0 || len(o.last.Doubts)+len(o.last.AuditProblems()) > 0 {
		tone = terminal.Caution
	}
	earlier := o.last.Aside - int64(aside)
	if o.screen == nil {
		if earlier > 0 {
			o.log.Info("items from earlier runs are still set aside; see xflow aside list", "items", earlier)
		}
		o.log.Info("summary", "took", took, "extracted", extracted.String(), "loaded", loaded.String(), "aside", aside, "unsigned_packets", unsigned)
		return
	}
	rows := [][]terminal.Span{}
	row := func(when bool, name, text string) {
		if when {
			rows = append(rows, []terminal.Span{{}, {Tone: terminal.Faint, Text: name}, {Text: text}})
		}
	}
	row(extracted != status.Amount{} || loaded == status.Amount{}, "extracted", extracted.String())
	row(loaded != status.Amount{}, "loaded", loaded.String())
	row(aside > 0, "set aside", terminal.Count(int64(aside), "item")+"; see xflow aside list"+o.flags.files)
	row(earlier > 0, "still aside", terminal.Count(earlier, "item")+" from earlier runs; see xflow aside list"+o.flags.files)
	row(len(o.last.Doubts) > 0, "in doubt", terminal.Count(len(o.last.Doubts), "doubt")+"; see xflow doubts"+o.flags.files)
	row(unsigned > 0, "unsigned", terminal.Count(unsigned, "packet")+", kept in the outbox; see xflow status")
	// The work is done, whether or not the terminal is still there.
	_ = o.screen.Print(append([]terminal.Line{nil, {tone.Say("%s %s", word, took)}}, terminal.Table("", rows)...)...)
}
