package cursor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// pagePrefix is followed by a table's ID, a slash, and the page's number in 16 hexadecimal digits.
	pagePrefix = "cursor/sent-1/"
	// pageDigests is the most that a page holds.
	pageDigests = 4096
	// sparePages is how many pages beyond the fewest a ledger may have before it is rewritten.
	sparePages = 32
)

// A ledger is the part of the state that has the digests of the rows which were sent, and which
// a poll may read again. Each batch adds pages, and a later digest of a row stands for any earlier.
type ledger struct {
	prefix string
	// keys are those of the pages, in order, and next is the number for another.
	keys []string
	next uint64
	// digests counts those in all the pages.
	digests int64
}

// loadLedger also appends the digests to list.
func loadLedger(ctx context.Context, env *sdk.Env, table string, list *scratch) (*ledger, error) {
	l := &ledger{prefix: pagePrefix + table + "/"}
	for entry, err := range env.State(ctx, l.prefix) {
		if err != nil {
			return nil, err
		}
		number, err := strconv.ParseUint(strings.TrimPrefix(entry.Key, l.prefix), 16, 64)
		if err != nil || len(entry.Value)%digestSize != 0 {
			return nil, fmt.Errorf("entry %q of the node's state is damaged", entry.Key)
		}
		l.keys = append(l.keys, entry.Key)
		l.next = number + 1
		l.digests += int64(len(entry.Value) / digestSize)
		if _, err := list.put(entry.Value); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// add puts pages with some digests in a checkpoint's state.
func (l *ledger) add(state map[string][]byte, digests []byte) {
	for page := range slices.Chunk(digests, pageDigests*digestSize) {
		key := fmt.Sprintf("%s%016x", l.prefix, l.next)
		state[key] = page
		l.keys = append(l.keys, key)
		l.next++
		l.digests += int64(len(page) / digestSize)
	}
}

// dropFirst has a checkpoint's state delete the first n pages.
func (l *ledger) dropFirst(state map[string][]byte, n int) {
	for _, key := range l.keys[:n] {
		state[key] = nil
	}
	l.keys = l.keys[n:]
}

// wasteful reports whether it is time to rewrite the ledger, once it has had some more digests, of which live are needed.
func (l *ledger) wasteful(more, live int64) bool {
	return l.digests+more > 2*live || int64(len(l.keys)) > sparePages+2*live/pageDigests
}
