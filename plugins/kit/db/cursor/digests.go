package cursor

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/xflow-etl/xflow/sdk"
)

// A digest stands for one version of a row. Both hashes are part of the stored format.
type digest struct {
	// id is a hash of the key, and is never 0. sum is one of the whole row.
	id, sum uint64
}

const digestSize = 16

func (d digest) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, d.id), d.sum)
}

func readDigest(data []byte) digest {
	return digest{id: binary.BigEndian.Uint64(data), sum: binary.BigEndian.Uint64(data[8:])}
}

// A digester reads the rows of one layout.
type digester struct {
	scale
	// key has the positions of the key's columns. cursor is that of the cursor, or -1.
	key    []int
	cursor int
}

func (g digester) digest(row []sdk.Value) digest {
	return digest{id: max(hash(g.keyOf(row)), 1), sum: hash(row)}
}

func (g digester) keyOf(row []sdk.Value) []sdk.Value {
	key := make([]sdk.Value, len(g.key))
	for i, at := range g.key {
		key[i] = row[at]
	}
	return key
}

func (g digester) rankOf(row []sdk.Value) rank {
	if g.cursor < 0 {
		return unranked
	}
	return g.rank(row[g.cursor])
}

func hash(values []sdk.Value) uint64 {
	var h xxhash.Digest
	h.Reset()
	var head [binary.MaxVarintLen64 + 1]byte
	for _, v := range values {
		text := v.Bytes()
		// A hash's Write cannot fail.
		_, _ = h.Write(binary.AppendUvarint(append(head[:0], byte(v.Type())), uint64(len(text))))
		_, _ = h.Write(text)
	}
	return h.Sum64()
}

// A slot has the latest digest that was sent of a row. It is empty if its id is 0.
type slot struct {
	digest
	// met is the row's rank in the present poll, or bottom if that has not met it.
	met rank
}

const (
	slotSize   = digestSize + 8
	firstSlots = 64
	// slotsPerRead is how many are read at once in going through them all.
	slotsPerRead = 2048
)

func readSlot(data []byte) slot {
	return slot{digest: readDigest(data), met: rank(binary.BigEndian.Uint64(data[digestSize:]))}
}

// A digestMap is a hash table of slots by their ids, which is on disk once it is large.
type digestMap struct {
	slots scratch
	used  int64
}

// find returns the slot that has an id, or else the empty one that would, and its offset.
func (m *digestMap) find(id uint64) (s slot, offset int64, err error) {
	if m.slots.size == 0 {
		return slot{}, 0, nil
	}
	var data [slotSize]byte
	for offset = int64(id%uint64(m.slots.size/slotSize)) * slotSize; ; offset = (offset + slotSize) % m.slots.size {
		if err := m.slots.readAt(data[:], offset); err != nil {
			return slot{}, 0, err
		}
		s = readSlot(data[:])
		if s.id == id || s.id == 0 {
			return s, offset, nil
		}
	}
}

// swap stores a slot, and returns the one that had its id, which may be empty.
func (m *digestMap) swap(s slot) (old slot, err error) {
	if 2*(m.used+1)*slotSize > m.slots.size {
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
	var data [slotSize]byte
	return old, m.slots.writeAt(binary.BigEndian.AppendUint64(s.append(data[:0]), uint64(s.met)), offset)
}

func (m *digestMap) enlarge() error {
	old := *m
	defer old.slots.discard()
	*m = digestMap{slots: scratch{room: old.slots.room}}
	if err := m.slots.grow(max(4*old.slots.size, firstSlots*slotSize)); err != nil {
		return err
	}
	return old.each(func(s slot) error {
		_, err := m.swap(s)
		return err
	})
}

// each visits the slots that are not empty.
func (m *digestMap) each(visit func(slot) error) error {
	for offset := int64(0); offset < m.slots.size; offset += slotsPerRead * slotSize {
		data, err := m.slots.get(extent{offset: offset, size: min(slotsPerRead*slotSize, m.slots.size-offset)})
		if err != nil {
			return err
		}
		for one := range slices.Chunk(data, slotSize) {
			s := readSlot(one)
			if s.id == 0 {
				continue
			}
			if err := visit(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *digestMap) discard() {
	m.slots.discard()
	m.used = 0
}
