package sdk

import (
	"strconv"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// The attributes of a column that xflow's own sources give. plugin.proto describes their values.
const (
	hintIgnores   = wire.HintPrefix + "ignores"
	hintWiderType = wire.HintPrefix + "wider_type"
	hintLastID    = wire.HintPrefix + "last_id"
)

// Captured reports whether the records were read from a database, and not from a
// file. A target may then take them for all of a table, whose keys can change.
func (t Table) Captured() bool {
	if said := t.Attributes.Get(wire.HintCaptured); said != "" {
		return said == "true"
	}
	return capturedByNative(t)
}

// SetCaptured sets what [Table.Captured] returns. Call it on every table whose
// columns have a Native: one that does not say is then taken for captured.
func (t *Table) SetCaptured(captured bool) {
	t.Attributes = t.Attributes.With(wire.HintCaptured, strconv.FormatBool(captured))
}

// Folding is a set of the differences between texts that a column's collation ignores.
// The numbers are part of the batch format.
type Folding uint8

// The differences.
const (
	FoldCase Folding = 1 << iota
	// FoldASCIICase is the case of A to Z alone.
	FoldASCIICase
	FoldAccents
	FoldTrailingSpaces
	// FoldComposition is whether a letter and its accent are one character or two.
	FoldComposition
)

// Ignores returns what the source's collation ignores in a column of the key. It is
// 0 if texts are compared as spelled, or if that is not known.
func (c Column) Ignores() Folding { return Folding(c.number(hintIgnores)) }

// SetIgnores sets what [Column.Ignores] returns.
func (c *Column) SetIgnores(f Folding) { c.setNumber(hintIgnores, int64(f)) }

// WiderType returns a type that takes all of the column's values, if some do not fit its
// Type or the range that databases commonly give that; and else [TypeAbsent]. A copy
// may say so on its first run, for a target that makes the table.
func (c Column) WiderType() Type {
	if n := c.number(hintWiderType); n > 0 && n <= int64(TypeJSON) {
		return Type(n)
	}
	return TypeAbsent
}

// SetWiderType sets what [Column.WiderType] returns.
func (c *Column) SetWiderType(t Type) { c.setNumber(hintWiderType, int64(t)) }

// LastID returns the last number that the column's counter has handed out, even if
// no row has it now; or 0. A copy may give it on its first and last runs.
func (c Column) LastID() int64 { return c.number(hintLastID) }

// SetLastID sets what [Column.LastID] returns.
func (c *Column) SetLastID(n int64) { c.setNumber(hintLastID, n) }

// number takes a hint that is no number for none.
func (c Column) number(name string) int64 {
	text := c.Attributes.Get(name)
	if text == "" {
		return 0
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (c *Column) setNumber(name string, n int64) {
	text := ""
	if n != 0 {
		text = strconv.FormatInt(n, 10)
	}
	c.Attributes = c.Attributes.With(name, text)
}
