package alter

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// unlimited is the size of a type that has no limit of its own.
const unlimited = math.MaxInt64

// A room is the values that a declared type takes. Its kind is empty if that is not known.
type room struct {
	kind ddl.Kind
	// size is the bits of a number, the digits of a decimal before its point, or a length. fraction is the digits after the point.
	size     int64
	fraction int64
	unsigned bool
	// fixed is set if shorter values are padded.
	fixed bool
	// members are as they are written in the type.
	members []string
	// declared is the type, without anything that followed it.
	declared string
}

var (
	declaredType = regexp.MustCompile(`(?is)^\w+( precision| varying)?( ?\(([^'()]|'([^'\\]|''|\\.)*')*\))?( unsigned)?( with(out)? time zone)?(\[\])?`)
	member       = regexp.MustCompile(`(?s)'(?:[^'\\]|''|\\.)*'`)
	// respell writes literals as MySQL's catalogue does, so that they can be compared.
	respell = strings.NewReplacer(`\\`, `\\`, `\'`, `''`, `\"`, `"`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)
)

var plainRooms = map[string]room{
	"tinyint": {kind: ddl.Int, size: 8}, "smallint": {kind: ddl.Int, size: 16}, "mediumint": {kind: ddl.Int, size: 24},
	"int": {kind: ddl.Int, size: 32}, "integer": {kind: ddl.Int, size: 32}, "bigint": {kind: ddl.Int, size: 64},
	"real": {kind: ddl.Float, size: 32}, "float": {kind: ddl.Float, size: 32},
	"double": {kind: ddl.Float, size: 64}, "double precision": {kind: ddl.Float, size: 64},
	"tinytext": {kind: ddl.Text, size: 1 << 6}, "mediumtext": {kind: ddl.Text, size: 1 << 22},
	"text": {kind: ddl.Text, size: unlimited}, "longtext": {kind: ddl.Text, size: unlimited},
	"tinyblob": {kind: ddl.Bytes, size: 1<<8 - 1}, "blob": {kind: ddl.Bytes, size: 1<<16 - 1}, "mediumblob": {kind: ddl.Bytes, size: 1<<24 - 1},
	"longblob": {kind: ddl.Bytes, size: unlimited}, "bytea": {kind: ddl.Bytes, size: unlimited},
	"date": {kind: ddl.Date}, "uuid": {kind: ddl.UUID},
}

// roomOf reads a type as an engine spells it.
func roomOf(engine ddl.Engine, text string) room {
	declared := declaredType.FindString(text)
	word, _, _ := strings.Cut(strings.ToLower(declared), "(")
	if word == "enum" || word == "set" {
		return room{kind: ddl.Kind(word), members: member.FindAllString(respell.Replace(declared), -1), declared: declared}
	}
	base, numbers := tables.SplitType(declared)
	base, unsigned := strings.CutSuffix(base, " unsigned")
	r := sizedRoom(engine, base, numbers)
	r.declared, r.unsigned = declared, unsigned
	switch {
	case engine == ddl.SQLite && (r.kind == ddl.Int || r.kind == ddl.Float):
		r.size, r.unsigned = 64, false
	case engine == ddl.SQLite && r.kind == ddl.Bytes:
		r.size = unlimited
	case engine == ddl.MySQL && base == "text":
		r.size = 1 << 14
	}
	return r
}

func sizedRoom(engine ddl.Engine, base string, numbers []int) room {
	number := func(i int, otherwise int64) int64 {
		if i < len(numbers) {
			return int64(numbers[i])
		}
		return otherwise
	}
	usualFraction := int64(6)
	if engine == ddl.MySQL {
		usualFraction = 0
	}
	switch strings.TrimSuffix(base, " without time zone") {
	case "varchar", "character varying", "nvarchar":
		return room{kind: ddl.Text, size: number(0, unlimited)}
	case "char", "character":
		return room{kind: ddl.Text, size: number(0, 1), fixed: true}
	case "varbinary":
		return room{kind: ddl.Bytes, size: number(0, unlimited)}
	case "decimal", "numeric", "decimal_text":
		if len(numbers) == 0 {
			return room{kind: ddl.Decimal, size: unlimited, fraction: unlimited}
		}
		return room{kind: ddl.Decimal, size: number(0, 0) - number(1, 0), fraction: number(1, 0)}
	case "time":
		return room{kind: ddl.Time, fraction: number(0, usualFraction)}
	case "datetime", "timestamp":
		return room{kind: ddl.Timestamp, fraction: number(0, usualFraction)}
	case "timestamptz", "timestamp with time zone":
		return room{kind: ddl.Instant, fraction: number(0, usualFraction)}
	}
	return plainRooms[base]
}

// covers reports whether r takes every value of another, unchanged.
func (r room) covers(other room) bool {
	switch {
	case r.kind == "" || other.kind == "" || (r.unsigned && !other.unsigned):
		return false
	case r.kind == ddl.Text && other.kind != ddl.Text:
		return r.coversAsText(other)
	case r.kind == ddl.Decimal && other.kind == ddl.Int:
		return r.size >= other.digits() && r.fraction >= 0
	case r.kind == ddl.Timestamp && other.kind == ddl.Date:
		return true
	case r.kind == ddl.Int && other.kind == ddl.Int && other.unsigned && !r.unsigned:
		return r.size > other.size
	case r.kind != other.kind || (r.fixed && !other.fixed):
		return false
	}
	return r.size >= other.size && r.fraction >= other.fraction &&
		!slices.ContainsFunc(other.members, func(m string) bool { return !slices.Contains(r.members, m) })
}

// coversAsText is covers for text and a type of another kind.
func (r room) coversAsText(other room) bool {
	// longestScalar is the text of any float, time or UUID, with room to spare.
	const longestScalar = 36
	switch other.kind {
	case ddl.Bytes:
		return false
	case ddl.Int:
		return r.size > other.digits()
	case ddl.Decimal:
		return r.size == unlimited || (other.size != unlimited && r.size > other.size+other.fraction+2)
	case ddl.Enum:
		return !slices.ContainsFunc(other.members, func(m string) bool { return int64(len(m)-len("''")) > r.size })
	case ddl.Set:
		return r.size >= int64(len(strings.Join(other.members, "")))
	}
	return r.size >= longestScalar
}

// digits returns how many an integer may have.
func (r room) digits() int64 {
	bits := r.size
	if !r.unsigned {
		bits--
	}
	return int64(float64(bits)*math.Log10(2)) + 1
}

// widerType returns the type to give a column that has one type and should take the values of
// another, or "" if it does so already, or if no type takes both.
func widerType(engine ddl.Engine, has, wants string) string {
	current, wanted := roomOf(engine, has), roomOf(engine, wants)
	switch {
	case current.covers(wanted):
		return ""
	case current.kind == ddl.Timestamp && wanted.kind == ddl.Timestamp && engine == ddl.MySQL:
		// A TIMESTAMP stays one.
		base, _, _ := strings.Cut(current.declared, "(")
		return base + "(" + strconv.FormatInt(wanted.fraction, 10) + ")"
	case wanted.covers(current):
		return wanted.declared
	case current.kind == ddl.Decimal && wanted.kind == ddl.Decimal && current.size != unlimited && wanted.size != unlimited:
		// One has more digits before the point, and the other after it.
		base, _, _ := strings.Cut(wanted.declared, "(")
		fraction := max(current.fraction, wanted.fraction)
		return base + "(" + strconv.FormatInt(max(current.size, wanted.size)+fraction, 10) + "," + strconv.FormatInt(fraction, 10) + ")"
	case current.kind == wanted.kind && current.members != nil:
		// Some members have gone, and rows here may still have them.
		fresh := slices.DeleteFunc(wanted.members, func(m string) bool { return slices.Contains(current.members, m) })
		return string(current.kind) + "(" + strings.Join(slices.Concat(current.members, fresh), ",") + ")"
	}
	return ""
}
