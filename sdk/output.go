package sdk

import (
	"bytes"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// MaxOutput is the most bytes that a stage may write, or a batch hold.
const MaxOutput = wire.MaxPayload

// Buffer returns an empty slice with room for n bytes. Append to it and pass
// the result to dst.Write: where dst is shared memory, nothing is copied.
func Buffer(dst io.Writer, n int) []byte {
	if o, ok := dst.(*output); ok {
		if o.diverge(); cap(o.data)-len(o.data) >= n {
			return o.data[len(o.data):]
		}
	}
	return make([]byte, 0, n)
}

// output collects a call's result in the shared memory offered for it, and
// moves to the heap if it outgrows that.
type output struct {
	data   []byte
	room   *wire.Region
	shared bool

	// While a stage writes back its shared input, as the binary protocol does,
	// echoed counts those bytes and nothing is copied.
	input  []byte
	from   *wire.Region
	echoed int
}

func newOutput(m wire.Memory, room, input *wire.Region) (*output, error) {
	o := &output{room: room, shared: room != nil, from: input}
	data, err := m.Slice(room)
	if o.data = data[:0]; err == nil {
		o.input, err = m.Slice(input)
	}
	return o, err
}

func (o *output) Write(p []byte) (int, error) {
	if o.input != nil && bytes.HasPrefix(o.input[o.echoed:], p) {
		o.echoed += len(p)
		return len(p), nil
	}
	o.diverge()
	if len(o.data)+len(p) > MaxOutput {
		return 0, Bad(fmt.Errorf("output passes the limit of %d MiB", MaxOutput>>20))
	}
	o.append(p)
	return len(p), nil
}

func (o *output) diverge() {
	o.append(o.input[:o.echoed])
	o.input, o.echoed = nil, 0
}

func (o *output) append(p []byte) {
	used, size := len(o.data), len(o.data)+len(p)
	switch {
	case len(p) == 0:
	case size > cap(o.data):
		o.data, o.shared = append(o.data, p...), false
	default:
		if o.data = o.data[:size]; &o.data[used] != &p[0] {
			copy(o.data[used:], p)
		}
	}
}

func (o *output) payload() *wire.Payload {
	switch {
	case o.echoed > 0:
		return &wire.Payload{Region: &wire.Region{Offset: o.from.Offset, Length: uint64(o.echoed)}}
	case o.shared:
		return &wire.Payload{Region: &wire.Region{Offset: o.room.Offset, Length: uint64(len(o.data))}}
	}
	return &wire.Payload{Inline: o.data}
}
