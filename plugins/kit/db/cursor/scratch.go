package cursor

import (
	"os"
	"slices"
)

// listMemory is what all the lists and the spool of a read may have in memory. The map of
// the table that is being polled has more, since it is not read in order.
const listMemory, mapMemory = 4 << 20, 32 << 20

// A room is where some scratches are kept: in memory while some is free, and else in files of a folder.
type room struct {
	dir  string
	free int64
}

// A scratch is bytes that last for one read at most, so they are never synced.
type scratch struct {
	room   *room
	size   int64
	memory []byte
	file   *os.File
}

// An extent is a part of a scratch.
type extent struct{ offset, size int64 }

// grow adds zeros to the end.
func (s *scratch) grow(by int64) error {
	s.size += by
	if s.file == nil && by <= s.room.free {
		s.room.free -= by
		s.memory = append(s.memory, make([]byte, by)...)
		return nil
	}
	if s.file == nil {
		if err := s.spill(); err != nil {
			return err
		}
	}
	return s.file.Truncate(s.size)
}

func (s *scratch) spill() (err error) {
	if err := os.MkdirAll(s.room.dir, 0o700); err != nil {
		return err
	}
	s.file, err = os.CreateTemp(s.room.dir, "")
	if err != nil {
		return err
	}
	_, err = s.file.Write(s.memory)
	s.room.free += int64(len(s.memory))
	s.memory = nil
	return err
}

func (s *scratch) readAt(data []byte, offset int64) error {
	if s.file == nil {
		copy(data, s.memory[offset:])
		return nil
	}
	_, err := s.file.ReadAt(data, offset)
	return err
}

func (s *scratch) writeAt(data []byte, offset int64) error {
	if s.file == nil {
		copy(s.memory[offset:], data)
		return nil
	}
	_, err := s.file.WriteAt(data, offset)
	return err
}

// put appends data.
func (s *scratch) put(data []byte) (extent, error) {
	e := extent{offset: s.size, size: int64(len(data))}
	if err := s.grow(e.size); err != nil {
		return e, err
	}
	return e, s.writeAt(data, e.offset)
}

func (s *scratch) get(e extent) ([]byte, error) {
	data := make([]byte, e.size)
	return data, s.readAt(data, e.offset)
}

// records visits it in order, in pieces of one size.
func (s *scratch) records(size int64, visit func([]byte) error) error {
	const perRead = 2048
	for offset := int64(0); offset < s.size; offset += perRead * size {
		data, err := s.get(extent{offset: offset, size: min(perRead*size, s.size-offset)})
		if err != nil {
			return err
		}
		for record := range slices.Chunk(data, int(size)) {
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// discard frees it. A file that stays is removed when the source next starts.
func (s *scratch) discard() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.room.free += int64(len(s.memory))
	*s = scratch{room: s.room}
}
