package image

import (
	"context"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/sdk"
)

// A Declared column is one as the catalogue has it now.
type Declared struct {
	// Type is as in "int(10) unsigned". Charset is "" unless it holds text.
	Type, Charset string
	// Virtual is set if it is computed whenever it is read.
	Virtual bool
}

// A Declaration is what the catalogue says of a table.
type Declaration struct {
	// Columns are by their names in lower case.
	Columns map[string]Declared
	// RowEnd names the column that says whether a row is history, if the table is system-versioned.
	RowEnd string
}

// A Layout is a table's columns at some point of the log.
type Layout struct {
	columns []*column
	table   Declaration
	// json has the places of the JSON columns, and rowEnd that of [Declaration.RowEnd] or -1.
	json   []int
	rowEnd int
}

// NewLayout returns nil, and a clause about the table, if its rows cannot be read at all.
func NewLayout(m TableMap, table Declaration, mariaDB bool) (_ *Layout, flaw string) {
	columns, err := parseColumns(m.Columns, mariaDB)
	if err != nil || len(columns) == 0 {
		return nil, "the log describes it in a way that this version does not know"
	}
	if columns[0].name == "" {
		return nil, "rows of it were logged without the names of their columns, while binlog_row_metadata was not FULL"
	}
	l := &Layout{columns: columns, table: table}
	for i, col := range columns {
		switch col.kind {
		case mysql.MYSQL_TYPE_JSON:
			l.json = append(l.json, i)
		case mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
			// The log does not say how long these are.
			declared := table.Columns[strings.ToLower(col.name)]
			if mariaDB && !strings.Contains(declared.Type, "mariadb-5.3") {
				return nil, "rows of it were logged with times in an old format, whose size is not known"
			}
			_, numbers := tables.SplitType(declared.Type)
			col.scale = min(tables.Number(numbers, 0, 0), maxScale)
		}
	}
	l.rowEnd = l.Index(table.RowEnd)
	if table.RowEnd != "" && (l.rowEnd < 0 || columns[l.rowEnd].kind != mysql.MYSQL_TYPE_TIMESTAMP2) {
		return nil, "its history cannot be told from its present rows in the log"
	}
	return l, ""
}

// Index returns the place of a column's cells, or -1.
func (l *Layout) Index(name string) int {
	return slices.IndexFunc(l.columns, func(col *column) bool { return strings.EqualFold(col.name, name) })
}

// Current returns what a change does to the rows that a plain query sees, and false if it only concerns history.
// A system-versioned table deletes a row by giving it an end, and keeps an old version by inserting it.
func (l *Layout) Current(c Change) (Change, bool) {
	if l.rowEnd < 0 {
		return c, true
	}
	was, is := l.endless(c.Before), l.endless(c.After)
	switch {
	case was && !is:
		return Change{Op: sdk.OpDelete, Before: c.Before}, true
	case is && !was:
		return Change{Op: sdk.OpInsert, After: c.After}, true
	}
	return c, is
}

// endless reports whether a row's end is the last TIMESTAMP, which is in 2038, or from MariaDB 11.5 in 2106.
func (l *Layout) endless(cells []Cell) bool {
	if cells == nil {
		return false
	}
	end := cells[l.rowEnd]
	return end.state != whole || dump.BigEndian(end.data)&^(1<<55) == 0x7fffffff<<24|999999
}

// A Field reads one column of a layout's images. The zero Field gives only absent values.
type Field struct {
	// at is -1 if the log lacks the column, and read is nil if its values cannot be trusted.
	at   int
	read reader
}

// A reader returns a value that borrows data, or what it appends to buffer. Its error is never about the data.
type reader func(ctx context.Context, buffer, data []byte) (sdk.Value, []byte, error)

// Field returns the reader of a column, whose values are to be of a type.
func (l *Layout) Field(ctx context.Context, name string, t sdk.Type, charsets *Charsets) (Field, error) {
	f := Field{at: l.Index(name)}
	declared, known := l.table.Columns[strings.ToLower(name)]
	if f.at < 0 || !known {
		return f, nil
	}
	var err error
	f.read, err = newReader(ctx, l.columns[f.at], declared, t, charsets)
	return f, err
}

// ReadAsNull has the field give null for the values of which nulls is true. A nil one changes nothing.
func (f *Field) ReadAsNull(nulls func(sdk.Value) bool) {
	read := f.read
	if read == nil || nulls == nil {
		return
	}
	f.read = func(ctx context.Context, buffer, data []byte) (sdk.Value, []byte, error) {
		v, buffer, err := read(ctx, buffer, data)
		if nulls(v) {
			v = sdk.Null()
		}
		return v, buffer, err
	}
}

// Cell returns the field's part of an image.
func (f Field) Cell(cells []Cell) Cell {
	if f.at < 0 {
		return Cell{}
	}
	return cells[f.at]
}

// Read returns a value that borrows the cell's event, or what it appends to buffer. It fails
// only if the server has to be asked about a character, and does not answer.
func (f Field) Read(ctx context.Context, buffer []byte, c Cell) (sdk.Value, []byte, error) {
	switch {
	case f.read == nil || c.state == omitted || c.state == difference:
		return sdk.Value{}, buffer, nil
	case c.state == null:
		return sdk.Null(), buffer, nil
	}
	return f.read(ctx, buffer, c.data)
}
