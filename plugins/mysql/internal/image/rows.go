package image

import (
	"bytes"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/sdk"
)

// MaxEvent is the most bytes of rows that are read at once: an update of the largest record.
const MaxEvent = 2*sdk.MaxRecord + 1<<20

// A form is what the type of an event of rows says of it.
type form struct {
	op sdk.Op
	// extra is set if it has a header of varying length, and partial if it may give JSON as differences.
	extra, compressed, partial bool
}

var forms = map[replication.EventType]form{
	replication.WRITE_ROWS_EVENTv1:                      {op: sdk.OpInsert},
	replication.UPDATE_ROWS_EVENTv1:                     {op: sdk.OpUpdate},
	replication.DELETE_ROWS_EVENTv1:                     {op: sdk.OpDelete},
	replication.WRITE_ROWS_EVENTv2:                      {op: sdk.OpInsert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {op: sdk.OpUpdate, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {op: sdk.OpDelete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {op: sdk.OpUpdate, extra: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {op: sdk.OpInsert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {op: sdk.OpUpdate, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {op: sdk.OpDelete, compressed: true},
}

// TableOf returns the [TableMap.ID] of an event of rows, and false for any other event.
func TableOf(e *dump.Event) (id uint64, ok bool) {
	_, ok = forms[e.EventType]
	c := dump.NewCursor(e.Body)
	return c.Uint(6), ok
}

// A Cell is a column's part of an image. The zero Cell is one that the image leaves out.
type Cell struct {
	state state
	data  []byte
}

type state uint8

const (
	omitted state = iota
	null
	whole
	// difference is the changes to a JSON value.
	difference
)

// Omitted reports whether the image leaves it out, as binlog_row_image may have it do.
func (c Cell) Omitted() bool { return c.state == omitted }

// Equal reports whether two cells of a column are known to hold the same.
func (c Cell) Equal(other Cell) bool {
	return c.state == other.state && (c.state == null || c.state == whole) && bytes.Equal(c.data, other.data)
}

// A Change is one row's. Before is nil for an insert, and After for a delete.
type Change struct {
	Op            sdk.Op
	Before, After []Cell
}

// Rows reads the changes in one event.
type Rows struct {
	// Unchecked is set if foreign_key_checks was off, so that nothing cascaded.
	Unchecked bool

	layout *Layout
	form   form
	c      dump.Cursor
	// first and second say which columns the images of a row have. Only an update has two.
	first, second []byte
	cells         []Cell
}

// Rows starts on an event that is complete, and is of the layout's table.
func (l *Layout) Rows(e *dump.Event) (*Rows, error) {
	const noForeignKeyChecks = 2
	r := &Rows{layout: l, form: forms[e.EventType], cells: make([]Cell, 2*len(l.columns))}
	c := dump.NewCursor(e.Body)
	c.Take(6)
	r.Unchecked = c.Uint(2)&noForeignKeyChecks != 0
	if r.form.extra {
		c.Take(int(c.Uint(2)) - 2)
	}
	width := int(c.Packed())
	r.first = c.Take(bitmapSize(width))
	if r.form.op == sdk.OpUpdate {
		r.second = c.Take(bitmapSize(width))
	}
	if c.Err() != nil || width != len(l.columns) {
		return nil, dump.ErrMalformed
	}
	if !r.form.compressed {
		r.c = c
		return r, nil
	}
	data, err := dump.Inflate(c.Rest(), MaxEvent)
	r.c = dump.NewCursor(data)
	return r, err
}

// More reports whether there is another change.
func (r *Rows) More() bool { return r.c.Len() > 0 }

// Next returns a change, whose slices it uses again.
func (r *Rows) Next() (Change, error) {
	left := r.c.Len()
	first, second := r.cells[:len(r.cells)/2], r.cells[len(r.cells)/2:]
	change := Change{Op: r.form.op, Before: first}
	r.split(first, r.first)
	switch r.form.op {
	case sdk.OpInsert:
		change.Before, change.After = nil, first
	case sdk.OpUpdate:
		differences := r.differences()
		r.split(second, r.second)
		r.markDifferences(second, differences)
		change.After = second
	}
	if r.c.Err() != nil || r.c.Len() == left {
		return Change{}, dump.ErrMalformed
	}
	return change, nil
}

// differences reads the bitmap that says which JSON columns are given as changes, if there is one.
func (r *Rows) differences() []byte {
	const partialJSON = 1
	if !r.form.partial || r.c.Packed()&partialJSON == 0 {
		return nil
	}
	return r.c.Take(bitmapSize(len(r.layout.json)))
}

func (r *Rows) markDifferences(cells []Cell, bitmap []byte) {
	for n, i := range r.layout.json {
		if isSet(bitmap, n) && cells[i].state == whole {
			cells[i].state = difference
		}
	}
}

func isSet(bitmap []byte, i int) bool { return i/8 < len(bitmap) && bitmap[i/8]&(1<<(i%8)) != 0 }

// split reads an image that has some columns.
func (r *Rows) split(cells []Cell, present []byte) {
	count := 0
	for i, b := range present {
		// The bits after the last column may be set.
		count += bits.OnesCount8(b << max(0, 8*(i+1)-len(cells)))
	}
	nulls := r.c.Take(bitmapSize(count))
	n := 0
	for i, col := range r.layout.columns {
		switch {
		case !isSet(present, i):
			cells[i] = Cell{}
			continue
		case isSet(nulls, n):
			cells[i] = Cell{state: null}
		default:
			cells[i] = Cell{state: whole, data: r.c.Take(col.length(&r.c))}
		}
		n++
	}
}

// length returns how many bytes the next value has, having read its length if it has one. It is -1 for an unknown type.
func (col *column) length(c *dump.Cursor) int {
	fraction := (col.scale + 1) / 2
	switch col.kind {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_YEAR:
		return 1
	case mysql.MYSQL_TYPE_SHORT:
		return 2
	case mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_DATE:
		return 3
	case mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_FLOAT:
		return 4
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE:
		return 8
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return decimalSize(col.size, col.scale)
	case mysql.MYSQL_TYPE_BIT:
		return bitmapSize(col.size)
	case mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
		return col.size
	case mysql.MYSQL_TYPE_TIME2:
		return 3 + fraction
	case mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_TIMESTAMP:
		return 4 + fraction
	case mysql.MYSQL_TYPE_DATETIME2:
		return 5 + fraction
	case mysql.MYSQL_TYPE_TIME:
		return oldTimeSizes[col.scale]
	case mysql.MYSQL_TYPE_DATETIME:
		return oldDatetimeSizes[col.scale]
	case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		if col.size > 255 {
			return int(c.Uint(2))
		}
		return int(c.Uint(1))
	case mysql.MYSQL_TYPE_BLOB, typeCompressedBlob, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR:
		return int(c.Uint(col.size))
	}
	return -1
}
