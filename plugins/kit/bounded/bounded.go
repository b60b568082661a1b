// Package bounded reads a stream of records in the memory that one record may take.
//
// A scanner of your own works on a [Window]. A library's decoder is given a [Reader].
package bounded

import (
	"errors"
	"fmt"
	"io"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// ErrTooLong refuses a record of more than [sdk.MaxRecord] bytes.
var ErrTooLong = fmt.Errorf("the record is longer than the limit of %d MiB", sdk.MaxRecord>>20)

// A Window is the part of a stream that a scanner is working on.
type Window struct {
	Data []byte
	// Offset is that of Data in the stream.
	Offset int64
	// Whole is set once nothing follows Data.
	Whole bool

	Source io.Reader
	buffer []byte
}

// Slide drops the first n bytes of Data, and reads more. The room doubles as
// needed, so a scanner may start a record again each time.
func (w *Window) Slide(n int) error {
	// It starts small, since most files are.
	const first, usual, most = 4 << 10, 256 << 10, sdk.MaxRecord + 4
	rest := w.Data[n:]
	if len(rest) >= most {
		return ErrTooLong
	}
	size := len(w.buffer)
	switch {
	case size < usual || len(rest)*2 >= size:
		size = min(max(2*size, first), most)
	case size > heap.Large && len(rest)*2 < usual:
		size = usual
	}
	w.keep(rest, size)
	read, err := io.ReadFull(w.Source, w.buffer[len(w.Data):])
	w.Data, w.Offset = w.buffer[:len(w.Data)+read], w.Offset+int64(n)
	w.Whole = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if w.Whole {
		return nil
	}
	return err
}

// keep makes rest all of Data, at the start of a buffer of some size.
func (w *Window) keep(rest []byte, size int) {
	if before := len(w.buffer); size != before {
		w.buffer = make([]byte, size)
		defer heap.Trim(before)
	}
	w.Data = w.buffer[:copy(w.buffer, rest)]
}

// A Reader fails with [ErrTooLong] once more than a record's
// worth has been read since it was last reset. It bounds a decoder's memory.
type Reader struct {
	io.Reader
	spent int
}

// Reset starts a new record.
func (r *Reader) Reset() { r.spent = 0 }

func (r *Reader) Read(p []byte) (int, error) {
	const readAhead = 64 << 10
	if r.spent > sdk.MaxRecord+readAhead {
		return 0, ErrTooLong
	}
	n, err := r.Reader.Read(p[:min(len(p), readAhead)])
	r.spent += n
	return n, err
}
