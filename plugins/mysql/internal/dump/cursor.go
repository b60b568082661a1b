package dump

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"errors"
	"io"
)

// ErrMalformed is the error for bytes that are not as their format says. It quotes none, since they may be secret.
var ErrMalformed = errors.New("an event is not in the form that was expected")

// A Cursor reads an event's body. Past the end it gives zeros, and has an error from then on.
type Cursor struct {
	rest  []byte
	short bool
}

// NewCursor returns one at the start of data.
func NewCursor(data []byte) Cursor { return Cursor{rest: data} }

// Err returns [ErrMalformed] if it was asked for more than there was.
func (c *Cursor) Err() error {
	if c.short {
		return ErrMalformed
	}
	return nil
}

// Len returns how many bytes are left.
func (c *Cursor) Len() int { return len(c.rest) }

// Take returns the next n bytes.
func (c *Cursor) Take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

// Rest returns all that is left.
func (c *Cursor) Rest() []byte { return c.Take(len(c.rest)) }

// Uint reads a little-endian number of n bytes.
func (c *Cursor) Uint(n int) uint64 { return LittleEndian(c.Take(n)) }

// Packed reads a number whose first byte gives its size.
func (c *Cursor) Packed() uint64 {
	switch first := c.Uint(1); first {
	case 0xfc:
		return c.Uint(2)
	case 0xfd:
		return c.Uint(3)
	case 0xfe:
		return c.Uint(8)
	default:
		return first
	}
}

// Counted reads bytes that follow their count, which is packed.
func (c *Cursor) Counted() []byte { return c.Take(int(c.Packed())) }

// LittleEndian returns the number in up to eight bytes.
func LittleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// BigEndian returns the number in up to eight bytes.
func BigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// Inflate undoes MariaDB's compression of an event or a value. It refuses a result of over most bytes.
func Inflate(data []byte, most int) ([]byte, error) {
	const methodZlib, unwrapped, sizeBytes = 8, 0x08, 0x07
	c := NewCursor(data)
	header := c.Uint(1)
	size := BigEndian(c.Take(int(header & sizeBytes)))
	if c.Err() != nil || header>>4 != methodZlib {
		return nil, ErrMalformed
	}
	if size > uint64(most) {
		return nil, ErrTooLarge
	}
	var inflated io.Reader
	var err error
	if compressed := bytes.NewReader(c.Rest()); header&unwrapped != 0 {
		inflated = flate.NewReader(compressed)
	} else if inflated, err = zlib.NewReader(compressed); err != nil {
		return nil, ErrMalformed
	}
	out := make([]byte, size)
	if _, err := io.ReadFull(inflated, out); err != nil {
		return nil, ErrMalformed
	}
	return out, nil
}
