package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/link"
)

type reload struct {
	files *link.Files
	done  chan error
}

// Reload puts a running node under new files. Only the pipelines whose work at
// this node has changed are stopped and started; its brokers stay as they are.
func (n *Node) Reload(ctx context.Context, opts Options) error {
	r := reload{files: opts.files(), done: make(chan error, 1)}
	select {
	case n.reloads <- r:
		return <-r.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) reload(files *link.Files) error {
	// A retire or resync must not change streams that a new pipeline has already read.
	defer n.requests.pauseAlterations()()
	var kept, stopped []*pipeline
	for _, p := range n.view().pipelines {
		if slices.ContainsFunc(files.Config.Pipelines, func(next *config.Pipeline) bool { return n.digest(files, next) == p.digest }) {
			kept = append(kept, p)
			continue
		}
		n.env.log.Info("stopping a pipeline that has changed", "pipeline", p.config.Name)
		p.stop()
		stopped = append(stopped, p)
	}
	// As at a start, a retry that was cut short ends before newer data can pass it.
	err := errors.Join(n.adopt(files, kept), n.env.retries.Poll())
	for _, p := range stopped {
		for _, in := range p.streams {
			in.Abandon()
		}
	}
	for _, p := range n.view().pipelines {
		if slices.Contains(kept, p) {
			continue
		}
		n.env.log.Info("starting a pipeline", "pipeline", p.config.Name)
		for _, in := range p.streams {
			in.Greet()
		}
	}
	return err
}

// digest stands for all that the node does for a pipeline, and is empty if that is only to relay.
func (n *Node) digest(files *link.Files, p *config.Pipeline) string {
	if n.env.relayOnly {
		return ""
	}
	var text strings.Builder
	for _, s := range files.Routes.Streams {
		if s.Pipeline == p && (s.From == n.Name() || s.To == n.Name()) {
			first, _ := s.Forward(s.From)
			fmt.Fprintln(&text, s.Name(), s.Path, s.Onward, first)
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return text.String() + files.Plan.Digest(p)
}

// adopt makes the view of files the current one. It takes over the pipelines in kept. One that
// cannot be made is left out, and the others run.
func (n *Node) adopt(files *link.Files, kept []*pipeline) error {
	e := n.env
	v := &view{Files: files, tasks: map[string]outbound{}, streams: map[string]inbound{}}
	var failures error
	for _, c := range files.Config.Pipelines {
		digest := n.digest(files, c)
		if digest == "" {
			continue
		}
		if i := slices.IndexFunc(kept, func(p *pipeline) bool { return p.digest == digest }); i >= 0 {
			v.add(kept[i], c.Audit)
			continue
		}
		p, err := newPipeline(e, files, c, digest)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("pipeline %q: %w", c.Name, err))
			continue
		}
		v.add(p, c.Audit)
	}
	if old := n.view(); old != nil {
		v.subscriptions = slices.Clone(old.subscriptions)
	}
	for _, r := range files.Routes.Streams {
		for _, s := range e.link.Brokers.Subscriptions(r) {
			if (s.Queue.Relay || !e.relayOnly) && !slices.Contains(v.subscriptions, s) {
				v.subscriptions = append(v.subscriptions, s)
			}
		}
	}
	e.link.Adopt(files)
	e.quota.Configure(files.Plan.AsideLimit, len(files.Config.Nodes) > 1)
	e.retries.Track(v.retryQueues(), v.menders())
	e.view.Store(v)
	return errors.Join(failures, reportLeftovers(e.store, e.log, v))
}
