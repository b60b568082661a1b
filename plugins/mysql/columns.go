package mysql

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// instantComment marks a DATETIME that holds instants in UTC. A TIMESTAMP would
// hold only the years 1970 to 2038.
const instantComment = "xflow: UTC"

var (
	intBits   = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	textBytes = map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1}
	shapes    = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection"}
)

// column describes a column by its type, with checks for all that the server
// changes in silence even in strict mode.
func (c *conn) column(name, declared string, instant bool) *tables.Column {
	col := &tables.Column{Column: sdk.Column{Name: name, Native: code + ":" + declared}, SQL: quote(name)}
	as := func(t sdk.Type, checks ...tables.Check) { col.Type, col.Checks = t, checks }
	base, numbers := tables.SplitType(declared)
	if word, _, _ := strings.Cut(declared, "("); word == "enum" || word == "set" {
		as(sdk.TypeText, oneOf(members(declared), word == "set"))
		col.Unordered = true
		return col
	}
	base, flags, _ := strings.Cut(base, " ")
	size, scale, unsigned := tables.Number(numbers, 0, 0), tables.Number(numbers, 1, 0), strings.Contains(flags, "unsigned")
	switch bits := intBits[base]; {
	case bits == 64 && unsigned:
		col.Precision = 20
		as(sdk.TypeDecimal, fit.Finite, fit.Digits(20, 0))
	case bits > 0 && unsigned:
		as(sdk.TypeInt, fit.Range(0, 1<<bits-1))
	case bits > 0:
		as(sdk.TypeInt, fit.Range(math.MinInt64>>(64-bits), math.MaxInt64>>(64-bits)))
	case base == "year":
		as(sdk.TypeInt, year)
	case base == "bit":
		if col.Type, col.Bits, col.Unordered = sdk.TypeInt, tables.Number(numbers, 0, 64), true; col.Bits == 64 {
			col.Type, col.Precision = sdk.TypeDecimal, 20
		}
	case base == "decimal":
		col.Precision, col.Scale = size, scale
		as(sdk.TypeDecimal, fit.Finite, fit.Digits(size, scale))
	case base == "float" || base == "double":
		if as(sdk.TypeFloat, fit.Finite); base == "float" {
			col.Checks = append(col.Checks, fit.Single)
		}
		if col.Unordered = true; len(numbers) == 2 {
			col.Checks = append(col.Checks, asDecimal(fit.Digits(size, scale)))
		}
	case base == "date":
		as(sdk.TypeDate, fourDigitYear)
	case base == "time":
		as(sdk.TypeTime, fit.Seconds(size))
	case base == "timestamp" || (base == "datetime" && instant):
		as(sdk.TypeTimestampTZ, fit.Seconds(size), fourDigitYear)
	case base == "datetime":
		as(sdk.TypeTimestamp, fit.Seconds(size), fourDigitYear)
	case base == "json":
		if as(sdk.TypeJSON, fit.Unicode); !c.mariaDB {
			col.Checks = append(col.Checks, binaryNumbers)
		}
	case base == "binary":
		col.Precision = size
		as(sdk.TypeBytes, exactly(size))
	case base == "varbinary" || strings.HasSuffix(base, "blob") || base == "vector" || slices.Contains(shapes, base):
		col.Precision = size
		as(sdk.TypeBytes)
	default:
		as(sdk.TypeText, fit.Unicode)
		limitText(col, base, size)
	}
	return col
}

func limitText(col *tables.Column, base string, size int) {
	col.Loose = true
	if most := textBytes[base]; most > 0 {
		col.Checks = append(col.Checks, fit.Size(most))
	} else if strings.HasSuffix(base, "char") {
		col.Precision, col.Checks = size, append(col.Checks, fit.Length(size))
	}
	if base == "char" {
		col.Checks = append(col.Checks, func(v sdk.Value) error {
			if bytes.HasSuffix(v.Bytes(), []byte(" ")) {
				return errors.New("ends with a space, which a CHAR column drops")
			}
			return nil
		})
	}
}

var (
	member   = regexp.MustCompile(`'((?:[^'\\]|''|\\.)*)'`)
	unescape = strings.NewReplacer("''", "'", `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")
)

func members(declared string) (list []string) {
	for _, m := range member.FindAllStringSubmatch(declared, -1) {
		list = append(list, unescape.Replace(m[1]))
	}
	return list
}

// oneOf takes members as they are spelled: the server would take "2" for the second.
func oneOf(list []string, several bool) tables.Check {
	return func(v sdk.Value) error {
		given := []string{v.String()}
		if several {
			given = strings.FieldsFunc(given[0], func(r rune) bool { return r == ',' })
		}
		if slices.ContainsFunc(given, func(m string) bool { return !slices.Contains(list, m) }) {
			return errors.New("is not among the column's values")
		}
		return nil
	}
}

func year(v sdk.Value) error {
	if n, _ := v.Int(); n == 0 {
		return nil
	}
	return fit.Range(1901, 2155)(v)
}

func asDecimal(check tables.Check) tables.Check {
	return func(v sdk.Value) error {
		f, _ := v.Float()
		return check(sdk.Raw(sdk.TypeDecimal, strconv.AppendFloat(nil, f, 'f', -1, 64)))
	}
}

func exactly(size int) tables.Check {
	return func(v sdk.Value) error {
		if len(v.Bytes()) != size {
			return fmt.Errorf("is not of the column's %d bytes", size)
		}
		return nil
	}
}

func fourDigitYear(v sdk.Value) error {
	var room [40]byte
	if text := appendMoment(room[:0], v); len(text) < 5 || text[0] == '-' || text[4] != '-' {
		return errors.New("is not a day of the years 0 to 9999")
	}
	return nil
}

// isInteger64 reports whether a signed or an unsigned integer of 64 bits holds n.
func isInteger64(n json.Number) bool {
	_, signed := n.Int64()
	_, unsigned := strconv.ParseUint(n.String(), 10, 64)
	return signed == nil || unsigned == nil
}

// binaryNumbers refuses JSON with a number that MySQL, which keeps it in 64 bits, would round.
func binaryNumbers(v sdk.Value) error {
	decoder := json.NewDecoder(bytes.NewReader(v.Bytes()))
	decoder.UseNumber()
	var converter convert.Converter
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		n, ok := token.(json.Number)
		if !ok || isInteger64(n) {
			continue
		}
		if _, inexact := converter.To(sdk.Raw(sdk.TypeJSON, []byte(n)), sdk.TypeFloat); inexact != nil {
			return fmt.Errorf("has a number that a JSON column would round: %w", inexact)
		}
	}
	return nil
}
