package files

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
)

// Copy sends again each recorded file that is still as it was sent, and as much
// of a partly sent file as Read had reached. Read sends the others itself, when it can.
// The cursor is the key of the last record copied whole.
func (s *Source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	if err := checkTop(ctx, s.store); err != nil {
		return err
	}
	if err := s.history.missed.begin(s.history.clock.next()); err != nil {
		return err
	}
	cursor := string(from)
	var passed []namedRecord
	p := s.newPacker(func(b *sdk.Batch, _ sdk.Checkpoint) error {
		if err := s.history.missed.add(passed); err != nil {
			return err
		}
		passed = nil
		return emit(b, []byte(cursor))
	})
	err := s.history.each(ctx, recordSpace, func(name string, r record) error {
		if recordKey(name) <= string(from) {
			return nil
		}
		err := s.copyOne(ctx, p, name, r)
		if isFileFault(err) {
			passed = append(passed, namedRecord{name: name, record: r})
			err = nil
		}
		cursor = recordKey(name)
		return err
	})
	if err == nil {
		err = p.flush()
	}
	if err != nil {
		return err
	}
	return s.history.missed.add(passed)
}

// checkTop keeps a copy from passing over every file of a store that is out of reach.
func checkTop(ctx context.Context, store Store) error {
	if checker, ok := store.(Checker); ok {
		return checker.Check(ctx)
	}
	_, err := store.List(ctx, ".")
	return err
}

// copyOne returns [ErrChanged] or a [*readError] for a file that it cannot send as it was.
func (s *Source) copyOne(ctx context.Context, p *packer, name string, r record) error {
	if r.Folder {
		return s.copyFolder(ctx, p, name)
	}
	if valid, err := s.history.isValid(r); !valid || err != nil {
		return err
	}
	info, err := s.store.Stat(ctx, name)
	if err != nil {
		return readFault(ctx, err)
	}
	st := stampOf(info)
	if st.id(name) != r.ID {
		same, err := sameContent(ctx, s.store, name, st, r)
		if err != nil {
			return err
		} else if !same {
			return ErrChanged
		}
	}
	end := st.Size
	if r.partial() {
		end = r.Offset
	}
	return p.file(ctx, name, st, record{}, end)
}

func (s *Source) copyFolder(ctx context.Context, p *packer, name string) error {
	if !s.selection.takesEmptyFolders() {
		return nil
	}
	entries, err := s.store.List(ctx, name)
	if err != nil || len(entries) > 0 {
		// A scan reports a folder that cannot be read.
		return ctx.Err()
	}
	return p.emptyFolder(name)
}
