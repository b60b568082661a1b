package conform

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

const (
	// pieces is how many different batches the checks of a sink use.
	pieces = 6
	unseen = lack("its writes succeed, but it needs a way to observe what they do")
)

// A sink's checks write one stream between them.
type sink struct {
	*subject
	mark sdk.Mark
	used int
}

func (s *subject) sinkChecks() []check {
	k := &sink{subject: s, mark: sdk.Mark{Stream: "check/" + s.id, Epoch: 1}}
	s.exercise = func(ctx context.Context, in *host.Instance) error { return k.write(ctx, in, k.advance()) }
	return []check{{"writes", k.writes}, {"repeated writes", k.repeats}, {"cancellation", k.cancelled}, {"a new epoch or stream", k.afresh}}
}

// advance moves to the next mark, and returns data that has not been written.
func (s *sink) advance() *sdk.Batch {
	s.mark.Seq++
	s.used++
	switch {
	case sdk.Content(s.Service.Carries) == sdk.ContentFiles:
		return &sdk.Batch{Parts: []sdk.Part{wholeFile(Sample{fmt.Sprintf("check-%s/%d.txt", s.id, s.used), prose(100 * s.used)})}}
	case s.Rows == nil:
		return &sdk.Batch{Rows: []*sdk.Rows{plainRows(s.id, 10*s.used, 3)}}
	}
	all, n := s.Rows.Collect(), (s.used-1)%pieces
	return &sdk.Batch{Rows: []*sdk.Rows{runOf(s.Rows, all[n*len(all)/pieces:(n+1)*len(all)/pieces]...)}}
}

func (s *sink) write(ctx context.Context, in *host.Instance, b *sdk.Batch) error {
	_, err := borrowing(ctx, in, layout(b), func(d host.Data) (host.Data, error) {
		list, err := in.Write(ctx, s.mark, "local", d)
		if err != nil {
			return host.Data{}, err
		}
		items, err := s.asides(list)
		if len(items) > 0 {
			err = fmt.Errorf("the checks need data that it takes, but this was %s", excerpt(items[0], 0))
		}
		return host.Data{}, err
	})
	return err
}

// takesEffect writes new data, and checks that it can then be seen.
func (s *sink) takesEffect(ctx context.Context, in *host.Instance) error {
	// A target need not exist before its first write.
	before, _ := s.observe(ctx)
	if err := s.write(ctx, in, s.advance()); err != nil {
		return err
	}
	// Durable data outlasts the process.
	s.program.Kill()
	after, err := s.observe(ctx)
	if err == nil && slices.Equal(before, after) {
		err = errors.New("a write succeeded, but once its process is killed nothing of it can be seen")
	}
	return err
}

func (s *sink) writes(ctx context.Context) error {
	if s.Rows != nil && s.Rows.Len() < pieces {
		return lack(fmt.Sprintf("it needs a sample of at least %d different records", pieces))
	}
	batches := []*sdk.Batch{{}}
	if sdk.Content(s.Service.Carries) == sdk.ContentFiles {
		dir, data := "check-"+s.id+"/", noise(4<<20+1)
		split, torn := fileOf(dir+"split", len(data)), fileOf(dir+"torn", 100)
		batches = append(batches,
			&sdk.Batch{Parts: []sdk.Part{wholeFile(Sample{dir + "empty", nil}), {File: torn, Data: noise(50)}, {File: split, Data: data[:1]}}},
			&sdk.Batch{Parts: []sdk.Part{{File: torn, Abort: true}, {File: split, Offset: 1, Data: data[1:], Last: true}}})
	}
	in := s.open()
	for _, b := range batches {
		s.mark.Seq++
		if err := s.write(ctx, in, b); err != nil {
			return fmt.Errorf("a batch of %d parts: %w", len(b.Parts), err)
		}
	}
	return s.takesEffect(ctx, in)
}

// again writes the last batch once more, which must change nothing.
func (s *sink) again(ctx context.Context, in *host.Instance, b *sdk.Batch, when string) error {
	want, errWant := s.observe(ctx)
	if err := s.write(ctx, in, b); err != nil {
		return fmt.Errorf("the same mark and batch, %s: %w", when, err)
	}
	got, err := s.observe(ctx)
	if errWant != nil || err != nil {
		return errors.Join(errWant, err)
	}
	if differUnordered(got, want) != nil {
		return fmt.Errorf("the same mark and batch, %s, took effect twice: %w", when, differ(got, want))
	}
	return nil
}

func (s *sink) repeats(ctx context.Context) error {
	in, b := s.open(), s.advance()
	if err := s.write(ctx, in, b); err != nil {
		return err
	}
	if err := s.again(ctx, in, b, "at once"); err != nil && !errors.Is(err, unseen) {
		return err
	}
	s.program.Kill()
	return s.again(ctx, in, b, "after a crash")
}

func (s *sink) cancelled(ctx context.Context) error {
	in, b := s.open(), s.advance()
	before, errBefore := s.observe(ctx)
	if err := s.cancelSoon(ctx, in, func(ctx context.Context) error { return s.write(ctx, in, b) }); err != nil {
		return err
	}
	if err := s.stopped(); err != nil {
		return err
	}
	if err := s.write(ctx, s.open(), b); err != nil {
		return fmt.Errorf("after a write that was given up: %w", err)
	}
	if after, err := s.observe(ctx); errBefore == nil && err == nil && slices.Equal(before, after) {
		return errors.New("a write was given up and then made again, and took no effect")
	}
	return nil
}

// afresh finds a sink that passes over new data because it has had that number.
func (s *sink) afresh(ctx context.Context) error {
	s.mark.Epoch, s.mark.Seq = 2, 0
	if err := s.takesEffect(ctx, s.open()); err != nil {
		return fmt.Errorf("number 1 of a new epoch: %w", err)
	}
	s.mark = sdk.Mark{Stream: s.mark.Stream + "-other", Epoch: 1}
	if err := s.takesEffect(ctx, s.open()); err != nil {
		return fmt.Errorf("number 1 of another stream: %w", err)
	}
	return nil
}

// observe lists what the writes have done: as the case tells, by a scan, or else
// by the files that the settings name.
func (s *sink) observe(ctx context.Context) ([]string, error) {
	if s.Observe != nil {
		text, err := s.Observe(ctx)
		return lines(text), err
	}
	c, in := newContent(), s.open()
	defer in.Close()
	err := in.Scan(ctx, s.rows().Table, func(d host.Data) error { return c.add(d.Bytes) })
	if !errors.Is(err, host.ErrCannotScan) {
		return slices.Sorted(slices.Values(c.items)), err
	}
	var items []string
	err = unseen
	for _, setting := range s.Service.Settings {
		if path, ok := s.Settings[setting.Name].(string); ok && setting.Type == wire.Setting_TYPE_PATH {
			if items, err = appendFiles(items, path); err != nil {
				break
			}
		}
	}
	return items, err
}

// appendFiles describes the files at or below root. Those whose names start with
// a dot are taken for the sink's own.
func appendFiles(items []string, root string) ([]string, error) {
	err := filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case path != root && strings.HasPrefix(e.Name(), ".") && e.IsDir():
			return fs.SkipDir
		case (path != root && strings.HasPrefix(e.Name(), ".")) || !e.Type().IsRegular():
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		sum := sha256.New()
		size, err := io.Copy(sum, f)
		items = append(items, fmt.Sprintf("file %s of %d bytes, digest %.6x", path, size, sum.Sum(nil)))
		return err
	})
	return items, err
}
