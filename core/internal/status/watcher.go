package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
)

const (
	// A watcher samples every second, and looks for visitors more often.
	looksASecond = 4
	// rateSamples is how many samples a rate spans, and historyPoints how many are kept for plots.
	rateSamples   = 5
	historyPoints = 900
	// staleAfter is how old a sample may be before the process counts as frozen.
	staleAfter = 30 * time.Second
)

// A Source is a node that runs in this process.
type Source interface {
	Live() Live
	Store() *store.Store
	Files() (*config.Config, *route.Table)
}

// A Refresher is a [Source] that knows what waits at its own sources only when it has asked them.
type Refresher interface {
	// RefreshSources returns within [backlog.Patience].
	RefreshSources()
}

func refresh(nodes []Source) {
	var wg sync.WaitGroup
	for _, n := range nodes {
		if r, ok := n.(Refresher); ok {
			wg.Go(r.RefreshSources)
		}
	}
	wg.Wait()
}

// A Point is the traffic of a process at one moment. A stream with several ends here counts once.
type Point struct {
	Time    int64 `json:"time"`
	Rate    int64 `json:"rate"`
	Backlog int64 `json:"backlog"`
}

type sample struct {
	time  time.Time
	lives []Live
}

// A Watcher samples the nodes of this process, and publishes what it sees in their folders.
type Watcher struct {
	nodes []Source
	opts  Options
	log   *slog.Logger
	// published is what each node's file holds, and failing whether writing it last failed.
	published []Live
	failing   []bool

	mu      sync.Mutex
	samples []sample
	history []Point
	reload  string

	// reading guards what was last read of the stores, which is reused until readAgain.
	reading   sync.Mutex
	stored    []Sight
	readAgain time.Time
}

// Watch takes a first sample of some nodes. [Watcher.Run] takes the rest.
func Watch(nodes []Source, opts Options, log *slog.Logger) *Watcher {
	w := &Watcher{nodes: nodes, opts: opts, log: log, published: make([]Live, len(nodes)), failing: make([]bool, len(nodes))}
	w.publish(w.Sample())
	return w
}

// Run samples until ctx ends, and then once more.
func (w *Watcher) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second / looksASecond)
	defer ticker.Stop()
	for looks := 1; ctx.Err() == nil; looks++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		visited := slices.DeleteFunc(slices.Clone(w.nodes), func(n Source) bool { return !asked(n.Store().Dir()) })
		refresh(visited)
		if looks%looksASecond == 0 || len(visited) > 0 || ctx.Err() != nil {
			w.publish(w.Sample())
		}
		for _, n := range visited {
			if err := errors.Join(n.Store().FlushLog(), os.Remove(filepath.Join(n.Store().Dir(), askFile))); err != nil && !errors.Is(err, fs.ErrNotExist) {
				w.log.Warn("cannot answer xflow status", "cause", err)
			}
		}
	}
}

// Sample looks at the nodes now.
func (w *Watcher) Sample() []Live {
	next := sample{lives: make([]Live, len(w.nodes))}
	for i, n := range w.nodes {
		next.lives[i] = n.Live()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	next.time = time.Now()
	for i := range next.lives {
		if next.lives[i].Reload = w.reload; len(w.samples) > 0 {
			setRates(next.lives[i].Ends, w.samples[0].lives[i].Ends, max(next.time.Sub(w.samples[0].time), time.Second))
		}
	}
	// The newest sample is replaced until it is a second after the one before, so that visitors do not narrow the rates.
	if n := len(w.samples); n > 1 && w.samples[n-1].time.Sub(w.samples[n-2].time) < 900*time.Millisecond {
		w.samples[n-1] = next
	} else {
		w.samples = append(w.samples[max(n-rateSamples+1, 0):], next)
		w.history = append(w.history[max(len(w.history)-historyPoints+1, 0):], pointOf(next))
	}
	return next.lives
}

func setRates(ends, earlier []End, span time.Duration) {
	for i := range ends {
		e, at := &ends[i], i
		same := func(old End) bool { return old.Key == e.Key && old.Role == e.Role }
		if at >= len(earlier) || !same(earlier[at]) {
			at = slices.IndexFunc(earlier, same)
		}
		if at >= 0 {
			e.Rate = int64(float64(e.Delivered-earlier[at].Delivered) / span.Seconds())
			e.ContentRate = int64(float64(e.Moved.Bytes-earlier[at].Moved.Bytes) / span.Seconds())
			e.RowRate = int64(float64(e.Moved.Rows-earlier[at].Moved.Rows) / span.Seconds())
		}
	}
}

func pointOf(s sample) Point {
	p, counted := Point{Time: s.time.UnixMilli()}, map[Key]bool{}
	for _, role := range []Role{Sender, Recipient, Relay} {
		for _, live := range s.lives {
			for _, e := range live.Ends {
				if e.Role == role && e.Rate+e.Backlog.Bytes > 0 && !counted[e.Key] {
					counted[e.Key], p.Rate, p.Backlog = true, p.Rate+e.Rate, p.Backlog+e.Backlog.Bytes
				}
			}
		}
	}
	return p
}

func (w *Watcher) publish(lives []Live) {
	for i, live := range lives {
		if reflect.DeepEqual(live, w.published[i]) {
			continue
		}
		path := filepath.Join(w.nodes[i].Store().Dir(), liveFile)
		text, err := json.Marshal(live)
		if err == nil {
			err = os.WriteFile(path+".new", text, 0o600)
		}
		if err == nil {
			err = os.Rename(path+".new", path)
		}
		if w.published[i] = live; err != nil {
			// To leave the old one would show a node with a full disk as well.
			w.published[i], _ = Live{}, os.Remove(path)
			if !w.failing[i] {
				w.log.Warn("cannot publish the node's state for xflow status", "node", live.Node, "cause", err)
			}
		}
		w.failing[i] = err != nil
	}
}

// NoteReload keeps why a reload was refused, or with nil that one succeeded.
func (w *Watcher) NoteReload(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reload = ""; err != nil {
		w.reload = err.Error()
	}
}

func (w *Watcher) latest() sample {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.samples[len(w.samples)-1]
}

// Responsive reports whether the nodes still answer.
func (w *Watcher) Responsive() bool { return time.Since(w.latest().time) < staleAfter }

// History returns the points after a Unix time in milliseconds, oldest first.
func (w *Watcher) History(after int64) []Point {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.history), func(p Point) bool { return p.Time <= after })
}

// Folders returns the nodes' stores.
func (w *Watcher) Folders() []Folder {
	folders := make([]Folder, len(w.nodes))
	for i, live := range w.latest().lives {
		folders[i] = Folder{live.Node, w.nodes[i].Store()}
	}
	return folders
}

// Files returns the configuration that is in force.
func (w *Watcher) Files() (*config.Config, *route.Table) { return w.nodes[0].Files() }

// Glance reports on the latest sample without reading the stores, so it lacks
// the counts of what is set aside, the doubts, and streams that the files no longer have.
func (w *Watcher) Glance() *Report { return w.build(make([]Sight, len(w.nodes))) }

// Report asks the nodes' sources what waits at them, and reports on the latest sample.
func (w *Watcher) Report() (*Report, error) {
	// A process that is frozen must go on showing so.
	if w.Responsive() {
		refresh(w.nodes)
		w.Sample()
	}
	return w.report()
}

func (w *Watcher) report() (*Report, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	if start := time.Now(); start.After(w.readAgain) {
		stored := make([]Sight, len(w.nodes))
		for i, n := range w.nodes {
			if err := stored[i].read(n.Store()); err != nil {
				return nil, fmt.Errorf("read %s: %w", n.Store().Dir(), err)
			}
		}
		// Counting a million items takes a while; however often it is asked for, it gets a twentieth of the time.
		w.stored, w.readAgain = stored, start.Add(20*time.Since(start))
	}
	return w.build(slices.Clone(w.stored)), nil
}

// Final is [Watcher.Report] for nodes that have stopped: it reads the stores afresh.
func (w *Watcher) Final() (*Report, error) {
	w.reading.Lock()
	w.readAgain = time.Time{}
	w.reading.Unlock()
	return w.report()
}

func (w *Watcher) build(sights []Sight) *Report {
	for i, live := range w.latest().lives {
		sights[i].Live, sights[i].Running, sights[i].Frozen = live, true, !w.Responsive()
	}
	c, routes := w.Files()
	return Build(c, routes, sights, w.opts, time.Now())
}
