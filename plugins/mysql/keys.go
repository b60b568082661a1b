package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// keyBytes is the most that InnoDB indexes. A character takes four.
	keyBytes, charBytes = 3072, 4
	// openBytes is the most for a column that has no limit at the source.
	openBytes = 760 * charBytes
	// scalarBytes is enough for any date, and any number but a decimal, which may need decimalBytes.
	scalarBytes, decimalBytes = 8, 30
	uuidLength                = 36
)

// A keyPart is a column of a key whose length must be chosen.
type keyPart struct {
	name string
	// unit is the bytes for each step of its length, and bytes what it gets.
	unit, bytes int
	// open is set if its values may be longer than it is declared to be.
	open bool
	// needed is the bytes that its longest known value takes.
	needed int
}

// keyTypes returns the types of the key's columns of text and bytes. Each gets the length
// that it has at the source, and those that have no limit there share the rest.
func (c *conn) keyTypes(t sdk.Table, sample *sdk.Rows) map[string]string {
	var parts []*keyPart
	room := keyBytes
	for i, from := range roomy(t.Columns) {
		if !slices.Contains(t.Key, from.Name) {
			continue
		}
		part := &keyPart{name: from.Name, unit: charBytes}
		length := t.Columns[i].Precision
		switch usual := strings.ToLower(cmp.Or(c.nativeType(from), nearestType(from))); {
		case from.Native == "postgres:uuid":
			length = uuidLength
		case strings.HasPrefix(usual, "binary("):
			room -= length
			continue
		case strings.HasSuffix(usual, "blob") || strings.HasPrefix(usual, "varbinary("):
			part.unit = 1
		case strings.HasSuffix(usual, "text") || usual == "json":
		case from.Type == sdk.TypeDecimal || from.Type == sdk.TypeText:
			room -= decimalBytes
			continue
		default:
			room -= scalarBytes
			continue
		}
		if from.Type == sdk.TypeDecimal && length > 0 {
			length += len("-0.") + max(from.Scale, -from.Scale)
		}
		part.bytes = part.unit * min(max(length, 0), keyBytes)
		part.open = length <= 0 || from.WiderType() != sdk.TypeAbsent || tables.Unenforced(t.Columns[i])
		part.needed = part.unit * longest(sample, i, part.unit)
		parts = append(parts, part)
	}
	share(parts, room)
	stretch(parts, room)
	types := map[string]string{}
	for _, part := range parts {
		word := "VARCHAR"
		if part.unit == 1 {
			word = "VARBINARY"
		}
		types[part.name] = fmt.Sprintf("%s(%d)", word, max(part.bytes/part.unit, 1))
	}
	return types
}

// share divides room among parts. Where they want more than there is, the longest give way.
func share(parts []*keyPart, room int) {
	open, wanted := 0, 0
	for _, part := range parts {
		if part.open {
			open++
		}
		wanted += part.bytes
	}
	for _, part := range parts {
		if part.open {
			// It is never left with less than an equal share of half the room.
			spare := max((room-wanted)/open, room/len(parts)/2-part.bytes, 0)
			part.bytes = max(part.bytes, min(part.bytes+spare, openBytes))
		}
	}
	slices.SortStableFunc(parts, func(a, b *keyPart) int { return cmp.Compare(a.bytes, b.bytes) })
	for i, part := range parts {
		part.bytes = min(part.bytes, room/(len(parts)-i))
		room -= part.bytes
	}
}

// longest returns the greatest length in a column of sample: in bytes if unit is 1, or else in characters.
func longest(sample *sdk.Rows, column, unit int) int {
	most := 1
	var text []byte
	for _, row := range sample.All() {
		text = row.Values[column].Append(text[:0])
		if unit == 1 {
			most = max(most, len(text))
		} else {
			most = max(most, utf8.RuneCount(text))
		}
	}
	return most
}

// stretch divides room anew if a part is too short for a known value, and all could be long
// enough. Half of what is spare is shared equally, and half goes by the parts' needs.
func stretch(parts []*keyPart, room int) {
	needed := 0
	for _, part := range parts {
		needed += part.needed
	}
	if needed > room || !slices.ContainsFunc(parts, func(part *keyPart) bool { return part.bytes < part.needed }) {
		return
	}
	half := (room - needed) / 2
	for _, part := range parts {
		roomy := part.needed + half/len(parts) + half*part.needed/needed
		if !part.open && part.bytes >= part.needed {
			roomy = min(roomy, part.bytes)
		}
		part.bytes = roomy
	}
}
