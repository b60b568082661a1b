package format

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// all yields the file's runs, whose records are borrowed until the next. A transforming hub passes
// on replays within one epoch, so a replayed run may repeat an earlier one, and is then left out.
func (s *source) all() iter.Seq2[*sdk.Rows, error] {
	return func(yield func(*sdk.Rows, error) bool) {
		var reached int64
		give := func(runs []*sdk.Rows, replay bool) bool {
			for _, rows := range runs {
				var number int64
				for _, row := range rows.Project(nil) {
					number = row.Number
					break
				}
				if replay && number > 0 && number <= reached {
					continue
				}
				if reached = max(reached, number); !yield(rows, nil) {
					return false
				}
			}
			return true
		}
		var room []byte
		for _, name := range s.earlier {
			runs, err := s.read(name, &room)
			if err != nil {
				yield(nil, err)
				return
			}
			if !give(runs, isReplay(name)) {
				return
			}
		}
		size := cap(room)
		room = nil
		heap.Trim(size)
		give(s.runs, s.replay)
	}
}

// runsOf is [source.all] for one table.
func (s *source) runsOf(table string) iter.Seq2[*sdk.Rows, error] {
	return func(yield func(*sdk.Rows, error) bool) {
		for rows, err := range s.all() {
			if err != nil {
				yield(nil, err)
				return
			}
			if rows.Table.Name == table && !yield(rows, nil) {
				return
			}
		}
	}
}

func isReplay(name string) bool { return strings.HasSuffix(name, replaySuffix) }

func (s *source) damaged() error {
	return sdk.Lost(fmt.Errorf("the kept records of %q are damaged", s.file().Name))
}

// read returns the runs of an earlier packet, which borrow room.
func (s *source) read(name string, room *[]byte) ([]*sdk.Rows, error) {
	f, err := os.Open(filepath.Join(s.dir, name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	size := int(info.Size())
	if size > cap(*room) {
		*room = nil
		heap.Trim(size)
		// Later packets may be a little larger.
		*room = make([]byte, size+size/16)
	}
	data := (*room)[:size]
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	uncache(f, info.Size())
	b, err := sdk.ReadBatch(data)
	if err != nil {
		return nil, s.damaged()
	}
	return b.Rows, nil
}

// outlineSize is how much of a kept packet is read in the hope that it holds the index.
const outlineSize = 64 << 10

// outline returns the tables of an earlier packet's runs, but for runs that have none. It reads only the
// packet's index, and fails where that is very large, or does not fit the packet's size.
func (s *source) outline(name string) (tables []sdk.Table, err error) {
	f, err := os.Open(filepath.Join(s.dir, name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, outlineSize))
	if err != nil {
		return nil, err
	}
	index, data, err := wire.ReadIndex(start)
	if err != nil {
		return nil, err
	}
	size := uint64(len(start) - len(data))
	for _, run := range index.Runs {
		for _, length := range run.Lengths {
			size += length
		}
	}
	if info, err := f.Stat(); err != nil || uint64(info.Size()) != size {
		return nil, cmp.Or(err, s.damaged())
	}
	index.Runs = slices.DeleteFunc(index.Runs, func(r *wire.Run) bool { return len(r.GetTable().GetColumns()) == 0 && r.Count == 0 })
	for _, run := range index.Runs {
		run.Count, run.Lengths = 0, nil
	}
	head, err := index.Head()
	if err != nil {
		return nil, err
	}
	b, err := sdk.ReadBatch(head)
	if err != nil {
		return nil, err
	}
	for _, rows := range b.Rows {
		tables = append(tables, rows.Table)
	}
	return tables, nil
}

// tables returns the file's tables, each with every column that any of its runs has.
func (s *source) tables() ([]sdk.Table, error) {
	tables, ok := s.tablesByOutline()
	if !ok {
		var err error
		if tables, err = s.tablesByRuns(); err != nil {
			return nil, err
		}
	}
	if len(tables) == 0 {
		tables = append(tables, s.runs[0].Table)
	}
	return tables, nil
}

func (s *source) tablesByRuns() (tables tableSet, err error) {
	for rows, err := range s.all() {
		if err != nil {
			return nil, err
		}
		tables.addRun(rows)
	}
	return tables, nil
}

// tablesByOutline is [source.tablesByRuns] without reading the kept records. It gives up at any fault,
// and where there are replays, since only their records show which runs count.
func (s *source) tablesByOutline() (tables tableSet, ok bool) {
	if s.replay || slices.ContainsFunc(s.earlier, isReplay) {
		return nil, false
	}
	for _, name := range s.earlier {
		outline, err := s.outline(name)
		if err != nil {
			return nil, false
		}
		for _, t := range outline {
			tables.add(t)
		}
	}
	for _, rows := range s.runs {
		tables.addRun(rows)
	}
	return tables, true
}

// A tableSet merges tables of one name.
type tableSet []sdk.Table

func (set *tableSet) addRun(rows *sdk.Rows) {
	if len(rows.Table.Columns) > 0 || rows.Len() > 0 {
		set.add(rows.Table)
	}
}

func (set *tableSet) add(more sdk.Table) {
	i := slices.IndexFunc(*set, func(t sdk.Table) bool { return t.Name == more.Name })
	if i < 0 {
		i = len(*set)
		*set = append(*set, sdk.Table{Name: more.Name, Key: more.Key, Attributes: more.Attributes})
	}
	t := &(*set)[i]
	for _, c := range more.Columns {
		if j := t.Index(c.Name); j < 0 {
			t.Columns = append(t.Columns, c)
		} else if t.Columns[j].Type != c.Type {
			t.Columns[j].Type = sdk.TypeAbsent
		}
	}
}
