package verify

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// A range is the IDs that share their first bits, of which there are at most maxBits.
	maxBits = 16
	// fileBits of an ID choose its file, so that listing a range reads little.
	fileBits = 6
)

func (id ID) rangeOf(bits int) int { return int(binary.BigEndian.Uint16(id[:])) >> (maxBits - bits) }

// An entry is what a side knows of one row.
type entry struct {
	// hash is 0 for a row that is deleted.
	hash    uint64
	version sdk.Version
	key     []sdk.Value
	// moving marks a row that changed between two snapshots.
	moving bool
	// repeated marks a key that several rows have. Their hashes are added up.
	repeated bool
}

func (e entry) append(dst []byte) []byte {
	flags := uint64(len(e.key)) << 1
	if e.moving {
		flags |= 1
	}
	dst = binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, e.hash), flags)
	dst = binary.AppendUvarint(dst, uint64(e.version.Clock))
	for _, v := range append([]sdk.Value{sdk.Text(e.version.Node)}, e.key...) {
		text := v.Bytes()
		dst = append(binary.AppendUvarint(dst, uint64(len(text))<<4|uint64(v.Type())), text...)
	}
	return dst
}

var errDamaged = errors.New("a list of rows is damaged")

// readEntries gives each entry of data to take, which may keep it.
func readEntries(data []byte, take func(ID, entry)) error {
	var h hasher
	damaged := false
	number := func() uint64 {
		n, size := binary.Uvarint(data)
		damaged, data = damaged || size <= 0, data[max(size, 0):]
		return n
	}
	value := func() sdk.Value {
		head := number()
		if damaged = damaged || head>>4 > uint64(len(data)); damaged {
			return sdk.Value{}
		}
		text := data[:head>>4]
		data = data[len(text):]
		return sdk.Raw(sdk.Type(head&15), text)
	}
	for len(data) >= 8 {
		e := entry{hash: binary.BigEndian.Uint64(data)}
		data = data[8:]
		flags := number()
		e.moving, e.version.Clock = flags&1 != 0, int64(number())
		e.version.Node = value().String()
		for n := flags >> 1; n > 0 && !damaged; n-- {
			e.key = append(e.key, value())
		}
		if damaged {
			return errDamaged
		}
		take(h.id(e.key), e)
	}
	if len(data) > 0 {
		return errDamaged
	}
	return nil
}

// A snapshot is one scan of a table: an entry for each row on disk, and a
// checksum of each range in memory.
type snapshot struct {
	dir   string
	rows  int64
	sums  []uint64
	total total

	hasher
	files   [1 << fileBits]*os.File
	writers [1 << fileBits]*bufio.Writer
}

func newSnapshot(dir string) (*snapshot, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return &snapshot{dir: dir, sums: make([]uint64, 1<<maxBits)}, os.MkdirAll(dir, 0o700)
}

// A layout finds the columns of a table in a run.
type layout struct {
	columns, key []int
}

func layoutOf(t sdk.Table, rows *sdk.Rows) (l layout, err error) {
	for _, c := range t.Columns {
		if l.columns = append(l.columns, rows.Table.Index(c.Name)); slices.Contains(l.columns, -1) {
			return l, fmt.Errorf("column %q went while the table was read", c.Name)
		}
	}
	for _, name := range t.Key {
		if l.key = append(l.key, rows.Table.Index(name)); slices.Contains(l.key, -1) {
			return l, fmt.Errorf("its key names %q, which is not one of its columns", name)
		}
	}
	return l, nil
}

func pick(dst, values []sdk.Value, at []int) []sdk.Value {
	dst = dst[:0]
	for _, i := range at {
		dst = append(dst, values[i])
	}
	return dst
}

func (s *snapshot) add(t sdk.Table, rows *sdk.Rows) error {
	if rows.Len() == 0 {
		return nil
	}
	l, err := layoutOf(t, rows)
	if err != nil {
		return err
	}
	var key, values []sdk.Value
	for _, row := range rows.All() {
		key = pick(key, row.Values, l.key)
		id, e := s.id(key), entry{version: row.Version, key: key}
		if row.Op != sdk.OpDelete {
			values = pick(values, row.Values, l.columns)
			digest := s.sum(values)
			s.total.add(digest)
			e.hash = rowHash(digest)
			s.sums[id.rangeOf(maxBits)] += e.hash
			s.rows++
		}
		w, err := s.writer(id.rangeOf(fileBits))
		if err != nil {
			return err
		}
		if _, err := w.Write(e.append(w.AvailableBuffer())); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) path(file int) string { return filepath.Join(s.dir, strconv.Itoa(file)) }

func (s *snapshot) writer(file int) (w *bufio.Writer, err error) {
	if s.writers[file] == nil {
		if s.files[file], err = os.OpenFile(s.path(file), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return nil, err
		}
		s.writers[file] = bufio.NewWriterSize(s.files[file], 32<<10)
	}
	return s.writers[file], nil
}

// seal ends the adding of rows.
func (s *snapshot) seal() (err error) {
	for i, w := range s.writers {
		if w != nil {
			err, s.writers[i] = errors.Join(err, w.Flush(), s.files[i].Close()), nil
		}
	}
	return err
}

func (s *snapshot) checksums(bits int) []byte {
	folded := make([]uint64, 1<<bits)
	for i, sum := range s.sums {
		folded[i>>(maxBits-bits)] += sum
	}
	var out []byte
	for _, sum := range folded {
		out = binary.BigEndian.AppendUint64(out, sum)
	}
	return out
}

// entries returns those of some ranges, which are in order. With distinct, a row
// that only repeats another is left out.
func (s *snapshot) entries(bits int, ranges []int, distinct bool) (map[ID]entry, error) {
	found := map[ID]entry{}
	seen := map[uint64]bool{}
	for file := range 1 << fileBits {
		shared := min(bits, fileBits)
		if !slices.ContainsFunc(ranges, func(r int) bool { return r>>(bits-shared) == file>>(fileBits-shared) }) {
			continue
		}
		data, err := os.ReadFile(s.path(file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		err = readEntries(data, func(id ID, e entry) {
			if _, wanted := slices.BinarySearch(ranges, id.rangeOf(bits)); !wanted {
				return
			}
			switch first := found[id]; {
			case first.hash == 0:
				// A row outranks the record of its having once been deleted.
				e.key = sdk.Row{Values: e.key}.Clone().Values
				found[id] = e
			case e.hash != 0 && (!distinct || !seen[e.hash]):
				first.hash += e.hash
				first.repeated = true
				found[id] = first
			}
			seen[e.hash] = true
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
