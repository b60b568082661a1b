package folder

import (
	"context"
	"errors"
	"os"

	"github.com/xflow-etl/xflow/sdk"
)

// Copy sends again each recorded file that is still as it was sent, and as much
// of a partly sent file as Read had reached. Read sends the others itself, when it can.
// The cursor is the key of the last record copied whole.
func (s *source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	if err := s.checkPath(); err != nil {
		return err
	}
	if err := s.missed.begin(s.clock.next()); err != nil {
		return err
	}
	cursor := string(from)
	var passed []record
	p := s.newPacker(func(b *sdk.Batch, _ sdk.Checkpoint) error {
		if err := s.missed.add(passed); err != nil {
			return err
		}
		passed = nil
		return emit(b, []byte(cursor))
	})
	err := s.eachRecord(ctx, recordSpace, func(name string, r record) error {
		if recordKey(name) <= string(from) {
			return nil
		}
		err := s.copyOne(ctx, p, name, r)
		if _, unreadable := errors.AsType[*readError](err); unreadable || errors.Is(err, errChanged) {
			passed, err = append(passed, r), nil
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
	return s.missed.add(passed)
}

// copyOne returns errChanged or a [*readError] for a file that it cannot send as it was.
func (s *source) copyOne(ctx context.Context, p *packer, name string, r record) error {
	if r.Folder {
		return s.sendIfEmpty(p, name)
	}
	if stands, err := s.stands(r); !stands || err != nil {
		return err
	}
	info, err := os.Lstat(s.abs(name))
	if err != nil {
		return &readError{err}
	}
	st := stampOf(info)
	if st.id(name) != r.ID {
		same, err := s.sameContent(ctx, name, st, r)
		if err != nil {
			return err
		} else if !same {
			return errChanged
		}
	}
	end := st.Size
	if r.partial() {
		end = r.Offset
	}
	return p.file(name, st, record{}, end)
}
