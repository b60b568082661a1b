package format

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// opColumn holds each record's operation, in files made from a feed of changes.
const opColumn = "_op"

const replaySuffix = "-replay"

// A source is the records of one input file: those of earlier packets in dir,
// a batch to a file, and then those of this packet.
type source struct {
	dir     string
	earlier []string
	runs    []*sdk.Rows
	replay  bool
}

func (s *source) file() *sdk.File { return s.runs[0].File }

func (p *packet) epochDir() string { return filepath.Join(p.dir, strconv.FormatUint(p.mark.Epoch, 10)) }

// group gathers runs by file. A packet's changes make a file for each table.
func (p *packet) group(runs []*sdk.Rows) []*source {
	var sources []*source
	byID := map[string]*source{}
	for _, rows := range runs {
		// A run that only announces a change of schema makes no file.
		if rows.File == nil && rows.Len() == 0 && len(rows.Table.Columns) > 0 {
			continue
		}
		if rows.File == nil {
			name := fmt.Sprintf("%s-%s-%d-%08d", rows.Table.Name, p.origin, p.mark.Epoch, p.mark.Seq)
			rows = withOps(rows)
			rows.File = &sdk.File{ID: name, Name: name + ".changes", ModTime: time.Now()}
			rows.First, rows.Last = byID[name] == nil, true
		}
		s := byID[rows.File.ID]
		if s == nil {
			s = &source{dir: filepath.Join(p.epochDir(), hash(rows.File.ID)), replay: p.mark.Replay}
			byID[rows.File.ID], sources = s, append(sources, s)
		}
		if rows.First {
			s.runs = nil
		}
		s.runs = append(s.runs, rows)
	}
	return sources
}

// withOps makes changes plain records. A change of key becomes a delete and an insert.
func withOps(rows *sdk.Rows) *sdk.Rows {
	out := rows.Like()
	out.Table.Columns = slices.Concat([]sdk.Column{{Name: opColumn, Type: sdk.TypeText}}, rows.Table.Columns)
	add := func(op sdk.Op, values []sdk.Value) {
		out.Append(sdk.Row{Values: slices.Concat([]sdk.Value{sdk.Text(op.String())}, values)})
	}
	for _, row := range rows.All() {
		moved := row.Old != nil && slices.ContainsFunc(rows.Table.Key, func(name string) bool {
			i := rows.Table.Index(name)
			return i >= 0 && row.Old[i].Type() != sdk.TypeAbsent && !row.Old[i].Equal(row.Values[i])
		})
		if moved {
			add(sdk.OpDelete, row.Old)
			row.Op = sdk.OpInsert
		}
		add(row.Op, row.Values)
	}
	return out
}

// spool keeps the runs of unfinished files, and returns the files that are whole.
func (p *packet) spool(runs []*sdk.Rows) (ended []*source, err error) {
	if p.state.Epoch != p.mark.Epoch {
		old, _ := os.ReadDir(p.dir)
		for _, e := range old {
			if dir := filepath.Join(p.dir, e.Name()); dir != p.epochDir() {
				_ = os.RemoveAll(dir)
			}
		}
	}
	name := fmt.Sprintf("%016x", p.mark.Seq)
	for _, s := range p.group(runs) {
		entries, err := os.ReadDir(s.dir)
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		for _, e := range entries {
			if e.Name() < name && !s.runs[0].First {
				s.earlier = append(s.earlier, e.Name())
			} else if err := os.Remove(filepath.Join(s.dir, e.Name())); err != nil {
				return nil, err
			}
		}
		switch last := s.runs[len(s.runs)-1]; {
		case last.Abort || (!s.runs[0].First && len(s.earlier) == 0 && p.mark.Replay):
		case !s.runs[0].First && len(s.earlier) == 0:
			return nil, sdk.Lost(fmt.Errorf("the first records of %q are no longer here", s.file().Name))
		case last.Last:
			ended = append(ended, s)
		default:
			if err := s.keep(name); err != nil {
				return nil, err
			}
		}
	}
	return ended, nil
}

func (s *source) keep(name string) error {
	if s.replay {
		name += replaySuffix
	}
	if err := disk.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	// Large columns pass the buffer by, and small ones share a write.
	w := bufio.NewWriterSize(f, 32<<10)
	if _, err := (&sdk.Batch{Rows: s.runs}).WriteTo(w); err != nil {
		return err
	}
	if err := errors.Join(w.Flush(), f.Sync(), f.Close()); err != nil {
		return err
	}
	return disk.SyncDir(s.dir)
}

// forget removes the records of the files that runs end.
func (p *packet) forget(runs []*sdk.Rows) error {
	for _, rows := range runs {
		if rows.File != nil && (rows.Last || rows.Abort) {
			if err := os.RemoveAll(filepath.Join(p.epochDir(), hash(rows.File.ID))); err != nil {
				return err
			}
		}
	}
	return nil
}
