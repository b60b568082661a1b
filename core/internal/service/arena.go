package service

import (
	"os"
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// The arena is sparse: only the pages that calls have touched take memory.
const (
	slotCount = 32
	slotHalf  = 8 << 20
)

// An arena is the memory shared with one plugin process. No other plugin maps it.
type arena struct {
	file   *os.File
	memory wire.Memory

	mu     sync.Mutex
	free   []uint64
	lent   int
	closed bool
}

// newArena returns an arena with no slots if inline is set, or if the system
// has no shared memory to give.
func newArena(inline bool) *arena {
	if inline {
		return &arena{}
	}
	file, err := sharedFile(slotCount * 2 * slotHalf)
	if err != nil {
		return &arena{}
	}
	memory, err := wire.Map(file)
	if err != nil {
		_ = file.Close()
		return &arena{}
	}
	a := &arena{file: file, memory: memory}
	for i := range uint64(slotCount) {
		a.free = append(a.free, i*2*slotHalf)
	}
	return a
}

// A slot is one call's share of an arena: a half for input and a half for
// output. The zero slot sends everything inline.
type slot struct {
	arena  *arena
	offset uint64
}

// take never waits. It gives the slot freed last, to keep few pages in use.
func (a *arena) take() slot {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || len(a.free) == 0 {
		return slot{}
	}
	offset := a.free[len(a.free)-1]
	a.free = a.free[:len(a.free)-1]
	a.lent++
	return slot{arena: a, offset: offset}
}

// release gives the slot back. After an abandoned call the plugin may still be
// writing to it, so it is not lent again.
func (s slot) release(abandoned bool) {
	a := s.arena
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lent--
	if !abandoned {
		a.free = append(a.free, s.offset)
	}
	a.unmapIfDone()
}

func (a *arena) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.unmapIfDone()
}

func (a *arena) unmapIfDone() {
	if a.closed && a.lent == 0 && a.memory != nil {
		_ = a.memory.Unmap()
		_ = a.file.Close()
		a.memory = nil
	}
}

func (s slot) input(data []byte) *wire.Payload {
	if s.arena == nil || len(data) > slotHalf {
		return &wire.Payload{Inline: data}
	}
	copy(s.arena.memory[s.offset:], data)
	return &wire.Payload{Region: &wire.Region{Offset: s.offset, Length: uint64(len(data))}}
}

func (s slot) room() *wire.Region {
	if s.arena == nil {
		return nil
	}
	return &wire.Region{Offset: s.offset + slotHalf, Length: slotHalf}
}

// output appends p to dst, out of the plugin's reach.
func (s slot) output(dst []byte, p *wire.Payload) ([]byte, error) {
	var memory wire.Memory
	if s.arena != nil {
		memory = s.arena.memory
	}
	data, err := memory.Bytes(p)
	return append(dst, data...), err
}
