package sdk

import (
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// MaxOutput is the most bytes that a stage may write, or a batch hold.
const MaxOutput = wire.MaxPayload

// Buffer returns an empty slice with room for n bytes. Append to it and pass
// the result to dst.Write: where dst is shared memory, nothing is copied.
func Buffer(dst io.Writer, n int) []byte {
	if o, ok := dst.(*output); ok && cap(o.data)-len(o.data) >= n {
		return o.data[len(o.data):]
	}
	return make([]byte, 0, n)
}

// output collects a call's result in the shared memory offered for it, and
// moves to the heap if it outgrows that.
type output struct {
	data   []byte
	room   *wire.Region
	shared bool
}

func newOutput(m wire.Memory, room *wire.Region) (*output, error) {
	data, err := m.Slice(room)
	return &output{data: data[:0], room: room, shared: room != nil}, err
}

func (o *output) Write(p []byte) (int, error) {
	used, size := len(o.data), len(o.data)+len(p)
	switch {
	case len(p) == 0:
	case size > MaxOutput:
		return 0, Bad(fmt.Errorf("output passes the limit of %d MiB", MaxOutput>>20))
	case size > cap(o.data):
		o.data, o.shared = append(o.data, p...), false
	default:
		o.data = o.data[:size]
		if &o.data[used] != &p[0] {
			copy(o.data[used:], p)
		}
	}
	return len(p), nil
}

func (o *output) payload() *wire.Payload {
	if o.shared {
		return &wire.Payload{Region: &wire.Region{Offset: o.room.Offset, Length: uint64(len(o.data))}}
	}
	return &wire.Payload{Inline: o.data}
}
