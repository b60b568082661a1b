package conform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// maxResumes bounds the places from which a large sample is resumed.
const maxResumes = 50

// state is what a source's checkpoints have stored.
type state map[string][]byte

// page gives two entries at a time, so that the plugin must turn pages.
func (s state) page(_ context.Context, prefix, after []byte) (*wire.StatePage, error) {
	page := &wire.StatePage{}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if !bytes.HasPrefix([]byte(key), prefix) || (len(after) > 0 && key <= string(after)) {
			continue
		}
		if page.More = len(page.Entries) == 2; page.More {
			break
		}
		page.Entries = append(page.Entries, &wire.StateEntry{Key: []byte(key), Value: s[key]})
	}
	return page, nil
}

// A source's checks share one reading of it, in order: those that acknowledge come last.
type source struct {
	*subject
	// want is all that it holds.
	want []string
	// state, acks and finishes are what the crashing reading has stored.
	state          state
	acks, finishes [][]byte
	resumed        bool
}

const notRead = skip("it has not been read to its end")

func (s *subject) sourceChecks() []check {
	src := &source{subject: s, state: state{}}
	s.exercise = func(ctx context.Context, in *host.Instance) error { return in.Read(ctx, stopAtOnce) }
	return []check{
		{"reads", src.reads}, {"keeps what is not acknowledged", src.keeps}, {"cancellation", src.cancelled}, {"backlog", src.backlog},
		{"resumes from every checkpoint", src.resumes}, {"copies", src.copies}, {"repeated acknowledgements", src.repeats},
	}
}

func stopAtOnce(host.Emitted) error { return errStop }

// fresh returns an instance with no state, whose batches are never acknowledged.
func (s *source) fresh() (*host.Instance, error) {
	dir, err := os.MkdirTemp(s.dir, "fresh-")
	return s.open(within(small), func(spec *host.Spec) { spec.DataDir = dir }), err
}

// stored returns an instance that sees the state as it is now.
func (s *source) stored() *host.Instance {
	return s.open(within(small), func(spec *host.Spec) { spec.State = maps.Clone(s.state).page })
}

// into returns an emit that adds to c, and then calls each.
func (s *source) into(c *content, each func(host.Emitted) error) func(host.Emitted) error {
	return func(e host.Emitted) error {
		items, err := s.asides(e.Aside)
		if c.items = append(c.items, items...); err == nil {
			err = c.add(e.Batch.Bytes)
		}
		if err == nil && each != nil {
			err = each(e)
		}
		if err == nil {
			e.Batch.Release()
		}
		return err
	}
}

func (s *source) readFresh(ctx context.Context) ([]string, error) {
	in, err := s.fresh()
	c := newContent()
	if err == nil {
		err = in.Read(ctx, s.into(c, nil))
	}
	if err == nil && len(c.files)+len(c.copies) > 0 {
		err = errors.New("it has caught up, but has not marked the end of a file as Last or Abort")
	}
	return c.items, err
}

func (s *source) reads(ctx context.Context) error {
	items, err := s.readFresh(ctx)
	if err != nil {
		return err
	}
	if s.want = items; len(items) == 0 {
		return lack("it gave nothing; it needs settings under which it holds some data")
	}
	return nil
}

func (s *source) keeps(ctx context.Context) error {
	if s.want == nil {
		return notRead
	}
	again, err := s.readFresh(ctx)
	if err == nil {
		err = differUnordered(again, s.want)
	}
	if err != nil {
		s.want = nil
		return fmt.Errorf("a batch is not durable until it is acknowledged, but read again after a crash %w", err)
	}
	return nil
}

func (s *source) cancelled(ctx context.Context) error {
	if s.want == nil {
		return notRead
	}
	in, err := s.fresh()
	if err != nil {
		return err
	}
	if err := in.Read(ctx, stopAtOnce); !errors.Is(err, errStop) {
		return errors.Join(errors.New("it gave nothing"), err)
	}
	if err := s.stopped(); err != nil {
		return err
	}
	if in, err = s.fresh(); err != nil {
		return err
	}
	return errors.Join(s.cancelSoon(ctx, in, in.Wait), s.stopped())
}

// resumes kills the plugin after each batch, as it reads the next.
func (s *source) resumes(ctx context.Context) error {
	if s.want == nil {
		return notRead
	}
	c := newContent()
	for crashes, given := 0, 0; !s.resumed; crashes++ {
		in := s.stored()
		// Owed tokens come before the first Read.
		for ; given < len(s.acks); given++ {
			if err := in.Ack(ctx, s.acks[given]); err != nil {
				return fmt.Errorf("acknowledge after a crash: %w", err)
			}
		}
		err := in.Read(ctx, s.into(c, func(e host.Emitted) error {
			if s.store(e); crashes >= maxResumes {
				return nil
			}
			s.program.Kill()
			return errStop
		}))
		if s.resumed = err == nil; err != nil && !errors.Is(err, errStop) {
			return fmt.Errorf("after checkpoint %d: %w", crashes, err)
		}
	}
	if err := differUnordered(c.items, s.want); err != nil {
		s.resumed = false
		return fmt.Errorf("with a crash after each checkpoint, %w", err)
	}
	return nil
}

func (s *source) store(e host.Emitted) {
	for _, entry := range e.State {
		if s.state[string(entry.Key)] = entry.Value; entry.Deleted {
			delete(s.state, string(entry.Key))
		}
	}
	if len(e.Ack) > 0 {
		s.acks = append(s.acks, e.Ack)
	}
	if len(e.Finish) > 0 {
		s.finishes = append(s.finishes, e.Finish)
	}
}

// copies makes a fresh copy whole, and then a batch at a time from each cursor.
func (s *source) copies(ctx context.Context) error {
	if !s.resumed {
		return notRead
	}
	in := s.stored()
	if can, err := in.Copies(ctx); err != nil {
		return err
	} else if !can {
		return skip("it cannot be read again")
	}
	whole, pieces := newContent(), newContent()
	if err := in.Copy(ctx, nil, s.into(whole, nil)); err != nil {
		return err
	}
	// A source that takes acknowledgements may have discarded some.
	if err := differUnordered(whole.items, s.want); err != nil && len(s.acks) == 0 {
		return fmt.Errorf("beside what was read, %w", err)
	}
	var cursor []byte
	for n, err := 0, errStop; err != nil; n++ {
		err = in.Copy(ctx, cursor, s.into(pieces, func(e host.Emitted) error {
			if cursor = e.Cursor; n >= maxResumes {
				return nil
			}
			return errStop
		}))
		if err != nil && !errors.Is(err, errStop) {
			return fmt.Errorf("from cursor %d: %w", n, err)
		}
	}
	if err := differUnordered(pieces.items, whole.items); err != nil {
		return fmt.Errorf("going on from each cursor, %w", err)
	}
	return nil
}

func (s *source) repeats(ctx context.Context) error {
	if !s.resumed {
		return notRead
	}
	in := s.stored()
	for _, token := range s.acks {
		if err := errors.Join(in.Ack(ctx, token), in.Ack(ctx, token)); err != nil {
			return fmt.Errorf("a token may come twice, but Ack gave: %w", err)
		}
	}
	for _, token := range slices.Backward(slices.Concat(s.finishes, s.finishes)) {
		if err := in.Finish(ctx, token); err != nil {
			return fmt.Errorf("a token may come twice and out of order, but Finish gave: %w", err)
		}
	}
	c := newContent()
	if err := in.Read(ctx, s.into(c, nil)); err != nil {
		return err
	}
	if err := differ(c.items, nil); err != nil {
		return fmt.Errorf("with all acknowledged there is nothing new to read, but %w", err)
	}
	return nil
}
