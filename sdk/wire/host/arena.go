package host

import (
	"errors"
	"math"
	"os"
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// The arena is sparse: only the pages that calls have touched take memory.
const (
	blockCount = 128
	// wideBlock holds a batch with the largest record, even in base64.
	wideBlock = 128 << 20
	// narrowBlock is how much of a block keeps its pages from one use to the next. It is
	// all of a block where address space is short.
	narrowBlock = 8 << 20
)

// An arena is memory shared with plugin processes. The built-ins are one program
// and share one, so a stage's output is the next one's input without a copy. A
// third party's process has its own, and sees no other plugin's data.
type arena struct {
	file      *os.File
	memory    wire.Memory
	blockSize uint64

	mu   sync.Mutex
	free []uint64
	// retired lists the blocks that only an abandoned call may still write to.
	retired []uint64
	lent    int
	closed  bool
}

// newArena returns an arena with no blocks if inline is set, or if the system
// has no shared memory to give.
func newArena(inline bool) *arena {
	if inline {
		return &arena{}
	}
	for _, blockSize := range []uint64{wideBlock, narrowBlock} {
		if a, err := mapArena(blockSize); err == nil {
			return a
		}
	}
	return &arena{}
}

func mapArena(blockSize uint64) (*arena, error) {
	if blockCount*blockSize > math.MaxInt {
		return nil, errors.ErrUnsupported
	}
	file, err := sharedFile(int64(blockCount * blockSize))
	if err != nil {
		return nil, err
	}
	memory, err := wire.Map(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	a := &arena{file: file, memory: memory, blockSize: blockSize}
	for i := range uint64(blockCount) {
		a.free = append(a.free, i*blockSize)
	}
	return a, nil
}

// A block is a lent range of an arena. A nil block stands for inline bytes.
type block struct {
	arena  *arena
	offset uint64
	// users is guarded by the arena's mutex.
	users int
	// stillRead and stillWritten are set if a call that was abandoned had it as its input,
	// or as its room. It is then not lent again.
	stillRead, stillWritten bool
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

// release ends one use of a block that calls have only read. abandoned says that one may still do so.
func (b *block) release(abandoned bool) { b.end(abandoned, false) }

// releaseRoom is [block.release] for a block that a call was to write to.
func (b *block) releaseRoom(abandoned bool) { b.end(false, abandoned) }

func (b *block) end(stillRead, stillWritten bool) {
	if b == nil {
		return
	}
	a := b.arena
	a.mu.Lock()
	defer a.mu.Unlock()
	b.stillRead = b.stillRead || stillRead
	b.stillWritten = b.stillWritten || stillWritten
	b.users--
	if b.users > 0 {
		return
	}
	a.lent--
	switch {
	case b.stillRead:
		// It keeps its pages, or a sink might load zeros.
	case b.stillWritten:
		a.retire(b.offset)
	default:
		discard(a.file, b.offset+narrowBlock, a.blockSize-narrowBlock)
		a.free = append(a.free, b.offset)
	}
	a.unmapIfDone()
}

// retire empties a block for good. It empties the earlier ones again, as their calls may have written to them since.
func (a *arena) retire(offset uint64) {
	a.retired = append(a.retired, offset)
	for _, offset := range a.retired {
		discard(a.file, offset, a.blockSize)
	}
}

// bytes returns all of the block.
func (b *block) bytes() []byte {
	return b.arena.memory[b.offset:][:b.arena.blockSize:b.arena.blockSize]
}

func (b *block) room() *wire.Region {
	if b == nil {
		return nil
	}
	return &wire.Region{Offset: b.offset, Length: b.arena.blockSize}
}

func (b *block) holds(r *wire.Region) bool {
	if b == nil {
		return false
	}
	size := b.arena.blockSize
	return r.Offset >= b.offset && r.Length <= size && r.Offset-b.offset <= size-r.Length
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
