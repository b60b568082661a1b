// Package bloom is a Bloom filter of a fixed size, for sets of keys that must not grow with the data.
package bloom

// size is in bits, and takes 4 MiB. With a million members, about three other hashes in a thousand pass for one.
const size = 1 << 25

// A Filter is a set of 64-bit hashes that may claim one which it was never given. Nil is empty.
type Filter []uint64

// Add makes hash a member.
func (f *Filter) Add(hash uint64) {
	if *f == nil {
		*f = make(Filter, size/64)
	}
	for _, bit := range bitsOf(hash) {
		(*f)[bit/64] |= 1 << (bit % 64)
	}
}

// Has reports false only for a hash that was never added.
func (f *Filter) Has(hash uint64) bool {
	for _, bit := range bitsOf(hash) {
		if *f == nil || (*f)[bit/64]&(1<<(bit%64)) == 0 {
			return false
		}
	}
	return true
}

func bitsOf(hash uint64) [2]uint64 { return [2]uint64{hash % size, (hash >> 32) % size} }
