package grid_test

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/grid"
	"github.com/xflow-etl/xflow/plugins/kit/records"
)

// rows reads lines of cells that are separated by commas.
type rows struct {
	lines []string
	read  int
}

func (r *rows) Next() (*records.Record, error) {
	if r.read == len(r.lines) {
		return nil, io.EOF
	}
	r.read++
	record := &records.Record{Line: int64(r.read)}
	for text := range strings.SplitSeq(r.lines[r.read-1], ",") {
		record.Cells = append(record.Cells, records.Cell{Type: records.Bare, Text: []byte(text)})
	}
	return record, nil
}

// show returns the names and the rows of a file, in which "/" ends a line. "!" follows a row at fault.
func show(layout grid.Layout, settings records.Settings, file string) (string, error) {
	open := func(records.Position) (records.Reader, error) { return &rows{lines: strings.Split(file, "/")}, nil }
	top, err := layout.Top(&rows{lines: strings.Split(file, "/")}, settings)
	if err != nil {
		return "", err
	}
	sheet, err := top.Sheet(&records.Input{Log: slog.New(slog.DiscardHandler)}, grid.Shape{Joiner: "+"}, open)
	if err != nil {
		return "", err
	}
	var fields []string
	for _, c := range sheet.Columns {
		fields = append(fields, c.Name)
	}
	shown := strings.Join(fields, ",")
	body, err := sheet.Open(records.Position{})
	for err == nil {
		var r *records.Record
		if r, err = body.Next(); errors.Is(err, io.EOF) {
			return shown, nil
		}
		for i, c := range r.Cells {
			fields[i] = string(c.Text)
		}
		shown += "/" + strings.Join(fields, ",")
		if r.Fault != nil {
			shown += "!"
		}
	}
	return "", err
}

func TestHeaderAndBody(t *testing.T) {
	found := grid.Layout{Header: true}
	for _, c := range []struct {
		layout     grid.Layout
		key        []string
		file, want string
	}{
		{found, nil, " a ,b/1,2//3,4", "a,b/1,2/3,4"},
		{found, nil, "Readings of May//a,b/1,2", "a,b/1,2"},
		{found, nil, ",a,,b,/,1,2,3,", "a,column_3,b/1,2,3"},
		{found, nil, "a,b/1/1,2,3", "a,b/1,!/1,2+3!"},
		{found, []string{"ID"}, "x,y/id,z/1,2", "id,z/1,2"},
		{found, nil, "a,a/1,2", `line 1: the header names "a" twice`},
		{grid.Layout{Header: true, HeaderLine: 2}, nil, "x,y/a,b/1,2", "a,b/1,2"},
		{grid.Layout{Header: true, KeepEmpty: true}, nil, "a,b/,", "a,b/,"},
		{grid.Layout{Columns: []string{"p", "q"}}, nil, "1,2", "p,q/1,2"},
	} {
		got, err := show(c.layout, records.Settings{Key: c.key}, c.file)
		if got != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%q gives %q, want %q: %v", c.file, got, c.want, err)
		}
	}
}
