package node

import (
	"context"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/audit"
	"github.com/xflow-etl/xflow/core/internal/backlog"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/status"
)

// A source is what watches over an extract block beside its task. A transforming hub's task has none.
type source struct {
	extract *config.Block
	auditor *audit.Auditor
	gauge   *backlog.Gauge
	// idle is set in a node that runs only to answer a command, and so starts no work of its own.
	idle bool
}

func newSource(e *env, p *pipeline, t *send.Task, routes []*route.Stream) *source {
	extract := routes[0].Extract
	opts := audit.Options{
		Via: e.link, Answers: &e.answers, Scratch: e.scratch(), Store: e.store, Doubts: p.blocks.Doubts(extract), Log: e.log, Once: e.once,
	}
	for _, r := range routes {
		opts.Recipients = append(opts.Recipients, t.To(r.To))
	}
	return &source{extract: extract, auditor: audit.New(opts), gauge: backlog.NewGauge(t), idle: p.idle}
}

// start runs it in wg, until ctx ends.
func (s *source) start(ctx context.Context, wg *sync.WaitGroup) {
	wg.Go(func() { s.gauge.Run(ctx) })
	if !s.idle {
		wg.Go(func() { s.auditor.Run(ctx) })
	}
}

// sources returns those of the pipeline's tasks.
func (p *pipeline) sources() (sources []*source) {
	for _, t := range p.tasks {
		if t.source != nil {
			sources = append(sources, t.source)
		}
	}
	return sources
}

// askHealing is called when an extract block has asked for it.
func (p *pipeline) askHealing(extract *config.Block) {
	for _, s := range p.sources() {
		if s.extract == extract {
			s.auditor.Wake()
		}
	}
}

// RefreshSources asks the node's sources what waits at them, so that [Node.Live] has it for a while.
func (n *Node) RefreshSources() {
	var wg sync.WaitGroup
	for _, t := range n.view().tasks {
		if t.source != nil {
			wg.Go(t.source.gauge.Refresh)
		}
	}
	wg.Wait()
}

// sourceBacklogs returns, by task, what the sources that have lately been asked have told.
func (v *view) sourceBacklogs() (backlogs map[string]status.SourceBacklog) {
	for name, t := range v.tasks {
		if t.source == nil {
			continue
		}
		reading, known := t.source.gauge.Latest()
		if !known {
			continue
		}
		if backlogs == nil {
			backlogs = map[string]status.SourceBacklog{}
		}
		backlogs[name] = status.SourceBacklogOf(reading)
	}
	return backlogs
}
