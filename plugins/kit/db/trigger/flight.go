package trigger

import (
	"maps"
	"sync"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

// A flight knows the entries that have been emitted and not yet deleted, and counts their
// batches. It does no I/O. Reads add to it, while acknowledgements take from it.
type flight struct {
	mu sync.Mutex
	// seqs are the entries whose batches have not been acknowledged.
	seqs map[int64]bool
	// emitted and acked are the numbers of the last batch of each kind. begun is
	// what emitted was when the present read began.
	emitted, acked, begun int64
	// left is the leftover of the acknowledged batches. Its Batch is 0 if there is none.
	left leftover
	// removals is [leftover.Removals] for the last batch that was emitted.
	removals map[string]int64
}

func newFlight() *flight { return &flight{seqs: map[int64]bool{}, removals: map[string]int64{}} }

// resume takes a count of batches as acknowledged.
func (f *flight) resume(batches int64, left leftover) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acked = batches
	f.left = left
}

// rewind forgets the batches that were not acknowledged, and returns the number of the last that was.
func (f *flight) rewind() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.seqs)
	clear(f.removals)
	maps.Copy(f.removals, f.left.Removals)
	f.emitted = f.acked
	f.begun = f.acked
	return f.acked
}

// emittedEntries returns the entries that must not be read again: some, and all up to a number.
func (f *flight) emittedEntries() (flying map[int64]bool, sent int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.seqs), f.left.Seq
}

// unused reports whether the present read has emitted no entries yet.
func (f *flight) unused() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.emitted == f.begun
}

// add returns the token of a batch that completes some entries. With leave set they are to join the leftover.
func (f *flight) add(entries []*buffer.Entry, removals []string, leave bool) token {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.emitted++
	seqs := make([]int64, len(entries))
	for i, e := range entries {
		f.seqs[e.Seq] = true
		seqs[i] = e.Seq
	}
	if !leave {
		return token{batch: f.emitted, removals: removals, seqs: seqs}
	}
	for _, tag := range removals {
		f.removals[tag] = f.emitted
	}
	last := entries[len(entries)-1]
	return token{batch: f.emitted, left: leftover{Batch: f.emitted, Seq: last.Seq, Clock: last.Clock, Removals: maps.Clone(f.removals)}}
}

// land notes that a batch's entries have been deleted, or have joined the leftover.
func (f *flight) land(t token) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t.left.Batch > f.acked {
		f.left = t.left
		maps.DeleteFunc(f.seqs, func(seq int64, _ bool) bool { return seq <= t.left.Seq })
	}
	f.acked = max(f.acked, t.batch)
	for _, seq := range t.seqs {
		delete(f.seqs, seq)
	}
}

// leftover reports whether there is one.
func (f *flight) leftover() (leftover, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.left, f.left.Batch != 0
}

// forget notes that the buffer does not have a leftover, unless a later one has taken its place.
func (f *flight) forget(left leftover) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.left.Batch == left.Batch {
		f.left = leftover{}
	}
}
