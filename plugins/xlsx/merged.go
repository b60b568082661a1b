package xlsx

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

// maxMerges bounds the memory of a sheet's merged ranges.
const maxMerges = 1 << 20

// A merge is a range of cells that is shown as one. It counts from 1, and includes its ends.
type merge struct{ top, bottom, left, right int32 }

// merges returns a sheet's merged ranges from the top down. A sheet lists them after its rows.
func (b *book) merges(w worksheet) ([]merge, error) {
	s, err := b.open(w.part)
	if err != nil {
		return nil, err
	}
	defer s.close()
	var merges []merge
	for {
		s.limited.Reset()
		token, err := s.RawToken()
		if errors.Is(err, io.EOF) {
			slices.SortFunc(merges, func(a, b merge) int { return cmp.Compare(a.top, b.top) })
			return merges, nil
		} else if err != nil {
			return nil, damaged(err)
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "mergeCell" {
			continue
		}
		m, err := parseMerge(attribute(start, "ref"))
		if err != nil {
			return nil, err
		}
		if len(merges) == maxMerges {
			return nil, fmt.Errorf("there are more than the limit of %d merged ranges", maxMerges)
		}
		merges = append(merges, m)
	}
}

// parseMerge reads a reference such as A2:B5.
func parseMerge(reference string) (merge, error) {
	from, to, _ := strings.Cut(strings.ReplaceAll(reference, "$", ""), ":")
	to = cmp.Or(to, from)
	m := merge{top: rowOf(from), bottom: rowOf(to), left: int32(columnOf(from)), right: int32(columnOf(to))}
	if m.top < 1 || m.bottom < m.top || m.left < 1 || m.right < m.left || m.right > records.MaxColumns {
		return m, damaged(fmt.Errorf("%.40q is not a range of cells", reference))
	}
	return m, nil
}

// rowOf returns the row of a reference such as AB12, or 0.
func rowOf(reference string) int32 {
	row, _ := strconv.ParseInt(strings.TrimLeftFunc(reference, func(r rune) bool { return r > '9' }), 10, 32)
	return int32(row)
}

// A filler copies the first cell of each merged range to the others. It is given a sheet's rows in order.
type filler struct {
	// ahead holds the ranges that start below the latest row.
	ahead []merge
	open  []source
}

// A source is a merged range and its first cell.
type source struct {
	merge
	cell  records.Cell
	fault error
}

// fill leaves a row that has no value of its own as it is, since that is only the lower
// part of a tall one. It returns the size of the text that it has added.
func (f *filler) fill(r *records.Record) (added int, err error) {
	if err := f.advance(r); err != nil {
		return 0, err
	}
	if !slices.ContainsFunc(r.Cells, func(c records.Cell) bool { return c.Type != sdk.TypeNull }) {
		return 0, nil
	}
	for _, s := range f.open {
		for len(r.Cells) < int(s.right) {
			r.Cells = append(r.Cells, records.Null)
		}
		for i := s.left - 1; i < s.right; i++ {
			if r.Cells[i].Type == sdk.TypeNull {
				r.Cells[i] = s.cell
				added += len(s.cell.Text)
			}
		}
		if s.fault != nil && r.Fault == nil {
			r.Fault, r.Column = s.fault, int(s.left)
		}
	}
	if added > sdk.MaxRecord {
		return 0, records.ErrTooLong
	}
	return added, nil
}

// advance makes f.open the ranges that reach into a row, and that start with a value.
func (f *filler) advance(r *records.Record) error {
	f.open = slices.DeleteFunc(f.open, func(s source) bool { return int64(s.bottom) < r.Line })
	width, size := 0, 0
	count := func(s source) {
		width += int(s.right-s.left) + 1
		size += len(s.cell.Text)
	}
	for _, s := range f.open {
		count(s)
	}
	for ; len(f.ahead) > 0 && int64(f.ahead[0].top) <= r.Line; f.ahead = f.ahead[1:] {
		s := source{merge: f.ahead[0]}
		if int64(s.top) < r.Line || int(s.left) > len(r.Cells) {
			continue
		}
		s.cell = r.Cells[s.left-1]
		if r.Column == int(s.left) {
			s.fault = r.Fault
		}
		if s.cell.Type == sdk.TypeNull && s.fault == nil {
			continue
		}
		count(s)
		if width > records.MaxColumns {
			return damaged(errors.New("its merged ranges overlap"))
		} else if size > sdk.MaxRecord {
			return records.ErrTooLong
		}
		s.cell.Text = bytes.Clone(s.cell.Text)
		f.open = append(f.open, s)
	}
	return nil
}
