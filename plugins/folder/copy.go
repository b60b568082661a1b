package folder

import (
	"context"
	"errors"
	"os"

	"github.com/xflow-etl/xflow/sdk"
)

// Copy sends again each recorded file that is still as it was sent, and as much
// of a partly sent file as Read had reached. Read sends the changed ones itself.
// The cursor is the key of the last record copied whole.
func (s *source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	cursor := string(from)
	p := s.newPacker(func(b *sdk.Batch, _ sdk.Checkpoint) error { return emit(b, []byte(cursor)) })
	err := s.eachRecord(ctx, recordSpace, func(name string, r record) error {
		if recordKey(name) <= string(from) {
			return nil
		}
		err := s.copyOne(p, name, r)
		cursor = recordKey(name)
		return err
	})
	if err != nil {
		return err
	}
	return p.flush()
}

func (s *source) copyOne(p *packer, name string, r record) error {
	if r.Folder {
		return s.sendIfEmpty(p, name)
	}
	info, err := os.Lstat(s.abs(name))
	if gone(err) {
		return nil
	} else if err != nil {
		return err
	}
	st := stampOf(info)
	if st.id(name) != r.ID {
		return nil
	}
	end := st.Size
	if r.partial() {
		end = r.Offset
	}
	if err := p.file(name, st, record{}, end); !errors.Is(err, errChanged) {
		return err
	}
	return nil
}
