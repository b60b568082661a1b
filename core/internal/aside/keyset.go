package aside

import (
	"hash/maphash"

	"github.com/xflow-etl/xflow/internal/bloom"
)

// mostListed is about as many hashes as fit in the memory that a filter takes.
const mostListed = 100_000

// A keySet may say that it has a key when it does not, which costs only a lookup in the store.
// Its first keys are listed, since most sets stay small, and the rest go to a filter.
type keySet struct {
	listed map[uint64]struct{}
	rest   bloom.Filter
	seed   maphash.Seed
}

func newKeySet() *keySet { return &keySet{listed: map[uint64]struct{}{}, seed: maphash.MakeSeed()} }

func (s *keySet) add(key string) {
	hash := maphash.String(s.seed, key)
	if len(s.listed) < mostListed {
		s.listed[hash] = struct{}{}
	} else {
		s.rest.Add(hash)
	}
}

func (s *keySet) has(key []byte) bool {
	if len(key) == 0 {
		return false
	}
	hash := maphash.Bytes(s.seed, key)
	_, listed := s.listed[hash]
	return listed || s.rest.Has(hash)
}
