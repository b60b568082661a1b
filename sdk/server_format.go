package sdk

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// formatChunk is how much of a formatted file one message carries.
const formatChunk = 1 << 20

func (s *server) Format(stream wire.Plugin_FormatServer) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	in, formatter, err := lookup[Formatter](s, req.Instance)
	if err != nil {
		return err
	}
	head, err := ReadBatch(req.Batch)
	if err != nil || len(head.Rows) != 1 {
		return cmp.Or(err, errors.New("the first request must give one table"))
	}
	table := head.Rows[0].Table
	if err := in.begin(); err != nil {
		return err
	}
	defer in.end()
	var failed error
	f := &formatStream{stream: stream, memory: s.memory, in: in, inline: bufio.NewWriterSize(inlineWriter{stream, in.aside}, formatChunk)}
	err = formatter.Format(stream.Context(), f, table, func(yield func(Row, error) bool) {
		for {
			b, err := f.next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				failed = err
				yield(Row{}, err)
				return
			}
			if !spread(b, table, in.aside, yield) {
				return
			}
		}
	})
	if err = cmp.Or(failed, err); err == nil {
		err = f.release()
	}
	if err == nil {
		err = f.inline.Flush()
	}
	if err == nil && len(in.aside.list) > 0 {
		err = stream.Send(&wire.FormatReply{Aside: in.aside.take()})
	}
	return err
}

// spread yields the rows of a batch, spread over table's columns, and reports whether more are wanted.
func spread(b *Batch, table Table, aside *asides, yield func(Row, error) bool) bool {
	values := make([]Value, len(table.Columns))
	for _, rows := range b.Rows {
		aside.rows = rows.Like()
		aside.rows.Table = table
		from := make([]int, len(values))
		for i, c := range table.Columns {
			from[i] = rows.Table.Index(c.Name)
		}
		for _, row := range rows.All() {
			for i, j := range from {
				if values[i] = (Value{}); j >= 0 {
					values[i] = row.Values[j]
				}
			}
			if row.Values, row.Old = values, nil; !yield(row, nil) {
				return false
			}
		}
	}
	return true
}

// A formatStream takes a formatter's batches, and sends what it writes: in the room of the
// present request while that lasts, and otherwise inline.
type formatStream struct {
	stream wire.Plugin_FormatServer
	memory wire.Memory
	in     *instance

	// mu is for a formatter that writes on one goroutine, and takes rows on another.
	mu     sync.Mutex
	inline *bufio.Writer
	// held is set until the present request is given back.
	held bool
	// filled is what has been written to its room, which starts at offset. Inline bytes never wait before it.
	filled []byte
	offset uint64
}

// next gives the present request back, and returns the batch of the next, or [io.EOF].
func (f *formatStream) next() (*Batch, error) {
	if err := f.release(); err != nil {
		return nil, err
	}
	req, err := f.stream.Recv()
	if err != nil {
		return nil, err
	}
	data, err := f.memory.Bytes(&wire.Payload{Inline: req.Batch, Region: req.Region})
	if err == nil && req.Region != nil {
		err = f.hold(req.Room)
	}
	if err != nil {
		return nil, err
	}
	f.in.note(len(data))
	return ReadBatch(data)
}

func (f *formatStream) hold(room *wire.Region) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	free, err := f.memory.Slice(room)
	if err != nil {
		return err
	}
	f.held = true
	f.filled, f.offset = free[:0], room.GetOffset()
	return f.inline.Flush()
}

func (f *formatStream) release() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.held {
		return nil
	}
	f.held = false
	return f.stream.Send(&wire.FormatReply{Region: f.takeRoom(), Release: true, Aside: f.in.aside.take()})
}

// takeRoom ends the use of the room, and returns the part that was written, if any.
func (f *formatStream) takeRoom() *wire.Region {
	size := len(f.filled)
	f.filled = nil
	if size == 0 {
		return nil
	}
	return &wire.Region{Offset: f.offset, Length: uint64(size)}
}

func (f *formatStream) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(p) <= cap(f.filled)-len(f.filled) {
		f.filled = append(f.filled, p...)
		return len(p), nil
	}
	if region := f.takeRoom(); region != nil {
		if err := f.stream.Send(&wire.FormatReply{Region: region}); err != nil {
			return 0, err
		}
	}
	return f.inline.Write(p)
}

type inlineWriter struct {
	stream wire.Plugin_FormatServer
	aside  *asides
}

func (w inlineWriter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += formatChunk {
		if err := w.stream.Send(&wire.FormatReply{Data: p[sent:min(sent+formatChunk, len(p))], Aside: w.aside.take()}); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}
