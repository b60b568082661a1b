package send

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/parse"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
)

// resumeParsing finishes a batch that a fault or a crash left partly parsed.
func (r *reader) resumeParsing(ctx context.Context) (resumed bool, err error) {
	err = r.parser.Resume(ctx, func(out parse.Output) error {
		resumed = true
		return r.submitParsed(ctx, out)
	})
	return resumed, err
}

// submitParsed submits records that no read of the source is waiting for.
func (r *reader) submitParsed(ctx context.Context, out parse.Output) error {
	d := draftOf(out)
	if out.Last && out.Job != 0 {
		job, err := r.retries.Stored()
		if err != nil {
			return err
		}
		// If its own was cancelled meanwhile, this is another, whose items have not been tried.
		if job != nil && job.Number == out.Job {
			d.job = job
		}
	}
	return r.drafter.submit(ctx, d, service.Data{Bytes: out.Batch})
}

// makeRoom retries records while the aside limit holds a file that is partly
// parsed. A file's retry must wait, as only one can be parsed at a time.
func (r *reader) makeRoom(ctx context.Context) error {
	for {
		if err := r.packer.flush(ctx); err != nil {
			return err
		}
		job, err := r.retries.Next()
		if job == nil || job.First().Body != "" {
			return err
		}
		if err := r.retry(ctx, job); err != nil {
			return err
		}
	}
}

// retry sends a job's items on from the stage that set them aside.
func (r *reader) retry(ctx context.Context, job *aside.Job) error {
	first := job.First()
	if first.Body != "" {
		return r.parser.RetryFile(ctx, job, func(out parse.Output) error { return r.submitParsed(ctx, out) })
	}
	chain, to := r.drafter.transforms.From(first), r.drafter.recipients
	switch kind, block := aside.KindOf(first); kind {
	case sdk.KindExtract:
		return r.refuse(ctx, job, "only its source can give it again; mend it there")
	case aside.KindRoute:
		if !slices.Contains(to, block) {
			return r.refuse(ctx, job, block+" is no longer a recipient")
		}
		chain, to = nil, []string{block}
	case sdk.KindParse:
		parser, err := r.parser.ParserOf(ctx, first)
		if errors.Is(err, parse.ErrNoRetry) {
			return r.refuse(ctx, job, err.Error())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", parser.Stage, err)
		}
		chain = append(transform.Chain{{Stage: parser.Stage, Instance: parser.Instance}}, chain...)
	default:
	}
	batch, err := job.Bytes()
	if err != nil {
		return err
	}
	changes := r.drafter.notes().AsideChanges
	changes.Retrying = first.Stage
	return r.drafter.submitTo(ctx, &draft{Batch: store.Batch{Aside: changes}, job: job}, service.Data{Bytes: batch}, chain, to)
}

// refuse ends a job whose items cannot be retried, and keeps them with why.
func (r *reader) refuse(ctx context.Context, job *aside.Job, why string) error {
	changes := r.drafter.notes().AsideChanges
	job.Refuse(changes, why)
	return r.packer.add(ctx, &draft{Batch: store.Batch{Aside: changes}})
}
