// Package records is what the parsers and formatters of files share.
//
// A parser cuts a file into [Sheet]s of [Record]s, and [NewParser] does the
// rest: names, types, nulls, runs, cursors, setting aside and retries. [Text]
// undoes a charset, and [Grid] finds the header of rows and columns.
//
// A formatter is an [Encoder] given to [NewFormatter].
package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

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
	ErrTooLong = fmt.Errorf("the record is longer than the limit of %d MiB", sdk.MaxRecord>>20)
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
	End Mark
}

// A Mark is a place in decoded text. The zero Mark is the first record's.
type Mark struct {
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
	// column. from is the zero Mark, or an End that a sheet of the same Dialect gave.
	Open    func(from Mark) (Reader, error)
	Dialect string
	// Wary is set where the decimal comma is so usual that 1.234 cannot be taken on trust.
	Wary bool
}

// An Input is a file being parsed. Any error of its parser blames the file,
// unless reading has failed or the parser has called [Input.Fail].
type Input struct {
	*io.SectionReader
	Log *slog.Logger
	// Scratch is a folder for temporary files. It may not exist yet.
	Scratch string

	failure  error
	cleanups []func()
}

// Fail marks err as a fault of the surroundings, and returns it.
func (in *Input) Fail(err error) error {
	if in.failure == nil {
		in.failure = err
	}
	return err
}

// Defer has f called when the parsing ends.
func (in *Input) Defer(f func()) { in.cleanups = append(in.cleanups, f) }

// guarded ends any pass over a file when its context ends, and notes failures.
type guarded struct {
	ctx  context.Context
	file io.ReaderAt
	in   *Input
}

func (g guarded) ReadAt(p []byte, offset int64) (int, error) {
	if err := g.ctx.Err(); err != nil {
		return 0, g.in.Fail(err)
	}
	n, err := g.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, g.in.Fail(err)
	}
	return n, err
}

// A Census finds the types of columns from every cell of a file.
type Census []uint16

// Note counts the cells of one record.
func (c *Census) Note(cells []Cell) {
	for len(*c) < len(cells) {
		*c = append(*c, 0)
	}
	for i, cell := range cells {
		(*c)[i] |= 1 << cell.Type
	}
}

// Type returns the one type that holds all of column i, or absent if it is mixed.
func (c Census) Type(i int) sdk.Type {
	var seen uint16
	if i < len(c) {
		seen = c[i] &^ (1 << sdk.TypeNull)
	}
	switch {
	case seen&^(1<<Bare|1<<sdk.TypeText) == 0:
		return sdk.TypeText
	case seen == 1<<sdk.TypeInt|1<<sdk.TypeDecimal:
		return sdk.TypeDecimal
	case seen == 1<<sdk.TypeDate|1<<sdk.TypeTimestamp:
		return sdk.TypeTimestamp
	}
	for t := sdk.TypeBool; t <= sdk.TypeJSON; t++ {
		if seen == 1<<t {
			return t
		}
	}
	return sdk.TypeAbsent
}

// A Fuse is a reader that fails with [ErrTooLong] once more than a record's
// worth has been read since it was last reset. It bounds a decoder's memory.
type Fuse struct {
	io.Reader
	spent int
}

// Reset starts a new record.
func (f *Fuse) Reset() { f.spent = 0 }

func (f *Fuse) Read(p []byte) (int, error) {
	const readAhead = 64 << 10
	if f.spent > sdk.MaxRecord+readAhead {
		return 0, ErrTooLong
	}
	n, err := f.Reader.Read(p[:min(len(p), readAhead)])
	f.spent += n
	return n, err
}
