package reading

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Reader gives files to the parsers, and stores nothing.
type Reader struct {
	Services *service.Manager
	// Scratch is a folder for the parsers' temporary files.
	Scratch string
}

// A Step is some of a file's records.
type Step struct {
	Runs    []*sdk.Rows
	Refused []Refusal
}

// A Refusal is a row that a pipeline would set aside.
type Refusal struct {
	Line   int64  `json:"line,omitempty"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
}

func (r Refusal) String() string {
	if r.Column == "" {
		return fmt.Sprintf("line %d: %s", r.Line, r.Reason)
	}
	return fmt.Sprintf("line %d, column %q: %s", r.Line, r.Column, r.Reason)
}

// Check says why a format's parser does not accept some settings.
func (r Reader) Check(ctx context.Context, format string, s Settings) error {
	encoded, err := r.encode(format, s)
	if err != nil {
		return err
	}
	return r.Services.Validate(ctx, sdk.KindParse, format, encoded)
}

func (r Reader) encode(format string, s Settings) ([]byte, error) {
	var codes []string
	for _, d := range r.Services.Services() {
		if d.Kind != string(sdk.KindParse) {
			continue
		}
		if d.Code == format {
			return s.encode(d.Service)
		}
		codes = append(codes, d.Code)
	}
	return nil, fmt.Errorf("no plugin parses %q. %s", format, config.Suggest(format, codes))
}

// Read parses a file until its end, or until each returns false. An error that is the file's own is [sdk.ErrBad].
func (r Reader) Read(ctx context.Context, path, format string, s Settings, each func(Step) bool) error {
	encoded, err := r.encode(format, s)
	if err != nil {
		return err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	parser := r.Services.Instance(service.Spec{
		Kind: sdk.KindParse, Code: format, Block: format, Settings: encoded, DataDir: r.Scratch, Once: true, Batch: sdk.Limits{Rows: 10_000, Bytes: 1 << 20},
	})
	defer parser.Close()
	part := sdk.Part{File: sdk.File{ID: "file", Name: filepath.Base(path), Size: info.Size()}, Last: true}
	enough := false
	err = parser.Parse(ctx, part, path, nil, func(p service.Parsed) error {
		step := Step{Runs: p.Rows}
		for _, a := range p.Aside {
			step.Refused = append(step.Refused, refusalOf(a))
		}
		enough = !each(step)
		if enough {
			return errors.New("read enough")
		}
		return nil
	})
	if enough {
		return nil
	}
	return err
}

func refusalOf(a *wire.Aside) Refusal {
	r := Refusal{Column: a.Column, Reason: a.Reason}
	if b, err := sdk.ReadBatch(a.Batch); err == nil && len(b.Rows) > 0 {
		for _, row := range b.Rows[0].Project(nil) {
			r.Line = row.Line
		}
	}
	return r
}
