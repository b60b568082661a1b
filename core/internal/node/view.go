package node

import (
	"context"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// A view is a node under one reading of the files. It never changes; a reload
// makes another, which shares the pipelines that are the same.
type view struct {
	*link.Files
	pipelines []*pipeline
	// tasks is by the task's name, and streams by the stream's.
	tasks   map[string]outbound
	streams map[string]inbound
	// subscriptions lists the queues to consume, those of earlier views first.
	subscriptions []link.Subscription
}

// An outbound is a task, with what others need of its pipeline.
type outbound struct {
	*send.Task
	life   context.Context //nolint:containedctx // It is the pipeline's.
	blocks *blocks.Set
	// source is nil at a transforming hub.
	source *source
}

// An inbound is a receiving end, with what others need of its pipeline.
type inbound struct {
	*receive.Stream
	life      context.Context //nolint:containedctx // It is the pipeline's.
	responder *verify.Responder
}

// add takes a pipeline, which may run under earlier files, with the audit that the present ones give it.
func (v *view) add(p *pipeline, audit *config.Audit) {
	for _, s := range p.sources() {
		s.auditor.Configure(audit)
	}
	v.pipelines = append(v.pipelines, p)
	for _, t := range p.tasks {
		v.tasks[t.Name()] = t
	}
	for _, in := range p.streams {
		v.streams[in.Route().Name()] = in
	}
}

// pipeline returns the one with an id, or nil.
func (v *view) pipeline(id string) *pipeline {
	for _, p := range v.pipelines {
		if p.config.ID == id {
			return p
		}
	}
	return nil
}

// recipient returns the running side of a task's stream to a node, or nil.
func (v *view) recipient(task, node string) *send.Recipient {
	t, ok := v.tasks[task]
	if !ok {
		return nil
	}
	return t.To(node)
}

// catchUpTwoWay returns once a peer has all that this node's two-way pipelines had for it.
func (v *view) catchUpTwoWay(ctx context.Context, peer string) error {
	for _, t := range v.tasks {
		if to := t.To(peer); to != nil && to.HasSource() && to.Route.Pipeline.TwoWay() {
			if err := to.CatchUp(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) retryQueues() (queues []*aside.Queue) {
	for _, t := range v.tasks {
		queues = append(queues, t.Retries())
	}
	for _, in := range v.streams {
		queues = append(queues, in.Retries())
	}
	return queues
}

func (v *view) menders() (menders []*aside.Mender) {
	for _, p := range v.pipelines {
		if p.target != nil {
			menders = append(menders, p.target.Mender())
		}
	}
	return menders
}
