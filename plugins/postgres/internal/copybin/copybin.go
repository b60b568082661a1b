// Package copybin writes rows in the binary format of COPY, which the server reads in about two thirds
// of the time that it takes for text. It covers the usual values of the usual types. For any other it
// gives up, so that the server's own reading of text decides what is valid.
package copybin

import (
	"encoding/binary"
	"math"

	"github.com/xflow-etl/xflow/sdk"
)

// Header precedes the rows: the signature, no flags and no extension. Trailer follows them.
const (
	Header  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	Trailer = "\xff\xff"
)

// An Encoder writes the rows of one list of columns.
type Encoder struct{ columns []codec }

// NewEncoder reports whether it covers the types, which are the OIDs of the columns,
// or of the base types of their domains. The server cannot tell if one is wrong.
func NewEncoder(types []uint32) (e Encoder, ok bool) {
	e.columns = make([]codec, len(types))
	for i, oid := range types {
		if e.columns[i], ok = codecs[oid]; !ok {
			return Encoder{}, false
		}
	}
	return e, true
}

// AppendRow reports whether it covers all the row's values.
func (e Encoder) AppendRow(dst []byte, row []sdk.Value) (_ []byte, ok bool) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
	for i, v := range row {
		if dst, ok = appendField(dst, e.columns[i], v); !ok {
			return dst, false
		}
	}
	return dst, true
}

// Covers reports whether AppendRow would take every row.
func (e Encoder) Covers(rows [][]sdk.Value) bool {
	var room []byte
	for _, row := range rows {
		var ok bool
		if room, ok = e.AppendRow(room[:0], row); !ok {
			return false
		}
	}
	return true
}

func appendField(dst []byte, c codec, v sdk.Value) (_ []byte, ok bool) {
	// The length of a null is -1.
	dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32)
	if v.Type() != c.takes {
		return dst, v.Type() == sdk.TypeNull
	}
	start := len(dst)
	dst, ok = c.append(dst, v)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, ok
}
