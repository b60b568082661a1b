// Package copybin writes rows in the binary format of COPY, which the server reads in about two thirds
// of the time that it takes for text. It covers the usual values of the usual types. For any other it
// gives up, so that the server's own reading of text decides what is valid.
package copybin

import (
	"encoding/binary"
	"math"

	"github.com/xflow-etl/xflow/sdk"
)

// header has the signature, no flags and no extension.
const header = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// Append appends the whole input of a COPY, and reports whether it could. The types are the OIDs
// of the columns, or of the base types of their domains. The server cannot tell if one is wrong.
func Append(dst []byte, types []uint32, rows [][]sdk.Value) (_ []byte, ok bool) {
	columns := make([]codec, len(types))
	for i, oid := range types {
		if columns[i], ok = codecs[oid]; !ok {
			return dst, false
		}
	}
	dst = append(dst, header...)
	for _, row := range rows {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
		for i, v := range row {
			if dst, ok = appendField(dst, columns[i], v); !ok {
				return dst, false
			}
		}
	}
	return binary.BigEndian.AppendUint16(dst, math.MaxUint16), true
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
