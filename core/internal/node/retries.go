package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/parse"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
)

// retries hands out the jobs of one end of a stream.
type retries struct {
	store *store.Store
	place store.Place
	wake  signal
	duty
}

func (n *Node) newRetries(at store.Place, wake signal) *retries {
	return &retries{store: n.store, place: at, wake: wake}
}

// next returns the job to do, or nil.
func (r *retries) next() (*aside.Job, error) {
	asked := r.asked.Load()
	if asked == r.answered.Load() {
		return nil, nil
	}
	job, err := r.job()
	if job == nil && err == nil {
		r.answered.Store(asked)
	}
	return job, err
}

func (r *retries) job() (*aside.Job, error) {
	number, items, err := r.store.NextRetry(r.place)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return &aside.Job{Number: number, Items: items}, nil
}

// pollRetries finds the items that have been marked, by this process or another.
func (n *Node) pollRetries() error {
	places, err := n.store.RetriesAsked()
	for _, at := range places {
		r := n.view().retries[at]
		if r == nil {
			err = errors.Join(err, n.store.CancelRetry(at, "the files here no longer have its stream, so it cannot be retried"))
			continue
		}
		r.asked.Add(1)
		r.wake.raise()
	}
	return err
}

func (n *Node) countAside() error {
	items, err := n.store.CountAsides(store.AsideFilter{})
	if err == nil {
		n.asideCount.Store(int64(items))
	}
	return err
}

var errAsideFull = errors.New("has reached its aside_limit")

// roomAside returns an error if the node may set nothing more aside.
func (n *Node) roomAside() error {
	limit := n.view().plan.AsideLimit
	if n.asideCount.Load() < limit {
		return nil
	}
	if err := n.countAside(); err != nil || n.asideCount.Load() < limit {
		return err
	}
	return fmt.Errorf("what is set aside at %s %w of %d items; retry or drop some with xflow aside", n.name, errAsideFull, limit)
}

// makeRoom retries records while the aside limit holds a file that is partly
// parsed. A file's retry must wait, as only one can be parsed at a time.
func (o *outgoing) makeRoom(ctx context.Context) error {
	for o.bodies.flush(ctx) {
		job, err := o.retries.next()
		if job == nil || job.First().Body != "" {
			return err
		}
		if err := o.retry(ctx, job); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// retry sends a job's items on from the stage that set them aside.
func (o *outgoing) retry(ctx context.Context, job *aside.Job) error {
	first := job.First()
	if first.Body != "" {
		return o.parser.RetryFile(ctx, job, func(out parse.Output) error { return o.sendParsed(ctx, out) })
	}
	chain, to := o.transforms.From(first), o.recipients
	switch kind, block := aside.KindOf(first); kind {
	case sdk.KindExtract:
		return o.refuse(ctx, job, "only its source can give it again; mend it there")
	case aside.KindRoute:
		if chain, to = nil, []string{block}; o.stream(block) == nil {
			return o.refuse(ctx, job, block+" is no longer a recipient")
		}
	case sdk.KindParse:
		parser, err := o.parser.ParserOf(ctx, first)
		if errors.Is(err, parse.ErrNoRetry) {
			return o.refuse(ctx, job, err.Error())
		} else if err != nil {
			return fmt.Errorf("%s: %w", parser.Stage, err)
		}
		chain = append(transform.Chain{{Stage: parser.Stage, Instance: parser.Instance}}, chain...)
	default:
	}
	batch, err := job.Bytes()
	if err != nil {
		return err
	}
	changes := o.ledger.Notes(o.origin).AsideChanges
	changes.Retrying = first.Stage
	return o.send(ctx, &draft{Batch: store.Batch{Aside: changes}, job: job}, service.Data{Bytes: batch}, chain, to)
}

func (o *outgoing) refuse(ctx context.Context, job *aside.Job, why string) error {
	changes := o.ledger.Notes(o.origin).AsideChanges
	job.Refuse(changes, why)
	return o.bodies.add(ctx, &draft{Batch: store.Batch{Aside: changes}})
}

// retry applies a job's items, from the stage that set them aside. Its mark is
// of a stream of its own, in which each job is an epoch.
func (in *incoming) retry(ctx context.Context, job *aside.Job) error {
	start := time.Now()
	batch, err := job.Bytes()
	if err != nil {
		return err
	}
	first := job.First()
	w := in.newWriting(sdk.Mark{Stream: in.route.Name() + "/retry", Epoch: uint64(job.Number), Seq: 1})
	defer w.release()
	w.chain, w.retrying = w.chain.From(first), first.Stage
	if kind, block := aside.KindOf(first); kind != sdk.KindTransform {
		w.chain, w.sinks = nil, in.target.sinksNamed(block)
	}
	if len(w.sinks) == 0 {
		err = sdk.Lost(errors.New("its load block is no longer here"))
	} else {
		err = w.write(ctx, service.Data{Bytes: batch})
	}
	switch {
	case errors.Is(err, sdk.ErrLost):
		w.notes = in.ledger.Notes(in.route.Origin)
		job.Refuse(w.notes.AsideChanges, err.Error())
	case err != nil:
		return err
	default:
		job.End(w.notes.AsideChanges)
	}
	if err := in.node.store.Applied(nil, w.notes.AsideChanges); err != nil {
		return err
	}
	in.noteRetried(job, w.notes.AsideChanges, time.Since(start))
	return nil
}
