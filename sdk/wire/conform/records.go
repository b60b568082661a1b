package conform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// manyRows is more than fits the buffers that a small sample does.
const manyRows = 20_000

// many returns the case's records, over and over.
func (s *subject) many() *sdk.Rows {
	sample := s.rows().Collect()
	if len(sample) == 0 {
		return s.rows()
	}
	return runOf(s.rows(), slices.Repeat(sample, manyRows/len(sample)+1)...)
}

func (s *subject) transformChecks() []check {
	s.exercise = func(ctx context.Context, in *host.Instance) error {
		_, err := s.apply(ctx, in, s.rows())
		return err
	}
	return []check{
		{"is a pure function", s.pure},
		{"transforms", s.transforms},
		{"keeps the ends of files", s.keepsEnds},
		{"keeps attributes", s.passesAttributes},
		{"awkward values", s.transformsAwkward},
		{"cancellation", s.transformCancelled},
	}
}

func (s *subject) apply(ctx context.Context, in *host.Instance, runs ...*sdk.Rows) (*sdk.Batch, error) {
	b, _, err := s.applyWithAsides(ctx, in, runs...)
	return b, err
}

// applyWithAsides also describes what was set aside.
func (s *subject) applyWithAsides(ctx context.Context, in *host.Instance, runs ...*sdk.Rows) (*sdk.Batch, []string, error) {
	var aside []*wire.Aside
	data, err := borrowing(ctx, in, layout(&sdk.Batch{Rows: runs}), func(d host.Data) (out host.Data, err error) {
		out, aside, err = in.Apply(ctx, "local", d)
		return out, err
	})
	if err != nil {
		return nil, nil, err
	}
	var refused []string
	b, err := sdk.ReadBatch(data)
	if err == nil {
		refused, err = s.asides(aside)
	}
	for i := 0; err == nil && i < len(b.Rows); i++ {
		_, err = records(b.Rows[i])
	}
	if err != nil {
		// Its class must not pass for the plugin's verdict on its input.
		return nil, nil, errors.New("its output is not sound: " + err.Error())
	}
	return b, refused, nil
}

func (s *subject) transforms(ctx context.Context) error {
	in := s.open()
	for _, input := range []struct {
		name string
		runs []*sdk.Rows
	}{{"the sample", []*sdk.Rows{s.rows()}}, {"an empty batch", nil}, {"many records", []*sdk.Rows{s.many(), s.rows()}}} {
		if _, err := s.apply(ctx, in, input.runs...); err != nil {
			return fmt.Errorf("%s: %w", input.name, err)
		}
	}
	return nil
}

func (s *subject) keepsEnds(ctx context.Context) error {
	a, b, c := new(fileOf("a.csv", 1)), new(fileOf("b.csv", 1)), new(fileOf("c.csv", 0))
	first, empty, aborted := *s.rows(), s.rows().Like(), s.rows().Like()
	first.File, first.First = a, true
	empty.File, empty.First = b, true
	aborted.File, aborted.Abort = b, true
	runs := []*sdk.Rows{&first, {Table: sdk.Table{Name: "a"}, File: a, Last: true}, empty, aborted, {File: c, First: true, Last: true}}
	out, err := s.apply(ctx, s.open(), runs...)
	if err == nil {
		err = differUnordered(ends(out.Rows), ends(runs))
	}
	if err != nil {
		return fmt.Errorf("every run must come out, even one with no records or no columns, but: %w", err)
	}
	return nil
}

func ends(runs []*sdk.Rows) (marks []string) {
	for _, run := range runs {
		for mark, set := range map[string]bool{"First": run.First, "Last": run.Last, "Abort": run.Abort} {
			if set && run.File != nil {
				marks = append(marks, fmt.Sprintf("the run marked %s of file %q", mark, run.File.Name))
			}
		}
	}
	return marks
}

func (s *subject) transformsAwkward(ctx context.Context) error {
	_, err := s.apply(ctx, s.open(), awkwardRows(s.rows().Table))
	return s.refusal("a run of nulls, extreme values, updates and deletes", err)
}

func (s *subject) transformCancelled(ctx context.Context) error {
	in, many := s.open(), s.many()
	err := s.cancelSoon(ctx, in, func(ctx context.Context) error {
		_, err := s.apply(ctx, in, many)
		return err
	})
	if err == nil {
		err = s.exercise(ctx, in)
	}
	if err != nil {
		return fmt.Errorf("after a call that was given up: %w", err)
	}
	return s.stopped()
}

func (s *subject) formatterChecks() []check {
	s.exercise = func(ctx context.Context, in *host.Instance) error {
		_, _, err := s.format(ctx, in, nil, s.rows())
		return err
	}
	return []check{{"formats", s.formats}, {"awkward values", s.formatsAwkward}, {"cancellation", s.formatterCancelled}}
}

// format writes runs as one file, which ends in failure if that is not nil.
func (s *subject) format(ctx context.Context, in *host.Instance, failure error, runs ...*sdk.Rows) (file []byte, aside []string, err error) {
	var out bytes.Buffer
	list, err := in.Format(ctx, &out, runs[0].Table, func(yield func(*sdk.Rows, error) bool) {
		for _, run := range runs {
			if !yield(run, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	})
	if err == nil {
		aside, err = s.asides(list)
	}
	return out.Bytes(), aside, err
}

// formats asks that each record leaves a trace: a file grows, or the record is set aside.
func (s *subject) formats(ctx context.Context) error {
	in, sample := s.open(), s.rows().Collect()
	var before []byte
	var asideBefore []string
	for n := range min(len(sample), maxResumes) + 1 {
		file, aside, err := s.format(ctx, in, nil, runOf(s.rows(), sample[:n]...))
		if err != nil {
			return fmt.Errorf("a file of %d records: %w", n, err)
		}
		if n > 0 && bytes.Equal(file, before) && len(aside) == len(asideBefore) {
			return fmt.Errorf("record %d of %d is neither written nor set aside; is the output flushed?", n, n)
		}
		before, asideBefore = file, aside
	}
	if _, _, err := s.format(ctx, in, nil, s.rows(), s.rows().Like(), s.many()); err != nil {
		return fmt.Errorf("a file of many records: %w", err)
	}
	return nil
}

func (s *subject) formatsAwkward(ctx context.Context) error {
	if _, _, err := s.format(ctx, s.open(), nil, awkwardRows(s.rows().Table)); err != nil {
		return fmt.Errorf("a record that cannot be written must be set aside, but nulls, extreme values, updates and deletes gave: %w", err)
	}
	return nil
}

func (s *subject) formatterCancelled(ctx context.Context) error {
	in := s.open()
	_, _, _ = s.format(ctx, in, errStop, s.many())
	if err := s.stopped(); err != nil {
		return err
	}
	in = s.open()
	var files [3][]byte
	for i := range files {
		if i == len(files)-1 {
			_, _, _ = s.format(ctx, in, errStop, s.many())
		}
		var err error
		if files[i], _, err = s.format(ctx, in, nil, s.rows()); err != nil {
			return err
		}
	}
	// A format may hold the time, so only its size is compared.
	if size := len(files[0]); bytes.Equal(files[0], files[1]) && len(files[2]) > size+size/2 {
		return fmt.Errorf("after a call that was given up, the same records make %d bytes in place of %d", len(files[2]), size)
	}
	return nil
}
