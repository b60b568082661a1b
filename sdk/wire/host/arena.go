package host

import (
	"os"
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// The arena is sparse: only the pages that calls have touched take memory.
const (
	blockCount = 128
	blockSize  = 8 << 20
)

// An arena is memory shared with plugin processes. The built-ins are one program
// and share one, so a stage's output is the next one's input without a copy. A
// third party's process has its own, and sees no other plugin's data.
type arena struct {
	file   *os.File
	memory wire.Memory

	mu     sync.Mutex
	free   []uint64
	lent   int
	closed bool
}

// newArena returns an arena with no blocks if inline is set, or if the system
// has no shared memory to give.
func newArena(inline bool) *arena {
	if inline {
		return &arena{}
	}
	file, err := sharedFile(blockCount * blockSize)
	if err != nil {
		return &arena{}
	}
	memory, err := wire.Map(file)
	if err != nil {
		_ = file.Close()
		return &arena{}
	}
	a := &arena{file: file, memory: memory}
	for i := range uint64(blockCount) {
		a.free = append(a.free, i*blockSize)
	}
	return a
}

// A block is a lent range of an arena. A nil block stands for inline bytes.
type block struct {
	arena  *arena
	offset uint64
	// users is guarded by the arena's mutex.
	users int
	// abandoned is set if a plugin may still write to it; it is not lent again.
	abandoned bool
}

// take never waits. It gives the block freed last, to keep few pages in use.
func (a *arena) take() *block {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || len(a.free) == 0 {
		return nil
	}
	b := &block{arena: a, offset: a.free[len(a.free)-1], users: 1}
	a.free = a.free[:len(a.free)-1]
	a.lent++
	return b
}

func (b *block) retain() {
	if b != nil {
		b.arena.mu.Lock()
		defer b.arena.mu.Unlock()
		b.users++
	}
}

func (b *block) release(abandoned bool) {
	if b == nil {
		return
	}
	a := b.arena
	a.mu.Lock()
	defer a.mu.Unlock()
	b.abandoned = b.abandoned || abandoned
	if b.users--; b.users > 0 {
		return
	}
	if a.lent--; !b.abandoned {
		a.free = append(a.free, b.offset)
	}
	a.unmapIfDone()
}

func (b *block) room() *wire.Region {
	if b == nil {
		return nil
	}
	return &wire.Region{Offset: b.offset, Length: blockSize}
}

func (b *block) holds(r *wire.Region) bool {
	return b != nil && r.Offset >= b.offset && r.Length <= blockSize && r.Offset-b.offset <= blockSize-r.Length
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
