package pgoutput

import (
	"encoding/binary"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/sdk"
)

// The kinds of a row in a message.
const (
	noRow  = 0
	newRow = 'N'
	// keyRow is an old row that has null for all but its replica identity, and wholeRow one that has everything.
	keyRow, wholeRow = 'K', 'O'
)

// withheld is the kind of a field whose value the log does not have.
const withheld = pglogrepl.TupleDataTypeToast

// A field borrows its text from a message.
type field struct {
	kind byte
	text []byte
}

// A change is an insert, an update or a delete. The library's own parser would copy each value.
type change struct {
	relation uint32
	oldKind  byte
	old, new []field
	hasNew   bool
}

// parse reports whether the body of a message is well formed.
func (c *change) parse(op sdk.Op, body []byte) bool {
	*c = change{old: c.old[:0], new: c.new[:0], hasNew: op != sdk.OpDelete}
	if len(body) < 5 {
		return false
	}
	c.relation = binary.BigEndian.Uint32(body)
	rest := body[4:]
	if op != sdk.OpInsert && (rest[0] == keyRow || rest[0] == wholeRow) {
		c.oldKind = rest[0]
		c.old, rest = appendFields(c.old, rest[1:])
	}
	if c.hasNew {
		if len(rest) == 0 || rest[0] != newRow {
			return false
		}
		c.new, rest = appendFields(c.new, rest[1:])
	}
	return rest != nil && len(rest) == 0
}

// appendFields returns what follows a row, or nil if the row is malformed.
func appendFields(fields []field, data []byte) (_ []field, rest []byte) {
	if len(data) < 2 {
		return fields, nil
	}
	rest = data[2:]
	for range binary.BigEndian.Uint16(data) {
		if len(rest) == 0 {
			return fields, nil
		}
		f := field{kind: rest[0]}
		rest = rest[1:]
		if f.kind == pglogrepl.TupleDataTypeText {
			if len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
				return fields, nil
			}
			end := 4 + int(binary.BigEndian.Uint32(rest))
			f.text, rest = rest[4:end:end], rest[end:]
		} else if f.kind != pglogrepl.TupleDataTypeNull && f.kind != withheld {
			return fields, nil
		}
		fields = append(fields, f)
	}
	return fields, rest
}

// fits reports whether each of its rows has that many fields.
func (c *change) fits(width int) bool {
	return (c.oldKind == noRow || len(c.old) == width) && (!c.hasNew || len(c.new) == width)
}

// complete withholds the false nulls of an old row, and gives the new row
// each large value that was left out as unchanged and that the old one has.
func (c *change) complete(identifies []bool) {
	for i := range c.old {
		if c.oldKind == keyRow && !identifies[i] {
			c.old[i].kind = withheld
		}
		if c.hasNew && c.new[i].kind == withheld {
			c.new[i] = c.old[i]
		}
	}
}
