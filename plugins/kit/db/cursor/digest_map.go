package cursor

import (
	"encoding/binary"
	"slices"
)

// A slot has the latest digest that was sent of a row. It is empty if its id is 0.
type slot struct {
	digest
	// met is the row's rank in the present poll, or bottom if that has not met it.
	met rank
}

const (
	slotSize = digestSize + 8
	// slotsPerRead is how many are read at once in looking for one.
	slotsPerRead = 16
)

func readSlot(data []byte) slot {
	return slot{digest: readDigest(data), met: rank(binary.BigEndian.Uint64(data[digestSize:]))}
}

// A digestMap is a hash table of slots by their ids, at most three quarters full.
type digestMap struct {
	slots scratch
	used  int64
	// buffer is for one read or write.
	buffer [slotsPerRead * slotSize]byte
}

// newDigestMap returns an empty one that takes somewhat more than so many slots before it must grow.
func newDigestMap(space *room, slots int64) (*digestMap, error) {
	m := &digestMap{slots: scratch{room: space}}
	return m, m.slots.grow((slots + slots/2 + 4*slotsPerRead) * slotSize)
}

// find returns the slot that has an id, or else the empty one that would, and its offset.
func (m *digestMap) find(id uint64) (s slot, offset int64, err error) {
	size := m.slots.size
	for offset = int64(id%uint64(size/slotSize)) * slotSize; ; offset %= size {
		data := m.buffer[:min(slotsPerRead*slotSize, size-offset)]
		if err := m.slots.readAt(data, offset); err != nil {
			return slot{}, 0, err
		}
		for one := range slices.Chunk(data, slotSize) {
			s = readSlot(one)
			if s.id == id || s.id == 0 {
				return s, offset, nil
			}
			offset += slotSize
		}
	}
}

// swap stores a slot, and returns the one that had its id, which may be empty.
func (m *digestMap) swap(s slot) (old slot, err error) {
	if 4*m.used*slotSize >= 3*m.slots.size {
		if err := m.enlarge(); err != nil {
			return slot{}, err
		}
	}
	old, offset, err := m.find(s.id)
	if err != nil {
		return slot{}, err
	}
	if old.id == 0 {
		m.used++
	}
	return old, m.slots.writeAt(binary.BigEndian.AppendUint64(s.append(m.buffer[:0]), uint64(s.met)), offset)
}

func (m *digestMap) enlarge() error {
	larger, err := newDigestMap(m.slots.room, 3*m.used)
	if err == nil {
		err = m.each(func(s slot) error {
			_, err := larger.swap(s)
			return err
		})
	}
	m.slots.discard()
	*m = *larger
	return err
}

// each visits the slots that are not empty.
func (m *digestMap) each(visit func(slot) error) error {
	return m.slots.records(slotSize, func(data []byte) error {
		if s := readSlot(data); s.id != 0 {
			return visit(s)
		}
		return nil
	})
}
