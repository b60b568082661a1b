// Package parse turns a source's files into batches of records.
//
// A file that spans batches is put together in the spool first, so a parser
// never sees one that is torn or still changing. If a source's batch makes more
// than one output, the first keeps the batch itself in the spool, and each says
// how far parsing has come. After a crash it goes on from there.
package parse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A Parser is one parse block.
type Parser struct {
	Stage aside.Stage
	// Pattern selects its files; empty is all.
	Pattern string
	*service.Instance
}

// A Reader parses the files of one task. One goroutine at a time uses it.
type Reader struct {
	Task, Origin string
	Outbox       store.Outbox
	Ledger       *aside.Ledger
	Parsers      []Parser
	Limits       sdk.Limits
}

// A Ticket is what must outlast a crash beside a batch that is partly parsed.
type Ticket struct {
	// CopyFor and Epoch name the stream of a fresh copy, which goes on at Cursor.
	CopyFor string `json:"copy_for,omitempty"`
	Epoch   uint64 `json:"epoch,omitempty"`
	Cursor  []byte `json:"cursor,omitempty"`
	// Finish is the source's token, which must wait for the last output.
	Finish []byte `json:"finish,omitempty"`
	// Job is the retry that the last output ends.
	Job int64 `json:"job,omitempty"`
}

// An Output is a batch of records, and what is to be committed with it.
type Output struct {
	Ticket
	// Batch is the taker's, which may give it to [buffer.Put] once it has done with it.
	Batch []byte
	// First and Last mark the outputs that begin and end the source's batch.
	First, Last bool
	Aside       *store.AsideChanges
	Spool       *store.SpoolChanges
}

// Emit takes an output. Once it has succeeded the output must be committed, in order.
type Emit func(Output) error

// Take parses a source's batch. It emits at least once.
func (r *Reader) Take(ctx context.Context, t Ticket, batch []byte, emit Emit) error {
	w := r.newWork(place{Ticket: t}, emit)
	if len(batch) > 0 {
		b, err := sdk.ReadBatch(batch)
		if err != nil {
			return fmt.Errorf("extract: %w", err)
		}
		if w.files, err = w.spool(b.Parts); err != nil {
			return err
		}
		w.runs = b.Rows
	}
	return w.run(ctx)
}

// Resume finishes the batch that the last commit left partly parsed, if any.
func (r *Reader) Resume(ctx context.Context, emit Emit) error {
	stored, err := r.Outbox.Parsing()
	if err != nil || stored == nil {
		return err
	}
	var at place
	if err := json.Unmarshal(stored, &at); err != nil {
		return fmt.Errorf("the record of a partly parsed file is damaged: %w", err)
	}
	data, err := os.ReadFile(r.Outbox.SpoolPath(at.Batch))
	if err != nil {
		return fmt.Errorf("a partly parsed file: %w", err)
	}
	b, err := sdk.ReadBatch(data)
	if err != nil {
		return fmt.Errorf("a partly parsed file: %w", err)
	}
	w := r.newWork(at, emit)
	w.files = b.Parts
	return w.run(ctx)
}

// RetryFile reads the rest of a file that was set aside as unreadable.
func (r *Reader) RetryFile(ctx context.Context, job *aside.Job, emit Emit) error {
	item := job.First()
	w := r.newWork(place{Ticket: Ticket{Job: job.Number}, Body: item.Body}, emit)
	b, err := job.Batch()
	if err == nil {
		err = json.Unmarshal(item.ParsedTo, &w.position)
	}
	if err != nil {
		return err
	}
	if w.files = b.Parts; w.Begun || w.Retried {
		// Its earlier records have gone ahead as a whole file.
		w.files[0].File.ID, w.Begun, w.Retried = fmt.Sprintf("retry-%d", job.Number), false, true
	}
	return w.run(ctx)
}

// ErrNoRetry is why records cannot be given to their parser again.
var ErrNoRetry = errors.New("its parser cannot read single records again; export it, mend it and send it as a file")

// ParserOf returns the parser that set records aside, if it can read them again.
func (r *Reader) ParserOf(ctx context.Context, item *store.Aside) (Parser, error) {
	p, ok := r.parserFor(item.File)
	if !ok {
		return p, ErrNoRetry
	}
	can, err := p.Applies(ctx)
	if err == nil && !can {
		err = ErrNoRetry
	}
	return p, err
}

func (r *Reader) parserFor(name string) (Parser, bool) {
	i := slices.IndexFunc(r.Parsers, func(p Parser) bool {
		subject := name
		if !strings.Contains(p.Pattern, "/") {
			subject = path.Base(name)
		}
		return p.Pattern == "" || doublestar.MatchUnvalidated(p.Pattern, subject)
	})
	if i < 0 {
		return Parser{}, false
	}
	return r.Parsers[i], true
}
