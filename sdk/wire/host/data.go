package host

import (
	"errors"

	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// Data is the input or output of a plugin. What a plugin returns may lie in
// shared memory, and must be released. Data{Bytes: b} is plain input.
type Data struct {
	Bytes []byte

	block  *block
	region *wire.Region
}

// Release gives back the shared memory, once. Bytes may not be used afterwards.
func (d Data) Release() { d.block.release(false) }

// Share returns d again, to be released once more.
func (d Data) Share() Data {
	d.block.retain()
	return d
}

// lend returns d as a process with this arena can read it, to be released.
func (a *arena) lend(d Data) Data {
	if d.block != nil && d.block.arena == a {
		d.block.retain()
		return d
	}
	heap.Trim(len(d.Bytes))
	var b *block
	if uint64(len(d.Bytes)) <= a.blockSize {
		b = a.take()
	}
	if b == nil {
		return Data{Bytes: d.Bytes}
	}
	region := &wire.Region{Offset: b.offset, Length: uint64(len(d.Bytes))}
	shared := b.bytes()[:len(d.Bytes)]
	copy(shared, d.Bytes)
	return Data{Bytes: shared, block: b, region: region}
}

func (d Data) payload() *wire.Payload {
	if d.block == nil {
		return &wire.Payload{Inline: d.Bytes}
	}
	return &wire.Payload{Region: d.region}
}

var errOutside = errors.New("the plugin's output lies outside the memory that it was given")

// dataOf returns a plugin's output, which is inline or in a block that its call was given.
func dataOf(p *wire.Payload, given ...*block) (Data, error) {
	if p.GetRegion() == nil {
		return Data{Bytes: p.GetInline()}, nil
	}
	for _, b := range given {
		if b.holds(p.Region) {
			b.retain()
			bytes, err := b.arena.memory.Slice(p.Region)
			return Data{Bytes: bytes, block: b, region: p.Region}, err
		}
	}
	return Data{}, errOutside
}
