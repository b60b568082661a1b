package ddl

// A Type is a column's type, in terms that every engine can be asked for. A domain is
// described by its base type.
//
// It does not change how values travel: that is the [sdk.Column]'s Type. So MySQL's TINYINT(1)
// is a [Bool] whose values are the integers 0 and 1. A copy's first run has been held against
// the rows: a TINYINT(1) that holds a 2 is an [Int] there. Where [sdk.Column.WiderType]
// is set, some values do not fit the Type.
type Type struct {
	Kind Kind `json:"kind"`
	// Bits is the width of an [Int] (8, 16, 24, 32 or 64) or of a [Float] (32 or 64).
	Bits int `json:"bits,omitempty"`
	// Unsigned is set for a number that cannot be negative.
	Unsigned bool `json:"unsigned,omitempty"`
	// Length is the most characters of [Text], bytes of [Bytes] or bits of [BitString], or 0
	// if there is no limit. Fixed is set if shorter values are padded to it, or refused.
	Length int  `json:"length,omitempty"`
	Fixed  bool `json:"fixed,omitempty"`
	// Precision and Scale are the digits of a [Decimal]. Precision is 0 if there is no limit.
	// PostgreSQL's Scale may be negative, or above Precision.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Fraction is how many digits of a second are kept, from 0 to 6, by the kinds that have a time.
	Fraction int `json:"fraction,omitempty"`
	// Unenforced is set if the source ignores Length, Precision and Scale, as SQLite does.
	Unenforced bool `json:"unenforced,omitempty"`
	// Normalised is set for [JSON] that is stored parsed: jsonb, and MySQL's but not MariaDB's.
	Normalised bool `json:"normalised,omitempty"`

	// Members are those of an [Enum] or a [Set], in their order. Name is that of a PostgreSQL enum, without its schema.
	Members []string `json:"members,omitempty"`
	Name    string   `json:"name,omitempty"`
	// Element is the type of an [Array]'s elements, and is no array.
	Element *Type `json:"element,omitempty"`
}

// A Kind is a family of types. It is empty if nothing is known beyond the [sdk.Column].
type Kind string

// The kinds.
const (
	// Bool is also MySQL's TINYINT(1) and BIT(1).
	Bool      Kind = "bool"
	Int       Kind = "int"
	Decimal   Kind = "decimal"
	Float     Kind = "float"
	Text      Kind = "text"
	Bytes     Kind = "bytes"
	BitString Kind = "bits"
	Date      Kind = "date"
	// Time is a time of day, but MySQL's may also be a span of up to 838 hours.
	Time Kind = "time"
	// Timestamp is a wall clock, and Instant is timestamptz or MySQL's TIMESTAMP.
	Timestamp Kind = "timestamp"
	Instant   Kind = "instant"
	// Year is MySQL's: 0, or 1901 to 2155.
	Year Kind = "year"
	UUID Kind = "uuid"
	JSON Kind = "json"
	Enum Kind = "enum"
	// Set is MySQL's. A value is some of its members, joined by commas.
	Set Kind = "set"
	// Array is PostgreSQL's, and travels as its text.
	Array Kind = "array"
	// Other is a type that only the source's engine has, such as an interval, a range or
	// a geometry, and SQLite's column with no type. The [sdk.Column]'s Native names it.
	Other Kind = "other"
)
