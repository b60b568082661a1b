package sdk

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// MaxRecord is the most bytes that one record may hold.
const MaxRecord = 64 << 20

// A Table describes records.
type Table struct {
	Name    string
	Columns []Column
	// Key names the columns that identify a row, if any do.
	Key        []string
	Attributes Attributes `json:",omitzero"`
}

// Index returns the position of the column of that name, or -1.
func (t Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// A Column describes one field. Its values are null, absent or of its type, but
// for sources such as SQLite, which let any column hold anything.
type Column struct {
	Name    string
	Type    Type
	NotNull bool
	// Precision is the digits of a decimal or the length of text, and Scale the
	// digits after the point. Precision is 0 where it is unknown or has no limit.
	Precision, Scale int
	// Native is the source's own type after its service code, such as
	// "postgres:uuid", or empty. A target of the same kind may use it. Text in a
	// column that has one is taken as it is: a blank is not null, nor is it base64.
	Native     string
	Attributes Attributes `json:",omitzero"`
}

// Op is what a record does to its row. The numbers are part of the batch format.
type Op uint8

// The operations. Records that come from a file or a copy are inserts.
const (
	OpInsert Op = iota
	OpUpdate
	OpDelete
	// OpTruncate removes every row of the table; its values are absent.
	OpTruncate
)

func (o Op) String() string {
	if o > OpTruncate {
		return fmt.Sprintf("operation %d", o)
	}
	return [...]string{"insert", "update", "delete", "truncate"}[o]
}

// A Version orders the changes that several nodes make to one row. The zero
// Version is none.
type Version struct {
	// Clock is about the time of the change, in Unix microseconds.
	Clock int64
	// Node breaks a tie between equal clocks. It starts with the name of the node
	// that made the change, and is otherwise opaque: pass it on as it is.
	Node string
	// Trail lists the pipelines that have carried the change, so that none takes it
	// round for ever. It has no part in the order. xflow's databases write it, as
	// words of hexadecimal digits: pass it on as it is.
	Trail string `json:",omitempty"`
}

// A Row is one record.
type Row struct {
	Op Op
	// Values has a value for each column. Those of a delete are the row's last.
	Values []Value
	// Old is nil, or the row before an update, with absent for what is not known.
	// It holds at least the key if the update changed that.
	Old     []Value
	Version Version
	// Line is where the record starts in its file, from 1; 0 if unknown.
	Line int64
	// Number rises from record to record of a file, from 1, and is the same each time
	// the file is read: a sink can tell by it what it already has. It is 0 if unknown.
	Number int64
}

// Clone returns a row that borrows nothing.
func (r Row) Clone() Row {
	r.Values, r.Old = slices.Clone(r.Values), slices.Clone(r.Old)
	for _, values := range [][]Value{r.Values, r.Old} {
		for i, v := range values {
			values[i] = v.Clone()
		}
	}
	return r
}

// Rows is a run of records of one table, stored by column. Make one with a
// literal, and fill it with [Rows.Append]. A run may be empty, and one that only
// ends a file may have no columns.
type Rows struct {
	// Table.Columns may be renamed or retyped, but not added to, once there are rows.
	Table Table
	// File is the file that the records come from, or the whole copy of a table
	// that they belong to, named as the table. It is nil for a feed of changes.
	File  *File
	Sheet string
	// First and Last mark the runs that begin and end File. Abort, on an empty
	// run, says that the file will not be ended.
	First, Last, Abort bool
	// Retried marks records that had been set aside. They are a File of their own.
	Retried bool
	// Attributes are of this run alone. What holds for its table or its file goes in theirs.
	Attributes Attributes `json:",omitzero"`

	count int
	// heads, cells and olds are as plugin.proto describes them.
	heads       []byte
	cells, olds [][]byte
	// trailInNode is set by keepTrailsInNodes.
	trailInNode bool
	// longest is the length of the longest text that Append has copied, or less if that is short.
	longest int
}

const (
	typeBits   = 4
	opMask     = 0x0f
	hasOld     = 0x10
	hasVersion = 0x20
)

// Len returns the number of records.
func (r *Rows) Len() int { return r.count }

// Size returns about how many bytes the records take in a batch.
func (r *Rows) Size() int {
	size := len(r.heads)
	for i := range r.cells {
		size += len(r.cells[i]) + len(r.olds[i])
	}
	return size
}

// Like returns an empty run with r's table, attributes and place in its file.
func (r *Rows) Like() *Rows {
	like := *r
	like.count, like.heads, like.cells, like.olds = 0, nil, nil, nil
	like.longest = 0
	return &like
}

// Reset empties a run that was filled by Append. It keeps its memory, unless a value was very large.
func (r *Rows) Reset() {
	if longest := r.longest; longest > heap.Large {
		*r = *r.Like()
		heap.Trim(longest)
		return
	}
	r.count, r.heads = 0, r.heads[:0]
	for i := range r.cells {
		r.cells[i], r.olds[i] = r.cells[i][:0], r.olds[i][:0]
	}
}

// Append copies a row to the end. It panics unless the row has a value for each column.
func (r *Rows) Append(row Row) {
	width := len(r.Table.Columns)
	if r.count == 0 && len(r.cells) != width {
		r.cells, r.olds = make([][]byte, width), make([][]byte, width)
	}
	if len(row.Values) != width || len(r.cells) != width || (row.Old != nil && len(row.Old) != width) {
		panic(fmt.Sprintf("a row of %d values does not fit the %d columns of table %q", len(row.Values), width, r.Table.Name))
	}
	flags := byte(row.Op)
	if row.Old != nil {
		flags |= hasOld
	}
	if row.Version != (Version{}) {
		flags |= hasVersion
	}
	r.heads = binary.AppendUvarint(binary.AppendUvarint(append(r.heads, flags), uint64(row.Line)), uint64(row.Number))
	if flags&hasVersion != 0 {
		r.heads = appendCell(binary.AppendUvarint(r.heads, uint64(row.Version.Clock)), Text(row.Version.NodeAndTrail()))
	}
	r.longest = max(r.longest, appendCells(r.cells, row.Values))
	if row.Old != nil {
		r.longest = max(r.longest, appendCells(r.olds, row.Old))
	}
	r.count++
}

// All yields each record with its position. The slices of a Row are reused for
// the next one, and may be changed; the values in them last as long as r.
func (r *Rows) All() iter.Seq2[int, Row] {
	return func(yield func(int, Row) bool) {
		columns := make([]int, len(r.cells))
		for i := range columns {
			columns[i] = i
		}
		r.Project(columns)(yield)
	}
}

// Project is [Rows.All] for a reader that needs only the columns at some positions. It spends
// no time on the others, whose values it leaves absent, or as the reader has changed them.
func (r *Rows) Project(columns []int) iter.Seq2[int, Row] {
	return func(yield func(int, Row) bool) {
		heads := headReader{data: r.heads, trailInNode: r.trailInNode}
		cells, olds := newCellReader(r.cells, columns), newCellReader(r.olds, columns)
		values, old := make([]Value, len(r.cells)), make([]Value, len(r.cells))
		row := Row{Values: values}
		for i := range r.count {
			flags := heads.next(&row)
			row.Old = nil
			if flags&hasOld != 0 {
				olds.next(old)
				row.Old = old
			}
			cells.next(values)
			if !yield(i, row) {
				return
			}
		}
	}
}

// Collect returns every record. Their values last as long as r.
func (r *Rows) Collect() []Row {
	width := len(r.cells)
	rows, values := make([]Row, r.count), make([]Value, r.count*width)
	for i, row := range r.All() {
		row.Values, row.Old = append(values[i*width:][:0:width], row.Values...), slices.Clone(row.Old)
		rows[i] = row
	}
	return rows
}
