package format

import (
	"bufio"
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
	"strings"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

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
			more, err := p.Formatter.Format(ctx, io.MultiWriter(w, sum, size), t, s.runsOf(t.Name))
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
