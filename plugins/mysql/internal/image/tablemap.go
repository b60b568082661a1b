// Package image turns the row images of a binary log into the values that a query would give.
// A value that it cannot be sure of is absent.
//
// It does not use go-mysql's decoder, which cannot find its way past MariaDB's compressed columns and old
// temporal formats, misreads partial JSON and some negative times, and quotes rows in its errors.
package image

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// MariaDB's own types of column.
const typeCompressedBlob, typeCompressedVarchar = 140, 141

// A column is one as the log describes it.
type column struct {
	name string
	kind byte
	// size is a string's most bytes, the bytes of a blob's length or of an enum's number,
	// a decimal's digits, or a bit field's bits. scale is the digits after the point.
	size, scale int
	unsigned    bool
	collation   int
	labels      [][]byte
}

// A TableMap is the event that describes a table before each statement's rows.
type TableMap struct {
	ID              uint64
	Database, Table string
	// Columns describes them. It is equal in two maps if their rows are laid out alike.
	Columns []byte
}

// ParseTableMap decodes an event's body.
func ParseTableMap(body []byte) (TableMap, error) {
	c := dump.NewCursor(body)
	m := TableMap{ID: c.Uint(6)}
	c.Take(2)
	m.Database = string(c.Counted())
	c.Take(1)
	m.Table = string(c.Counted())
	c.Take(1)
	m.Columns = c.Rest()
	return m, c.Err()
}

func parseColumns(description []byte, mariaDB bool) ([]*column, error) {
	c := dump.NewCursor(description)
	kinds := c.Counted()
	sizes := dump.NewCursor(c.Counted())
	c.Take(bitmapSize(len(kinds))) // which may be null
	columns := make([]*column, len(kinds))
	for i, kind := range kinds {
		columns[i] = &column{kind: kind}
		columns[i].readSize(&sizes)
	}
	if sizes.Err() != nil || sizes.Len() > 0 {
		return nil, dump.ErrMalformed
	}
	for c.Len() > 0 {
		field := c.Uint(1)
		value := dump.NewCursor(c.Counted())
		readMetadata(field, &value, columns, mariaDB)
		if err := value.Err(); err != nil {
			return nil, err
		}
	}
	return columns, c.Err()
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func (col *column) readSize(c *dump.Cursor) {
	switch col.kind {
	case mysql.MYSQL_TYPE_STRING:
		// The first byte is the real type, with two bits of a long column's size folded into it.
		first := byte(c.Uint(1))
		col.kind = first | 0x30
		col.size = int(c.Uint(1)) | int(^first&0x30)<<4
	case mysql.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		col.size = int(c.Uint(2))
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		col.size = int(c.Uint(1))
		col.scale = int(c.Uint(1))
	case mysql.MYSQL_TYPE_BIT:
		col.size = int(c.Uint(1))
		col.size += 8 * int(c.Uint(1))
	case mysql.MYSQL_TYPE_BLOB, typeCompressedBlob, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR,
		mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		col.size = int(c.Uint(1))
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
		col.scale = int(c.Uint(1))
	}
}

// The fields of the metadata that binlog_row_metadata adds. Each lists something of the columns of some types.
const (
	signsField              = 1
	usualCollationField     = 2
	collationsField         = 3
	namesField              = 4
	setLabelsField          = 5
	enumLabelsField         = 6
	usualEnumCollationField = 10
	enumCollationsField     = 11
)

var (
	numberKinds = []byte{
		mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG,
		mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_YEAR,
	}
	stringKinds = []byte{
		mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_VECTOR, typeCompressedBlob, typeCompressedVarchar,
	}
)

func readMetadata(field uint64, c *dump.Cursor, columns []*column, mariaDB bool) {
	of := func(kinds ...byte) []*column {
		return slices.DeleteFunc(slices.Clone(columns), func(col *column) bool { return !slices.Contains(kinds, col.kind) })
	}
	switch field {
	case signsField:
		signs := c.Rest()
		for i, col := range of(numberKinds...) {
			col.unsigned = i/8 < len(signs) && signs[i/8]&(0x80>>(i%8)) != 0
		}
	case usualCollationField, collationsField:
		kinds := stringKinds
		if mariaDB {
			kinds = slices.Concat(kinds, []byte{mysql.MYSQL_TYPE_GEOMETRY})
		}
		readCollations(c, of(kinds...), field == usualCollationField)
	case usualEnumCollationField, enumCollationsField:
		readCollations(c, of(mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET), field == usualEnumCollationField)
	case namesField:
		for _, col := range columns {
			col.name = string(c.Counted())
		}
	case setLabelsField:
		readLabels(c, of(mysql.MYSQL_TYPE_SET))
	case enumLabelsField:
		readLabels(c, of(mysql.MYSQL_TYPE_ENUM))
	}
}

// readCollations reads one for each column, or else the usual one and its exceptions.
func readCollations(c *dump.Cursor, columns []*column, usual bool) {
	if !usual {
		for _, col := range columns {
			col.collation = int(c.Packed())
		}
		return
	}
	collation := int(c.Packed())
	for _, col := range columns {
		col.collation = collation
	}
	for c.Len() > 0 {
		i, collation := c.Packed(), int(c.Packed())
		if i < uint64(len(columns)) {
			columns[i].collation = collation
		}
	}
}

func readLabels(c *dump.Cursor, columns []*column) {
	for _, col := range columns {
		for n := c.Packed(); n > 0 && c.Err() == nil; n-- {
			col.labels = append(col.labels, c.Counted())
		}
	}
}
