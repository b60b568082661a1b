package audit

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/core/internal/verify"
)

// longestCountedRead bounds how much of the catch-up before a table counts as the pass's own work.
// Any more is likely to be a backlog, which would have been sent anyway.
const longestCountedRead = time.Minute

// A survey takes the steps of one pass over a stream, and adds up their time.
type survey struct {
	stream   *stream
	verifier verify.Verifier
	// prove says whether rows that are being written must be proved right in a table.
	prove func(table string) bool
	took  time.Duration
}

func (s *stream) survey(prove func(table string) bool) *survey {
	return &survey{stream: s, verifier: s.template, prove: prove}
}

// list returns the names of the source's tables, parents first, once it has caught up.
func (sv *survey) list(ctx context.Context) (names []string, err error) {
	took, err := sv.stream.step(ctx, func(ctx context.Context) (err error) {
		names, err = sv.verifier.List(ctx)
		return err
	})
	// Its catch-up is left out, since that may be a first copy.
	sv.took += took.work
	return names, err
}

// check is a [checker].
func (sv *survey) check(ctx context.Context, t *table, may verify.Remit) (verify.Outcome, error) {
	// An attempt that an operator cuts short may have mended rows.
	attempts := table{}
	took, err := sv.stream.step(ctx, func(ctx context.Context) error {
		may.Prove = sv.prove(t.name)
		outcome, err := sv.verifier.Check(ctx, t.name, may)
		attempts.absorb(outcome)
		return err
	})
	sv.took += took.work + min(took.catchUp, longestCountedRead)
	return attempts.Outcome, err
}
