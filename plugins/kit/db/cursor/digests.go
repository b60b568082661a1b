package cursor

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/xflow-etl/xflow/sdk"
)

// A digest stands for one version of a row. Both hashes are part of the stored format.
type digest struct {
	// id is a hash of the key, and is never 0. sum is one of the whole row.
	id, sum uint64
}

const digestSize = 16

// These sums stand for no version, so any row differs from them.
const (
	// sumGone is that of a row which has been deleted, or has fallen below the floor.
	sumGone = iota
	// sumDisputed is that of a row of which recipients have different versions.
	sumDisputed
)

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
