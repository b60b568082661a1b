package format

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

const maxParts = 1000

// A layout lists the files that lie end to end in a packet's output. It alone
// decides how they are cut into batches, so a mark always means the same parts.
type layout struct {
	BatchBytes int64        `json:"batch_bytes"`
	Files      []outputFile `json:"files"`
}

type outputFile struct {
	Name     []byte      `json:"name"`
	Size     int64       `json:"size"`
	Seconds  int64       `json:"seconds"`
	Mode     fs.FileMode `json:"mode"`
	Checksum []byte      `json:"checksum"`
	// Attributes are those of the file that the records came from.
	Attributes sdk.Attributes `json:"attributes,omitzero"`
}

func (p *packet) outputPath() string { return filepath.Join(p.epochDir(), "output") }

// format writes the output, and fills in the layout.
func (p *packet) format(ctx context.Context, sources []*source) (aside []*wire.Aside, err error) {
	if err := disk.MkdirAll(p.epochDir(), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(p.outputPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	behind := syncBehind(f)
	defer behind.stop()
	w := bufio.NewWriter(behind)
	p.layout = layout{BatchBytes: int64(p.BatchBytes)}
	for _, s := range sources {
		tables, err := s.tables()
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			name, err := p.name(s, t, len(tables) > 1)
			if err != nil {
				return nil, err
			}
			sum, size := crc32.New(crc32.MakeTable(crc32.Castagnoli)), new(counter)
			more, err := p.Formatter.Format(ctx, io.MultiWriter(w, sum, size), t, func(yield func(*sdk.Rows, error) bool) {
				for rows, err := range s.all() {
					if (err != nil || rows.Table.Name == t.Name) && !yield(rows, err) {
						return
					}
				}
			})
			if err != nil {
				return nil, fmt.Errorf("format %q: %w", name, err)
			}
			aside = append(aside, more...)
			p.layout.Files = append(p.layout.Files, outputFile{
				Name: []byte(name), Size: int64(*size), Seconds: s.file().ModTime.Unix(), Mode: cmp.Or(s.file().Mode.Perm(), 0o644), Checksum: sum.Sum(nil),
				Attributes: s.file().Attributes,
			})
		}
	}
	return aside, errors.Join(w.Flush(), behind.Sync(), disk.SyncDir(p.epochDir()))
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// name turns a.csv into a.jsonl. It never gives one input's file the name of
// another's: a later a.xlsx becomes a.xlsx.jsonl, and retried rows a~retry-….jsonl.
func (p *packet) name(s *source, t sdk.Table, several bool) (string, error) {
	f := s.file()
	stem, table := f.Name, ""
	// A copy of a table is named as the table, and has no extension to lose.
	if f.Name != t.Name {
		stem = strings.TrimSuffix(f.Name, path.Ext(f.Name))
	}
	if several {
		table = "." + strings.ReplaceAll(t.Name, "/", "_")
	}
	name := stem + table + "." + p.Extension
	if f.ID+".changes" == f.Name {
		return name, nil
	}
	owner, err := p.Store.Claim(p.Name+" "+p.origin, name, store.Owner{Source: f.Name, FileID: f.ID})
	switch {
	case s.runs[0].Retried && owner.FileID != f.ID:
		name = stem + table + "~retry-" + hash(f.ID)[:8] + "." + p.Extension
	case owner.Source != f.Name:
		name = f.Name + table + "." + p.Extension
	}
	return name, err
}

// A piece is a range of one of the layout's files, which starts at start in the output.
type piece struct {
	file                  int
	start, offset, length int64
}

func (l layout) batches() (batches [][]piece) {
	var start, room int64
	for i, f := range l.Files {
		for offset := int64(0); ; {
			if room == 0 || len(batches[len(batches)-1]) == maxParts {
				batches, room = append(batches, nil), l.BatchBytes
			}
			length := min(room, f.Size-offset)
			batches[len(batches)-1] = append(batches[len(batches)-1], piece{i, start, offset, length})
			if room, offset = room-length, offset+length; offset == f.Size {
				break
			}
		}
		start += f.Size
	}
	return batches
}

// A batchRoom is the memory in which one batch after another is made.
type batchRoom struct {
	parts []byte
	batch bytes.Buffer
}

// batch returns what lasts until room is used again.
func (p *packet) batch(output io.ReaderAt, pieces []piece, room *batchRoom) ([]byte, error) {
	var size int64
	for _, c := range pieces {
		size += c.length
	}
	room.parts = slices.Grow(room.parts[:0], int(size))
	free := room.parts[:size]
	var b sdk.Batch
	for _, c := range pieces {
		f := p.layout.Files[c.file]
		part := sdk.Part{
			File: sdk.File{
				ID: fmt.Sprintf("%d-%d-%d", p.mark.Epoch, p.mark.Seq, c.file), Name: string(f.Name), Size: f.Size, ModTime: time.Unix(f.Seconds, 0), Mode: f.Mode,
				Attributes: f.Attributes,
			},
			Offset: c.offset, Data: free[:c.length], Last: c.offset+c.length == f.Size,
		}
		free = free[c.length:]
		if part.Last {
			part.Checksum = f.Checksum
		}
		if _, err := output.ReadAt(part.Data, c.start+c.offset); err != nil {
			return nil, fmt.Errorf("read %s: %w", p.outputPath(), err)
		}
		b.Parts = append(b.Parts, part)
	}
	room.batch.Reset()
	_, err := b.WriteTo(&room.batch)
	return room.batch.Bytes(), err
}
