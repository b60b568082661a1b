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
	// Scratch is a folder for temporary files. It may not exist yet.
	Scratch string

	failure error
	// text is nil unless the parser reads the file as text.
	text     *charsets.Text
	cleanups []func()
}

// Text returns the file as UTF-8. charset is the parser's setting, and may be empty.
func (in *Input) Text(charset string) (*charsets.Text, error) {
	text, err := charsets.Open(in.SectionReader, charset, in.Log)
	in.text = text
	return text, err
}

// undecodable returns the place of bytes that are not of the file's charset, once they have been met.
func (in *Input) undecodable() error {
	if in.text == nil {
		return nil
	}
	return in.text.Err()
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
	ctx  context.Context
	file io.ReaderAt
	in   *Input
}

func (g guarded) ReadAt(p []byte, offset int64) (int, error) {
	if err := g.ctx.Err(); err != nil {
		return 0, g.in.Fail(err)
	}
	n, err := g.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, g.in.Fail(err)
	}
	return n, err
}
