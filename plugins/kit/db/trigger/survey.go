package trigger

import (
	"context"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
)

// survey gives each table the triggers that it should have, and orders the copies that are needed.
func survey(ctx context.Context, b block, conn buffer.Conn, planner capture.Planner, f *flight) (*site, error) {
	// The shape is taken first, so that no change can slip between it and the survey.
	began := time.Now()
	shape, err := conn.Shape(ctx)
	if err != nil {
		return nil, err
	}
	labels, err := marks.Labels(ctx, conn)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(ctx, b, conn, planner)
	if err != nil {
		return nil, err
	}
	at := &site{
		block: b, conn: conn, queue: queue{conn: conn, flight: f}, shape: shape, labels: labels, checked: began,
		watched: map[string]*watched{}, renamed: map[string][]*watched{},
	}
	in, err := newInstaller(ctx, at, p)
	if err != nil {
		return nil, err
	}
	for _, u := range p.Units {
		if err := in.watch(ctx, u); err != nil {
			return nil, fmt.Errorf("capture table %q: %w", u.Local.Name, err)
		}
	}
	if err := in.finish(ctx); err != nil {
		return nil, err
	}
	if in.setUp {
		if err := warnOfShortfalls(ctx, at); err != nil {
			return nil, err
		}
	}
	if len(at.ordered) == 0 && p.Refusal != nil {
		return nil, p.Refusal
	}
	for _, w := range at.ordered {
		w.legacy().Describe(w.Unit)
	}
	return at, p.Report(ctx, b.env)
}

func warnOfShortfalls(ctx context.Context, at *site) error {
	limited, ok := at.conn.(buffer.Limited)
	if !ok {
		return nil
	}
	warnings, err := limited.Shortfalls(ctx)
	for _, warning := range warnings {
		at.block.env.Log.Warn(warning)
	}
	return err
}
