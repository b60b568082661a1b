package golden

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// maxInput bounds one extract's input, since results are compared in memory.
const maxInput = 64 << 20

func tooLarge(input string) error {
	return fmt.Errorf("%s holds more than the limit of %d MiB; test with a sample", input, maxInput>>20)
}

// clock is the time of every input file and change.
var clock = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// An input turns what stands for one extract into batches on a tape.
type input struct {
	*config.Replaced
	pipeline *config.Pipeline
	tape     tape

	// items counts the files taken, and size their bytes.
	items, size int64
	batch       sdk.Batch
	// used and rows measure batch.
	used, rows int
	batches    uint64
}

func (in *input) read(ctx context.Context, services *service.Manager, records bool) error {
	if in.Input == "" {
		return nil
	}
	samples, err := findSamples(ctx, services, in.Replaced)
	if err != nil {
		return err
	}
	for _, s := range samples {
		if err := in.take(s.name, s.file, records); err != nil {
			return err
		}
	}
	return in.flush()
}

func (in *input) take(name, file string, records bool) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", file)
	}
	in.items++
	in.size += info.Size()
	if in.size > maxInput {
		return tooLarge(in.Input)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	f := sdk.File{ID: fmt.Sprintf("%x", sha256.Sum256(append([]byte(name+"\x00"), data...)))[:32], Name: name, Size: info.Size(), ModTime: clock, Mode: 0o644}
	if !records {
		return in.addFile(f, data)
	}
	table, ok := tableOf(name)
	if !ok {
		return fmt.Errorf("%s: this extract gives records, so its input is one folder of TABLE.jsonl files", file)
	}
	runs, err := readTable(table, data)
	if err != nil {
		return fmt.Errorf("%s %w", file, err)
	}
	if !in.Copies {
		return in.addRuns(runs, nil)
	}
	if len(runs) > 1 || slices.ContainsFunc(runs[0].Collect(), func(r sdk.Row) bool { return r.Op != sdk.OpInsert }) {
		return fmt.Errorf("%s: this extract copies tables, so its input has one line of columns, and then only inserts", file)
	}
	f.Name, f.Size = table, 0
	return in.addRuns(runs, &f)
}

func (in *input) addFile(f sdk.File, data []byte) error {
	for offset := 0; ; {
		n := min(len(data)-offset, in.pipeline.Batch.Bytes-in.used)
		last := offset+n == len(data)
		in.batch.Parts = append(in.batch.Parts, sdk.Part{File: f, Offset: int64(offset), Data: data[offset:][:n], Last: last})
		offset, in.used = offset+n, in.used+n
		if err := in.flushIfFull(); err != nil || last {
			return err
		}
	}
}

// addRuns adds a feed of changes, or with whole a copy of a table.
func (in *input) addRuns(runs []*sdk.Rows, whole *sdk.File) error {
	var count int64
	for _, all := range runs {
		run := all.Like()
		run.File, run.First = whole, whole != nil
		for i, row := range all.All() {
			if count++; whole != nil {
				row.Number = count
			}
			if in.pipeline.Versioned {
				row.Version = sdk.Version{Clock: clock.UnixMicro() + count, Node: in.Node}
			} else if in.pipeline.Timed && whole == nil {
				row.Version.Clock = clock.UnixMicro()
			}
			run.Append(row)
			if i+1 < all.Len() && in.full(run.Size(), run.Len()) {
				if err := in.addRun(run); err != nil {
					return err
				}
				run = run.Like()
				run.First = false
			}
		}
		if run.Last = whole != nil; run.Last || run.Len() > 0 {
			if err := in.addRun(run); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *input) addRun(run *sdk.Rows) error {
	in.batch.Rows, in.used, in.rows = append(in.batch.Rows, run), in.used+run.Size(), in.rows+run.Len()
	return in.flushIfFull()
}

// full reports whether the batch would be, with so many more bytes and rows.
func (in *input) full(bytes, rows int) bool {
	const maxParts = 1000
	limits := in.pipeline.Batch
	return in.used+bytes >= limits.Bytes || in.rows+rows >= limits.Rows || len(in.batch.Parts) >= maxParts
}

func (in *input) flushIfFull() error {
	if !in.full(0, 0) {
		return nil
	}
	return in.flush()
}

func (in *input) flush() error {
	b := in.batch
	if b.Empty() {
		return nil
	}
	in.batch, in.used, in.rows, in.batches = sdk.Batch{}, 0, 0, in.batches+1
	return in.tape.put(1, in.batches, &b)
}
