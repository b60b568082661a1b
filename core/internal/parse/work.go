package parse

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

var errNoParser = sdk.Bad(errors.New("no parse block's pattern matches its name"))

// A position is a place in one file.
type position struct {
	// At is the parser's last cursor, and Skip counts its steps since then.
	At   []byte `json:"at,omitempty"`
	Skip int    `json:"skip,omitempty"`
	// Begun is set once a run has been marked First.
	Begun   bool `json:"begun,omitempty"`
	Retried bool `json:"retried,omitempty"`
}

// A place is how far a source's batch is parsed. It is stored as JSON.
type place struct {
	Ticket
	// Batch names the batch's whole files in the spool, once it has made an output.
	Batch string `json:"batch"`
	// Body, in a retry, names the only file's content.
	Body string `json:"body,omitempty"`
	// Drop lists the files of the spool that go with the last output.
	Drop []string `json:"drop,omitempty"`
	File int      `json:"file"`
	position
}

// work is a source's batch on its way through the parsers.
type work struct {
	*Reader
	place
	emit  Emit
	files []sdk.Part

	// The rest is the output that is being filled.
	runs       []*sdk.Rows
	rows, size int
	refused    map[aside.Stage][]*wire.Aside
	notes      aside.Notes
	// keep lists the files that it adds to the spool, and written those of them,
	// and the bodies set aside, that have names of their own.
	keep, written []string
}

func (r *Reader) newWork(at place, emit Emit) *work {
	w := &work{Reader: r, place: at, emit: emit}
	w.reset()
	return w
}

func (w *work) reset() {
	w.runs, w.rows, w.size, w.keep, w.written = nil, 0, 0, nil, nil
	w.refused, w.notes = map[aside.Stage][]*wire.Aside{}, w.Ledger.Notes(w.Origin)
}

func (w *work) run(ctx context.Context) error {
	defer w.discard()
	for ; w.File < len(w.files); w.File, w.position = w.File+1, (position{}) {
		if err := w.parse(ctx, w.files[w.File]); err != nil {
			return err
		}
	}
	return w.flush(true)
}

// parse reads one file from the present position to its end.
func (w *work) parse(ctx context.Context, p sdk.Part) error {
	location := ""
	if w.Body != "" {
		location = w.Outbox.SpoolPath(w.Body)
	} else if name := w.spoolName(p.File); int64(len(p.Data)) != p.File.Size {
		if location = w.Outbox.SpoolPath(name); !slices.Contains(w.Drop, name) {
			w.Drop = append(w.Drop, name)
		}
	}
	parser, found := w.parserFor(p.File.Name)
	err, skip := errNoParser, w.Skip
	if !found {
		parser.Stage = aside.NewStage(sdk.KindParse, "", 0)
	} else {
		err = parser.Parse(ctx, p, location, w.At, func(step service.Parsed) error {
			if skip--; skip >= 0 {
				return nil
			}
			return w.add(parser.Stage, &p.File, step)
		})
	}
	if errors.Is(err, sdk.ErrBad) {
		if err := w.setAside(parser.Stage, p, location, err); err != nil {
			return err
		}
		if !w.Begun {
			w.withdraw(&p.File)
			return nil
		}
	} else if err != nil {
		return fmt.Errorf("%s: file %q: %w", parser.Stage, p.File.Name, err)
	}
	if last := len(w.runs) - 1; last >= 0 && w.runs[last].File == &p.File {
		w.runs[last].Last = true
		return nil
	}
	name := path.Base(p.File.Name)
	w.runs = append(w.runs, &sdk.Rows{
		Table: sdk.Table{Name: aside.TableOf(strings.TrimSuffix(name, path.Ext(name)))}, File: &p.File, First: !w.Begun, Last: true, Retried: w.Retried,
	})
	return nil
}

// withdraw tells the loads where an unreadable file stood among the others, so that
// they do not take it for the latest when it is retried.
func (w *work) withdraw(f *sdk.File) {
	if w.Job == 0 {
		w.runs = append(w.runs, &sdk.Rows{File: f, Abort: true})
	}
}

// add takes a parser's step. An output leaves only when the next step would
// overfill it, so small files share one, and a file's last run is still here to be marked.
// But one with a very large record leaves at once, so that it does not wait beside the next.
func (w *work) add(stage aside.Stage, f *sdk.File, step service.Parsed) error {
	rows, size := len(step.Aside), 0
	for _, run := range step.Rows {
		rows, size = rows+run.Len(), size+run.Size()+len(f.Name)+32*len(run.Table.Columns)
	}
	for _, a := range step.Aside {
		size += len(a.Batch)
	}
	if w.size > 0 && (w.rows+rows > w.Limits.Rows || w.size+size > w.Limits.Bytes) {
		if err := w.flush(false); err != nil {
			return err
		}
	}
	for _, run := range step.Rows {
		run.File, run.First, run.Last, run.Abort, run.Retried = f, !w.Begun, false, false, w.Retried
		run.Table.Name = aside.TableOf(run.Table.Name)
		w.runs, w.Begun = append(w.runs, run), true
	}
	w.rows, w.size, w.refused[stage] = w.rows+rows, w.size+size, append(w.refused[stage], step.Aside...)
	if w.Skip++; len(step.Cursor) > 0 {
		w.At, w.Skip = step.Cursor, 0
	}
	if w.size > max(w.Limits.Bytes, heap.Large) {
		return w.flush(false)
	}
	return nil
}

// setAside keeps a file, with the position from which it cannot be read.
func (w *work) setAside(stage aside.Stage, p sdk.Part, location string, why error) error {
	head, err := (&sdk.Batch{Parts: []sdk.Part{{File: p.File}}}).Bytes()
	if err != nil {
		return err
	}
	if err := w.notes.Add(stage, nil, []*wire.Aside{{Batch: head, Reason: why.Error()}}); err != nil {
		return err
	}
	item := w.notes.Added[len(w.notes.Added)-1]
	if item.Body, err = w.keepBody(p, location); err != nil {
		return fmt.Errorf("set %q aside: %w", p.File.Name, err)
	}
	item.ParsedTo, err = json.Marshal(w.position)
	return err
}

func (w *work) flush(last bool) (err error) {
	out := Output{Ticket: w.Ticket, First: w.Batch == "", Last: last, Aside: w.notes.AsideChanges, Spool: &store.SpoolChanges{Keep: w.keep}}
	heap.Trim(w.size)
	data := bytes.NewBuffer(buffer.Get())
	data.Grow(w.size + w.size/16)
	if _, err := (&sdk.Batch{Rows: w.runs}).WriteTo(data); err != nil {
		return err
	}
	out.Batch = data.Bytes()
	// They may be large, and emit may wait for long.
	w.runs = nil
	for _, p := range w.Parsers {
		if err := w.notes.Add(p.Stage, out.Batch, w.refused[p.Stage]); err != nil {
			return err
		}
	}
	if last {
		out.Spool.Drop = slices.Concat(w.Drop, []string{w.Batch})
	} else if out.Spool.Place, err = w.mark(out.Spool); err != nil {
		return err
	}
	if err := w.emit(out); err != nil {
		return err
	}
	w.reset()
	return nil
}

// mark returns the place to store. The first time, it keeps the batch's files.
func (w *work) mark(changes *store.SpoolChanges) ([]byte, error) {
	if w.Batch == "" {
		data, err := (&sdk.Batch{Parts: w.files}).Bytes()
		if err != nil {
			return nil, err
		}
		if w.Batch, err = w.write("batch-", bytes.NewReader(data)); err != nil {
			return nil, err
		}
		changes.Keep = append(changes.Keep, w.Batch)
	}
	return json.Marshal(w.place)
}
