package aside

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// exportRun is about how many bytes of rows the formatter gets at a time.
const exportRun = 1 << 20

// ErrSeveralFiles is returned for items that cannot share one file.
var ErrSeveralFiles = errors.New("their columns differ or some are whole files")

// An Exporter writes items so that they can be mended and sent again: rows as CSV, and files as they were.
type Exporter struct {
	Selection Selection
	// WriteCSV writes rows under the header of a table.
	WriteCSV func(ctx context.Context, w io.Writer, table sdk.Table, rows iter.Seq2[*sdk.Rows, error]) error
	// ToFiles reports whether a task's pipeline may write its records to files.
	ToFiles func(task string) bool
}

// An export is one file to write: an unreadable file, or the rows of one file or table.
type export struct {
	key   exportKey
	first Kept
	table sdk.Table
	// last is the number of its last item.
	last int64
}

// Items with equal keys share a file.
type exportKey struct {
	node, task, file, sheet, table, columns string
	whole                                   int64
}

// A grouping gives an item its key. rows is nil for a whole file.
type grouping func(it Kept, rows *sdk.Rows) exportKey

func bySource(it Kept, rows *sdk.Rows) exportKey {
	if rows == nil {
		return exportKey{node: it.Holder.Node, whole: it.ID}
	}
	var columns []string
	for _, c := range rows.Table.Columns {
		columns = append(columns, c.Name)
	}
	return exportKey{node: it.Holder.Node, task: it.Task, file: it.File, sheet: it.Sheet, table: it.Table, columns: strings.Join(columns, "\x00")}
}

func byColumns(it Kept, rows *sdk.Rows) exportKey {
	key := bySource(it, rows)
	if rows == nil {
		return key
	}
	return exportKey{columns: key.columns}
}

// ToWriter writes all the items as one file, whatever their sources.
func (e Exporter) ToWriter(ctx context.Context, w io.Writer) error {
	exports, err := e.plan(byColumns)
	if err != nil {
		return err
	}
	if len(exports) > 1 {
		return fmt.Errorf("these items make %d files, as %w", len(exports), ErrSeveralFiles)
	}
	return e.write(ctx, w, exports[0], e.Selection, byColumns)
}

// ToFolder writes a new file for each source, and gives written its path.
func (e Exporter) ToFolder(ctx context.Context, dir string, written func(path string)) error {
	exports, err := e.plan(bySource)
	if err != nil {
		return err
	}
	for _, x := range exports {
		f, err := createIn(dir, exportName(x.first.Aside, e.ToFiles(x.first.Task)))
		if err != nil {
			return err
		}
		among := e.Selection.within(x.first.Holder, Range{x.first.ID, x.last})
		err = e.write(ctx, f, x, among, bySource)
		if err := errors.Join(err, f.Close()); err != nil {
			return fmt.Errorf("%s: %w", f.Name(), err)
		}
		written(f.Name())
	}
	return nil
}

// plan returns the files to write, of which there is at least one.
func (e Exporter) plan(keyOf grouping) ([]*export, error) {
	var exports []*export
	byKey := map[exportKey]*export{}
	for it, err := range e.Selection.Items() {
		if err != nil {
			return nil, err
		}
		rows, _, err := Record(it.Aside)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", it.ID, err)
		}
		key := keyOf(it, rows)
		x := byKey[key]
		if x == nil {
			x = &export{key: key, first: it}
			if rows != nil {
				x.table = rows.Table
			}
			byKey[key] = x
			exports = append(exports, x)
		}
		x.last = it.ID
	}
	if len(exports) == 0 {
		return nil, errors.New("nothing is set aside")
	}
	return exports, nil
}

// write writes an export, whose items are among a selection.
func (e Exporter) write(ctx context.Context, w io.Writer, x *export, among Selection, keyOf grouping) error {
	if x.key.whole != 0 {
		return writeWhole(w, x.first)
	}
	// Rows from several stages may differ in their types.
	table := sdk.Table{Name: x.table.Name}
	for _, c := range x.table.Columns {
		table.Columns = append(table.Columns, sdk.Column{Name: c.Name})
	}
	return e.WriteCSV(ctx, w, table, func(yield func(*sdk.Rows, error) bool) {
		run := &sdk.Rows{Table: table}
		for it, err := range among.Items() {
			var rows *sdk.Rows
			var row sdk.Row
			if err == nil {
				rows, row, err = Record(it.Aside)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if keyOf(it, rows) == x.key {
				run.Append(sdk.Row{Values: row.Values})
			}
			if run.Size() > exportRun {
				if !yield(run, nil) {
					return
				}
				run.Reset()
			}
		}
		yield(run, nil)
	})
}

func writeWhole(w io.Writer, it Kept) error {
	if it.Body != "" {
		f, err := os.Open(it.Holder.Store.SpoolPath(it.Body))
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(w, f)
		return err
	}
	b, err := sdk.ReadBatch(it.Batch)
	if err != nil {
		return err
	}
	var data bytes.Buffer
	for _, p := range b.Parts {
		data.Write(p.Data)
	}
	_, err = data.WriteTo(w)
	return err
}
