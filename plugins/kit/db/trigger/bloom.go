package trigger

// bloomBits takes 4 MiB. With a million members, about three other hashes in a thousand pass for one.
const bloomBits = 1 << 25

// A bloom is a Bloom filter of hashes: it may claim one that it was never given. Nil is empty.
type bloom []uint64

func (b *bloom) add(hash uint64) {
	if *b == nil {
		*b = make(bloom, bloomBits/64)
	}
	for _, bit := range bitsOf(hash) {
		(*b)[bit/64] |= 1 << (bit % 64)
	}
}

func (b *bloom) has(hash uint64) bool {
	for _, bit := range bitsOf(hash) {
		if *b == nil || (*b)[bit/64]&(1<<(bit%64)) == 0 {
			return false
		}
	}
	return true
}

func bitsOf(hash uint64) [2]uint64 { return [2]uint64{hash % bloomBits, (hash >> 32) % bloomBits} }
