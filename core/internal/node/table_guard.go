package node

import (
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

func (o *outgoing) newTableGuard() *transform.Guard {
	if o.source == nil {
		return nil
	}
	p := o.part
	return transform.NewGuard(transform.GuardOptions{
		Plan: p.plan, Pipeline: o.pipeline, Extract: o.streams[0].route.Extract, Chain: o.transforms, Source: p.source, Log: o.node.log.With("task", o.task),
		Transform: func(b *config.Block, settings []byte) *service.Instance {
			spec := p.spec(b)
			spec.Settings = settings
			return p.instance(spec)
		},
	})
}
