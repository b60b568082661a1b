package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// The methods in this file are the steps of work that nobody waits for. No connection
// is kept between two of them, and other comparisons may use the stream meanwhile.

// Reach returns once the recipient answers, however long it is away.
func (v *Verifier) Reach(ctx context.Context) error {
	theirs := &remote{via: v.Via, answers: v.Answers, route: v.Route, patient: true}
	_, err := theirs.Do(ctx, Ask{Op: Settle})
	return err
}

// List returns the names of the source's tables, parents first. Its error is
// [service.ErrCannotScan] for a source that has none to compare.
func (v *Verifier) List(ctx context.Context) (names []string, err error) {
	v.scanner = v.Sender.Scanner()
	defer v.scanner.Close()
	if err := v.listTables(ctx); err != nil {
		return nil, err
	}
	for _, t := range v.tables {
		names = append(names, t.Name)
	}
	return names, nil
}

// Check compares one of the tables that List has named with every load of the recipient, and
// mends it as far as it may. The recipient should have caught up. With an error, the outcome
// has what was done before that.
func (v *Verifier) Check(ctx context.Context, table string, may Remit) (total Outcome, err error) {
	i := slices.IndexFunc(v.tables, func(t sdk.Table) bool { return t.Name == table })
	if i < 0 {
		return total, fmt.Errorf("the source has no table %q", table)
	}
	v.scanner = v.Sender.Scanner()
	defer v.scanner.Close()
	products, err := v.productsOf(ctx, v.tables[i])
	if err != nil {
		return total, err
	}
	for _, load := range v.loads() {
		for _, made := range products {
			outcome, err := v.check(ctx, load, made, may)
			if errors.Is(err, service.ErrCannotScan) {
				outcome, err = Outcome{Skipped: NoTables}, nil
			}
			total = total.plus(outcome)
			if err != nil {
				return total, err
			}
		}
	}
	return total, nil
}

func (v *Verifier) check(ctx context.Context, load *config.Block, made product, may Remit) (Outcome, error) {
	s, err := v.open(ctx, load, made)
	if errors.Is(err, errOfChanges) {
		return Outcome{Skipped: OfChanges}, nil
	}
	if err != nil {
		return Outcome{}, err
	}
	if s == nil {
		return Outcome{Skipped: NoKey}, nil
	}
	defer s.ours.Close()
	m := &mender{
		comparison: s.comparison, sender: v.Sender, batch: v.Route.Pipeline.Batch, may: may, limit: mendRows,
		isBehind: func() (bool, error) { return v.Doubts.IsBehind(made.source.Name) },
	}
	outcome, err := m.run(ctx)
	if err == nil && outcome.Proved() {
		// An older node does not know this step, and has no doubts to end.
		_ = s.comparison.Vouch(ctx)
	}
	outcome.MessageBytes = s.theirs.bytes
	return outcome, err
}
