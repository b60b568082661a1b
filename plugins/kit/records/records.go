// Package records gives a parser or a formatter the settings and the behaviour of the built-in ones.
//
// A parser embeds [Settings] in its own, and gives [NewParser] a function that cuts an
// [Input] into [Sheet]s of [Record]s. The package does the rest: names, types, nulls,
// batches, resuming, setting aside and retries. [Input.Text] decodes a file of text.
// Package grid finds a header, and package bounded limits a scanner's memory.
//
// A formatter embeds [Output], and gives [NewFormatter] a function that returns an
// [Encoder]. One that writes text also embeds [TextOutput].
package records

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// MaxColumns is the most columns that a file may have. It is Excel's limit too.
	MaxColumns = 16384
	// MaxDepth is how deeply a document may nest.
	MaxDepth = 256
)

// The refusals of input that passes a limit.
var (
	ErrTooLong = bounded.ErrTooLong
	ErrTooWide = fmt.Errorf("there are more than the limit of %d columns", MaxColumns)
	ErrTooDeep = fmt.Errorf("the nesting is deeper than the limit of %d levels", MaxDepth)
)

// ErrNotUTF8 is the fault of a record in a file that is otherwise UTF-8.
var ErrNotUTF8 = errors.New("the text holds bytes that are not UTF-8; if the whole file has another charset, set charset")

// AtLine puts a line before an error.
func AtLine(line int64, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// Bare is the type of a cell of text that `trim` and `nulls` apply to. A cell
// of [sdk.TypeText] is one that the file marks as literal, as CSV does by quotes.
const Bare = sdk.TypeAbsent

// A Cell is a field as a file holds it. Its text is in the form of its type, but
// that a decimal may have an exponent.
type Cell struct {
	Type sdk.Type
	Text []byte
}

// Null is a cell that holds nothing.
var Null = Cell{Type: sdk.TypeNull}

// Number returns the cell of a number that is written as in JSON.
func Number(text []byte) Cell {
	for i, c := range text {
		if c == '.' || c > '9' || (c == '0' && i == 1 && text[0] == '-') {
			return Cell{sdk.TypeDecimal, text}
		}
	}
	if len(text) > 18 {
		if _, fits := sdk.Raw(sdk.TypeInt, text).Int(); !fits {
			return Cell{sdk.TypeDecimal, text}
		}
	}
	return Cell{sdk.TypeInt, text}
}

// A Record is one row of a file.
type Record struct {
	Cells []Cell
	Line  int64
	// Fault, if not nil, says why the record must be set aside whatever its types.
	Fault error
	// Column counts from 1 to the cell at fault. It is 0 if no one cell is.
	Column int
	// End is where the next record starts, if the reader can seek.
	End Position
}

// A Position is a place in decoded text. The zero Position is the first record's.
type Position struct {
	Offset, Line int64
}

// A Reader yields records, each borrowed until the next, and then [io.EOF].
type Reader interface {
	Next() (*Record, error)
}

// A Sheet is a table in a file.
type Sheet struct {
	// Name is empty unless the format has sheets, and Table unless the file has several tables.
	Name, Table string
	// Columns have their names as in the file, and the types that they have without `types`.
	Columns []sdk.Column
	// Open returns a reader, independent of others, of records with a cell for each
	// column. from is the zero Position, or an End that a sheet of the same Dialect gave.
	Open func(from Position) (Reader, error)
	// Dialect names all that positions depend on, such as the charset and the delimiter.
	Dialect string
	// AmbiguousPoint is set where the decimal comma is so usual that 1.234 needs other
	// values, or decimal_mark, to show what it means.
	AmbiguousPoint bool
}

// Lines counts line ends, be they LF, CRLF or CR.
func Lines(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}
