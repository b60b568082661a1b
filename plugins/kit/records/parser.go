package records

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// NewParser returns a parser, which is also the [sdk.Transform] that retries its
// rows. cut finds the sheets of a file, the same ones each time.
func NewParser(env *sdk.Env, s Settings, cut func(*Input) ([]Sheet, error)) sdk.Parser {
	return &parser{env: env, settings: s, cut: cut}
}

type parser struct {
	env      *sdk.Env
	settings Settings
	cut      func(*Input) ([]Sheet, error)
}

// A cursor is the place after a record. It outlives the process, so its fields keep their names.
type cursor struct {
	Sheet int `json:"sheet,omitempty"`
	// Done counts the sheet's records, and Number the file's.
	Done   int64 `json:"done"`
	Number int64 `json:"number"`
	// Offset and Line are a shortcut past those that are done.
	Offset  int64  `json:"offset,omitempty"`
	Line    int64  `json:"line,omitempty"`
	Dialect string `json:"dialect,omitempty"`
	// Clues holds what each column has shown so far.
	Clues []convert.Clue `json:"clues,omitempty"`
}

func (p *parser) Parse(ctx context.Context, f sdk.File, r *io.SectionReader, from []byte, emit func(*sdk.Rows, []byte) error) error {
	in := &Input{Log: p.env.Log.With("file", f.Name), ctx: ctx, scratch: p.env.DataDir}
	in.SectionReader = io.NewSectionReader(guarded{r, in}, 0, r.Size())
	defer func() {
		for _, cleanup := range in.cleanups {
			cleanup()
		}
	}()
	pass := pass{parser: p, in: in, emit: emit}
	if len(from) > 0 {
		if err := json.Unmarshal(from, &pass.at); err != nil {
			return fmt.Errorf("the stored place in the file is damaged: %w", err)
		}
	}
	err := pass.file(f)
	return cmp.Or(in.failure, sdk.Bad(err))
}

// A pass is one call of Parse.
type pass struct {
	*parser
	in   *Input
	emit func(*sdk.Rows, []byte) error
	at   cursor

	rows *sdk.Rows
	// count and size measure the run, with what was set aside beside it.
	count, size int
}

func (p *pass) file(f sdk.File) error {
	sheets, err := p.cut(p.in)
	if err != nil {
		return err
	}
	name := path.Base(f.Name)
	name = cmp.Or(strings.TrimSuffix(name, path.Ext(name)), name)
	for p.at.Sheet < len(sheets) {
		s := sheets[p.at.Sheet]
		if err := p.sheet(s, cmp.Or(s.Table, name)); err != nil {
			return InSheet(s.Name, err)
		}
		p.at = cursor{Sheet: p.at.Sheet + 1, Number: p.at.Number}
	}
	return nil
}

// InSheet puts the name of a sheet, if it has one, before an error.
func InSheet(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("sheet %q: %w", name, err)
}

func (p *pass) sheet(s Sheet, name string) error {
	table, missing, err := p.settings.table(name, s.Columns)
	if err != nil {
		return err
	} else if len(missing) > 0 {
		p.in.Log.Warn("the file lacks columns that types names", "columns", List(missing))
	}
	p.rows = &sdk.Rows{Table: table, Sheet: s.Name}
	if len(s.Columns) == 0 {
		return p.flush()
	}
	t := newTyper(p.settings, table.Columns)
	t.strict, t.survey = s.AmbiguousPoint, &survey{sheet: s, in: p.in}
	copy(t.seen, p.at.Clues)
	p.at.Clues = make([]convert.Clue, len(t.seen))
	copy(p.at.Clues, t.seen)
	reader, err := p.resume(s)
	for err == nil {
		var r *Record
		if r, err = reader.Next(); err == nil {
			err = p.record(t, r)
		}
	}
	if p.in.failure != nil {
		return err
	}
	if errors.Is(err, io.EOF) {
		return p.flush()
	}
	// The records before an unreadable place flow on.
	if p.count > 0 {
		return cmp.Or(p.flush(), err)
	}
	return err
}

func (p *pass) resume(s Sheet) (Reader, error) {
	if p.at.Offset > 0 && p.at.Dialect == s.Dialect {
		return s.Open(Position{p.at.Offset, p.at.Line})
	}
	p.at.Dialect, p.at.Offset = s.Dialect, 0
	reader, err := s.Open(Position{})
	for i := int64(0); i < p.at.Done && err == nil; i++ {
		_, err = reader.Next()
	}
	return reader, err
}

func (p *pass) record(t *typer, r *Record) error {
	// A generous guess at what a row, a cell and an item set aside add to their text.
	const perRow, perCell, perAside = 12, 4, 256
	column, fault := t.read(r)
	if p.in.failure != nil {
		return p.in.failure
	}
	size := perRow + perCell*len(r.Cells)
	if fault == nil {
		for i := range t.values {
			size += len(t.values[i].Bytes())
		}
	} else {
		for i, c := range r.Cells {
			size += len(c.Text) + len(p.rows.Table.Columns[i].Name) + perAside/8
		}
		size += perAside
	}
	limits := p.env.Batch
	if p.count > 0 && (p.count >= cmp.Or(limits.Rows, math.MaxInt) || p.size+size > cmp.Or(limits.Bytes, 1<<20)) {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.count, p.size = p.count+1, p.size+size
	p.at.Done++
	p.at.Number++
	p.at.Offset, p.at.Line = r.End.Offset, r.End.Line
	copy(p.at.Clues, t.seen)
	row := sdk.Row{Values: t.values, Line: r.Line, Number: p.at.Number}
	if fault != nil {
		return p.in.Fail(p.env.SetAside(t.aside(p.rows, row, r, column, fault)))
	}
	p.rows.Append(row)
	return nil
}

func (p *pass) flush() error {
	next, err := json.Marshal(p.at)
	if err == nil {
		err = p.emit(p.rows, next)
	}
	p.rows.Reset()
	p.count, p.size = 0, 0
	return p.in.Fail(err)
}
