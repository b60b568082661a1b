package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

const noSample = lack("it needs a sample file")

// A step is one emit of a parser.
type step struct {
	records, aside []string
	cursor         []byte
	longest        int
}

// itemsOf lists the records of steps, and then what they set aside.
func itemsOf(steps []step) (items []string) {
	var aside []string
	for _, s := range steps {
		items, aside = append(items, s.records...), append(aside, s.aside...)
	}
	return append(items, aside...)
}

func (s *subject) parserChecks() []check {
	s.exercise = func(ctx context.Context, in *host.Instance) error {
		_, err := s.parse(ctx, in, s.firstFile(), nil)
		return err
	}
	return []check{
		{"parses", s.eachFile(s.parses)}, {"resumes from every cursor", s.eachFile(s.parserResumes)},
		{"damaged input", s.parserDamaged}, {"cancellation", s.eachFile(s.parserCancelled)},
	}
}

func (s *subject) firstFile() Sample {
	if len(s.Files) == 0 {
		return Sample{"sample", prose(200)}
	}
	return s.Files[0]
}

// eachFile makes a check that is given each sample, and its steps in small batches.
func (s *subject) eachFile(f func(context.Context, Sample, []step) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if len(s.Files) == 0 {
			return noSample
		}
		for _, file := range s.Files {
			steps, err := s.parse(ctx, s.open(within(small)), file, nil)
			if err == nil {
				err = f(ctx, file, steps)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
		}
		return nil
	}
}

// parse gives a small file in the request and a large one on disk, as xflow does.
func (s *subject) parse(ctx context.Context, in *host.Instance, f Sample, from []byte) ([]step, error) {
	if len(f.Data) <= large.Bytes {
		return s.parsePart(ctx, in, wholeFile(f), "", from)
	}
	return s.parseOnDisk(ctx, in, f, from)
}

func (s *subject) parseOnDisk(ctx context.Context, in *host.Instance, f Sample, from []byte) ([]step, error) {
	path := filepath.Join(s.dir, "spool")
	if err := os.WriteFile(path, f.Data, 0o600); err != nil {
		return nil, err
	}
	return s.parsePart(ctx, in, sdk.Part{File: fileOf(f.Name, len(f.Data)), Last: true}, path, from)
}

func (s *subject) parsePart(ctx context.Context, in *host.Instance, part sdk.Part, path string, from []byte) (steps []step, err error) {
	var number int64
	err = in.Parse(ctx, part, path, from, func(p host.Parsed) (err error) {
		next := step{cursor: p.Cursor}
		for _, run := range p.Rows {
			items, err := records(run)
			if err != nil {
				return err
			}
			for i, row := range run.All() {
				if row.Number != 0 && row.Number <= number {
					return fmt.Errorf("records' numbers must rise, but %d follows %d", row.Number, number)
				}
				number = row.Number
				next.records = append(next.records, fmt.Sprintf("line %d, number %d: %s", row.Line, row.Number, items[i]))
			}
			next.longest = max(next.longest, run.Len())
		}
		next.aside, err = s.asides(p.Aside)
		steps = append(steps, next)
		return err
	})
	return steps, err
}

func (s *subject) parses(ctx context.Context, f Sample, steps []step) error {
	if !slices.ContainsFunc(steps, func(s step) bool { return len(s.records) > 0 }) {
		return errors.New("it gave no records")
	}
	for _, step := range steps {
		if step.longest > small.Rows {
			return fmt.Errorf("it gave a run of %d records, past the batch limit of %d", step.longest, small.Rows)
		}
	}
	whole, err := s.parseOnDisk(ctx, s.open(), f, nil)
	if err == nil {
		err = differ(itemsOf(steps), itemsOf(whole))
	}
	if err != nil {
		return fmt.Errorf("small batches must give the same records as large ones, but %w", err)
	}
	return nil
}

func (s *subject) parserResumes(ctx context.Context, f Sample, steps []step) error {
	s.program.Kill()
	in := s.open(within(small))
	// After a step with no cursor, xflow reads again and skips as many steps.
	again, err := s.parse(ctx, in, f, nil)
	if err == nil && len(again) != len(steps) {
		err = fmt.Errorf("it gave %d runs in place of %d", len(again), len(steps))
	}
	for i := 0; err == nil && i < len(steps); i++ {
		err = differ(itemsOf(again[i:i+1]), itemsOf(steps[i:i+1]))
	}
	if err != nil {
		return fmt.Errorf("read again after a crash, %w", err)
	}
	// Going backwards, no call can lean on what the one before it left in memory.
	for i := len(steps) - 1; i >= 0; i -= len(steps)/maxResumes + 1 {
		if len(steps[i].cursor) == 0 {
			continue
		}
		rest, err := s.parse(ctx, s.open(within(small)), f, steps[i].cursor)
		if err == nil {
			err = differ(itemsOf(rest), itemsOf(steps[i+1:]))
		}
		if err != nil {
			return fmt.Errorf("from cursor %d, %w", i+1, err)
		}
	}
	return nil
}

func (s *subject) parserDamaged(ctx context.Context) error {
	in, f := s.open(), s.firstFile()
	before, errBefore := s.parse(ctx, in, f, nil)
	for _, d := range damages(f.Data) {
		_, err := s.parse(ctx, in, Sample{f.Name, d.Data}, nil)
		if err := s.refusal(d.Name, err); err != nil {
			return err
		}
	}
	after, err := s.parse(ctx, in, f, nil)
	if err == nil {
		err = differ(itemsOf(after), itemsOf(before))
	}
	if err != nil && errBefore == nil {
		return fmt.Errorf("a sound file after damaged ones: %w", err)
	}
	return nil
}

func (s *subject) parserCancelled(ctx context.Context, f Sample, steps []step) error {
	in := s.open(within(small))
	_ = in.Parse(ctx, wholeFile(f), "", nil, func(host.Parsed) error { return errStop })
	if err := s.stopped(); err != nil {
		return err
	}
	in = s.open(within(small))
	_ = in.Parse(ctx, wholeFile(f), "", nil, func(host.Parsed) error { return errStop })
	again, err := s.parse(ctx, in, f, nil)
	if err == nil {
		err = differ(itemsOf(again), itemsOf(steps))
	}
	if err != nil {
		return fmt.Errorf("after a call that was given up, %w", err)
	}
	return nil
}
