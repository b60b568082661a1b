package site

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/backlog"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/status"
)

// stoppedPatience is how long the source of a node that is not running has to answer.
const stoppedPatience = 3 * time.Second

// A Prober asks the sources of nodes that are not running what waits at them. It reads
// nothing from them, and changes no state. It is closed after use.
type Prober struct {
	Config *config.Config
	// StartPlugins is called once, and only if there is a source to ask.
	StartPlugins func(context.Context) (*service.Manager, error)

	services *service.Manager
	startErr error
	// sources is by node.
	sources map[string][]config.Source
}

// Probe fills in the [status.Live.Sources] of those sights whose nodes are stopped. folders has the state of each sight.
func (p *Prober) Probe(ctx context.Context, folders []status.Folder, sights []status.Sight) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i, f := range folders {
		// A node's own folder comes before those of the processes that relay for it.
		own := slices.IndexFunc(folders, func(other status.Folder) bool { return other.Node == f.Node }) == i
		if !own || sights[i].Running {
			continue
		}
		sights[i].Sources = map[string]status.SourceBacklog{}
		for _, source := range p.sourcesAt(ctx, f.Node) {
			wg.Go(func() {
				if reading, tells := p.read(ctx, f, source); tells {
					mu.Lock()
					defer mu.Unlock()
					sights[i].Sources[source.Pipeline.Task(source.Block)] = status.SourceBacklogOf(reading)
				}
			})
		}
	}
	wg.Wait()
}

// sourcesAt evaluates a node's extracts of records, the first time that it is asked.
func (p *Prober) sourcesAt(ctx context.Context, node string) []config.Source {
	if sources, known := p.sources[node]; known {
		return sources
	}
	if !slices.ContainsFunc(p.Config.Pipelines, func(c *config.Pipeline) bool { return c.MayReadRecords(node) }) {
		return nil
	}
	if p.sources == nil {
		p.sources = map[string][]config.Source{}
		p.services, p.startErr = p.StartPlugins(ctx)
	}
	if p.startErr == nil {
		p.sources[node] = p.Config.Sources(ctx, node, p.services)
	}
	return p.sources[node]
}

func (p *Prober) read(ctx context.Context, f status.Folder, source config.Source) (backlog.Reading, bool) {
	if source.Problem != "" {
		return backlog.Reading{Err: errors.New("its settings cannot be read here: " + source.Problem)}, true
	}
	plan := &config.Plan{Node: p.Config.Node(f.Node), Settings: map[*config.Block][]byte{source.Block: source.Settings}}
	set := blocks.NewSet(blocks.Options{Plan: plan, Pipeline: source.Pipeline, Store: f.Store, Services: p.services})
	instance := set.Onlooker(source.Block)
	reading, tells := backlog.Read(ctx, instance, stoppedPatience)
	// One that has not answered may be slow to close too, and then ends with its process.
	closed := make(chan struct{})
	go func() {
		set.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
	return reading, tells
}

// Close stops the plugins.
func (p *Prober) Close() {
	if p.services != nil {
		p.services.Close()
	}
}
