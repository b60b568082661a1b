package conform

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// maxCuts bounds the batches that a sample is cut into.
const maxCuts = 20

// pure gives a transform the same records in each way that a node may. It must be the
// first check to give it any, or one that drops what it has seen would drop them every time.
func (s *subject) pure(ctx context.Context) error {
	in, sample := s.open(), s.rows()
	first, err := s.outcome(ctx, in, sample)
	if err != nil {
		return skip("it does not transform the sample")
	}
	var pieces []*sdk.Rows
	for records := range slices.Chunk(sample.Collect(), sample.Len()/maxCuts+1) {
		pieces = append(pieces, runOf(sample, records...))
	}
	slices.Reverse(pieces)
	repeat := func(how string, want []string, in *host.Instance, batches ...*sdk.Rows) error {
		again, err := s.outcome(ctx, in, batches...)
		if err == nil {
			err = differUnordered(again, want)
		}
		if err != nil {
			return fmt.Errorf("xflow gives the same records again after a crash, in a fresh copy and in a retry, so they must always come out the same; but %s, %w", how, err)
		}
		return nil
	}
	if err := repeat("the second time", first, in, sample); err != nil {
		return err
	}
	if err := repeat("in smaller batches and another order", first, in, pieces...); err != nil {
		return err
	}
	twice := runOf(sample, slices.Repeat(sample.Collect(), 2)...)
	if err := repeat("twice in one batch", slices.Repeat(first, 2), in, twice); err != nil {
		return err
	}
	// A transform may refuse nulls, and is then not asked again.
	mixed := withRepeatsAndNulls(sample)
	if together, err := s.outcome(ctx, in, runOf(sample, mixed...)); err == nil {
		var alone []*sdk.Rows
		for _, row := range slices.Backward(mixed) {
			alone = append(alone, runOf(sample, row))
		}
		if err := repeat("apart from repeats and nulls that stood beside them", together, in, alone...); err != nil {
			return err
		}
	}
	s.program.Kill()
	return repeat("in a new process", first, s.open(), sample)
}

// withRepeatsAndNulls returns a sample's first records, each followed by itself and then by
// one that is null but for its first column and its key.
func withRepeatsAndNulls(sample *sdk.Rows) (mixed []sdk.Row) {
	records := sample.Collect()
	for _, row := range records[:min(len(records), maxCuts/3)] {
		blank := row
		blank.Values = slices.Clone(row.Values)
		for i, c := range sample.Table.Columns {
			if i > 0 && !slices.Contains(sample.Table.Key, c.Name) {
				blank.Values[i] = sdk.Null()
			}
		}
		mixed = append(mixed, row, row, blank)
	}
	return mixed
}

// outcome gives a transform each run as a batch, and describes what comes out or is set aside.
func (s *subject) outcome(ctx context.Context, in *host.Instance, runs ...*sdk.Rows) ([]string, error) {
	var items []string
	for _, run := range runs {
		out, aside, err := s.applyWithAsides(ctx, in, run)
		if err != nil {
			return nil, err
		}
		items = append(items, aside...)
		for _, made := range out.Rows {
			// They have been found sound.
			described, _ := records(made)
			items = append(items, described...)
		}
	}
	return items, nil
}
