package dbtest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

type settings = sdktest.Settings

// records makes a run of text, as a parser would. The heading is like "t: id* name",
// with a star on the key. A row is like "1,a": it may start with an operation such
// as "update ", and end with " was " and old values. "NULL" is null and "?" absent.
func records(heading string, rows ...string) *sdk.Rows {
	name, columns, _ := strings.Cut(heading, ": ")
	run := &sdk.Rows{Table: sdk.Table{Name: name}}
	for column := range strings.FieldsSeq(columns) {
		column, key := strings.CutSuffix(column, "*")
		if run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: column, Type: sdk.TypeText}); key {
			run.Table.Key = append(run.Table.Key, column)
		}
	}
	for i, text := range rows {
		row := sdk.Row{Line: int64(i + 1)}
		for op := range sdk.OpTruncate + 1 {
			if rest, ok := strings.CutPrefix(text, op.String()+" "); ok {
				row.Op, text = op, rest
			}
		}
		text, old, hasOld := strings.Cut(text, " was ")
		if row.Values = fields(text); hasOld {
			row.Old = fields(old)
		}
		run.Append(row)
	}
	return run
}

func fields(text string) (values []sdk.Value) {
	for field := range strings.SplitSeq(text, ",") {
		switch field {
		case "NULL":
			values = append(values, sdk.Null())
		case "?":
			values = append(values, sdk.Value{})
		default:
			values = append(values, sdk.Text(field))
		}
	}
	return values
}

// part makes records first to last of a file, each of which holds its number.
func part(id string, first, last int64) *sdk.Rows {
	run := records("t: n")
	run.File, run.First = &sdk.File{ID: id, Name: "t.csv"}, first == 1
	for n := first; n <= last; n++ {
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(n)}, Number: n})
	}
	return run
}

// A loader is a sink, and the place of its stream.
type loader struct {
	*sdktest.Host
	db   *database
	sink sdk.Sink
	mark sdk.Mark
}

func (d *database) loader(s settings) *loader {
	l := &loader{Host: sdktest.NewHost(d.t), db: d, mark: sdk.Mark{Stream: "s", Epoch: 1, Seq: 1}}
	var err error
	l.sink, err = sdktest.Open[sdk.Sink](l.Host, d.load, d.settings(s))
	must(d.t, err)
	return l
}

func (l *loader) try(runs ...*sdk.Rows) error {
	err := l.sink.Write(l.db.t.Context(), l.mark, &sdk.Batch{Rows: runs, Origin: "local"})
	if err == nil {
		l.mark.Seq++
	}
	return err
}

func (l *loader) write(runs ...*sdk.Rows) *loader {
	l.db.t.Helper()
	must(l.db.t, l.try(runs...))
	return l
}

// wantAside takes what has been set aside, as the first value and the column of
// each row, with a plus if it is to be tried again: "7:name 8:parent+".
func (l *loader) wantAside(want string) {
	l.db.t.Helper()
	var got, reasons []string
	for _, a := range l.Aside {
		got = append(got, a.Row.Values[0].String()+":"+a.Column+map[bool]string{true: "+"}[a.Again])
		reasons = append(reasons, a.Reason.Error())
	}
	if l.Aside = nil; strings.Join(got, " ") != want {
		l.db.t.Errorf("%s set aside %q, want %q\n%s", l.db.kind, got, want, strings.Join(reasons, "\n"))
	}
}

// A reader is a source, and all that it has emitted.
type reader struct {
	*sdktest.Host
	db     *database
	source sdk.Source
	runs   []*sdk.Rows
}

func (d *database) reader(s settings) *reader {
	r := &reader{Host: sdktest.NewHost(d.t), db: d}
	r.reopen(s)
	return r
}

func (r *reader) reopen(s settings) {
	s = r.db.settings(s)
	s["mode"] = "copy"
	var err error
	r.source, err = sdktest.Open[sdk.Source](r.Host, r.db.extract, s)
	must(r.db.t, err)
}

var errCrash = fmt.Errorf("crash")

// take keeps a batch as the core would, once it has checked each value's form.
func (r *reader) take(b *sdk.Batch) {
	data, err := b.Bytes()
	must(r.db.t, err)
	b, err = sdk.ReadBatch(data)
	must(r.db.t, err)
	for _, run := range b.Rows {
		for _, row := range run.All() {
			for _, v := range row.Values {
				must(r.db.t, v.Check())
			}
		}
	}
	r.runs = append(r.runs, b.Rows...)
}

// try reads, and crashes on the batch after most; never if that is negative.
func (r *reader) try(most int) error {
	return r.source.Read(r.db.t.Context(), func(b *sdk.Batch, c sdk.Checkpoint) error {
		if most--; most == -1 {
			return errCrash
		}
		r.take(b)
		if r.Store(c); c.Ack != nil {
			return r.source.(sdk.Acker).Ack(r.db.t.Context(), c.Ack)
		}
		return nil
	})
}

// read returns what is new.
func (r *reader) read() []*sdk.Rows {
	r.db.t.Helper()
	before := len(r.runs)
	must(r.db.t, r.try(-1))
	return r.runs[before:]
}

// copyTo copies every table, and makes those that are missing.
func (d *database) copyTo(target *database) *loader {
	d.t.Helper()
	return target.loader(settings{"create": true}).write(d.reader(nil).read()...)
}

// show writes each row's values with their types.
func show(runs []*sdk.Rows) string {
	var lines []string
	for _, run := range runs {
		for _, row := range run.All() {
			lines = append(lines, sdktest.Show(row.Values))
		}
	}
	return strings.Join(lines, "\n")
}

// series joins what format gives for each number from 1 to n.
func series(n int, separator, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", strconv.Itoa(i+1))
	}
	return strings.Join(items, separator)
}
