package records

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
)

// An Input is a file being parsed. Any error of its parser blames the file,
// unless reading has failed or the parser has called [Input.Fail].
type Input struct {
	*io.SectionReader
	Log *slog.Logger

	// ctx is that of the one call of Parse that the Input lives for.
	ctx context.Context
	// scratch is a folder for temporary files. It may not exist yet.
	scratch  string
	failure  error
	cleanups []func()
}

// Text returns the file as UTF-8. charset is the parser's setting, and may be empty.
//
// A file in another charset is decoded here, once and whole. One byte that does not decode
// casts doubt on every record, so the file is refused before any of them has left.
func (in *Input) Text(charset string) (*charsets.Text, error) {
	text, err := charsets.Open(in.SectionReader, charset, in.Log)
	if err != nil || text.Charset.Name == charsets.UTF8 {
		return text, err
	}
	buffer, err := in.newBuffer()
	if err != nil {
		return nil, err
	}
	return text, text.DecodeInto(guardedBuffer{guarded{buffer, in}, buffer})
}

// Fail marks err as a fault of the surroundings, and returns it.
func (in *Input) Fail(err error) error {
	if in.failure == nil {
		in.failure = err
	}
	return err
}

// Defer has f called when the parsing ends.
func (in *Input) Defer(f func()) { in.cleanups = append(in.cleanups, f) }

// guarded ends any pass over a file when its context ends, and notes failures.
type guarded struct {
	file io.ReaderAt
	in   *Input
}

func (g guarded) ReadAt(p []byte, offset int64) (int, error) {
	if err := g.in.ctx.Err(); err != nil {
		return 0, g.in.Fail(err)
	}
	n, err := g.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, g.in.Fail(err)
	}
	return n, err
}
