package arrivals

import (
	"encoding/binary"
	"slices"
)

// Unknown is the position of a file that began before all that the journal has.
const Unknown = -1

// A Run is consecutive records of one file.
type Run struct {
	// File is a hash of one version of a file.
	File uint64
	// First is set if the run begins its file, and Retried if its records were set aside.
	First, Retried bool
	// Withdrawn marks an empty run that stands for a file which was set aside whole.
	Withdrawn bool
	// At is given only for a retried run: the position at which its file began.
	At   int64
	Rows []Row
	// columns has the hashes of those that each of the first rows writes, or nil for all.
	columns [][]uint64
}

// SetColumns says that the run's last row so far writes only the columns that have some hashes.
func (r *Run) SetColumns(hashes []uint64) {
	for len(r.columns) < len(r.Rows) {
		r.columns = append(r.columns, nil)
	}
	r.columns[len(r.Rows)-1] = hashes
}

// Clear removes the run's rows.
func (r *Run) Clear() { r.Rows, r.columns = r.Rows[:0], r.columns[:0] }

func (r *Run) columnsOf(row int) []uint64 {
	if row < len(r.columns) {
		return r.columns[row]
	}
	return nil
}

// A Row is a record: a hash of the table and key that it changes, and its number in its file.
type Row struct {
	Key    uint64
	Number int64
}

const (
	flagFirst = 1 << iota
	flagRetried
	flagColumns
)

// sameColumns stands for the count of the columns that were last listed.
const sameColumns = -1

func (r *Run) append(dst []byte) []byte {
	var flags byte
	if r.First || r.Withdrawn {
		flags |= flagFirst
	}
	if r.Retried {
		flags |= flagRetried
	}
	if len(r.columns) > 0 {
		flags |= flagColumns
	}
	dst = binary.BigEndian.AppendUint64(append(dst, flags), r.File)
	dst = binary.AppendVarint(dst, r.At)
	dst = binary.AppendVarint(dst, int64(len(r.Rows)))
	var last int64
	var listed []uint64
	for i, row := range r.Rows {
		dst = binary.BigEndian.AppendUint64(dst, row.Key)
		dst = binary.AppendVarint(dst, row.Number-last)
		last = row.Number
		switch columns := r.columnsOf(i); {
		case flags&flagColumns == 0:
		case columns == nil:
			dst = binary.AppendVarint(dst, 0)
		case slices.Equal(columns, listed):
			dst = binary.AppendVarint(dst, sameColumns)
		default:
			listed = columns
			dst = binary.AppendVarint(dst, int64(len(columns)))
			for _, column := range columns {
				dst = binary.BigEndian.AppendUint64(dst, column)
			}
		}
	}
	return dst
}

// read fills r from the start of data, which is at a position. It returns the run's
// size, or 0 if it is unsound.
func (r *Run) read(data []byte, position int64) (size int) {
	d := decoder{data: data[1:]}
	r.First, r.Retried = data[0]&flagFirst != 0, data[0]&flagRetried != 0
	r.File = d.hash()
	r.At = d.varint()
	if !r.Retried {
		r.At = position
	}
	r.Clear()
	var number int64
	var listed []uint64
	for count := d.varint(); count > 0 && !d.short; count-- {
		key := d.hash()
		number += d.varint()
		r.Rows = append(r.Rows, Row{Key: key, Number: number})
		if data[0]&flagColumns == 0 {
			continue
		}
		columns := d.varint()
		if columns > 0 {
			listed = d.hashes(columns)
		}
		if columns != 0 {
			r.SetColumns(listed)
		}
	}
	if d.short {
		return 0
	}
	return len(data) - len(d.data)
}

type decoder struct {
	data  []byte
	short bool
}

func (d *decoder) hash() uint64 {
	if len(d.data) < 8 {
		d.short = true
		return 0
	}
	n := binary.BigEndian.Uint64(d.data)
	d.data = d.data[8:]
	return n
}

func (d *decoder) hashes(count int64) (list []uint64) {
	for ; count > 0 && !d.short; count-- {
		list = append(list, d.hash())
	}
	return list
}

func (d *decoder) varint() int64 {
	n, size := binary.Varint(d.data)
	if size <= 0 {
		d.short = true
		return 0
	}
	d.data = d.data[size:]
	return n
}

// Place sets At in retried runs. A file that has come twice is placed by its last coming.
func (j Journal) Place(runs []Run) error {
	began := map[uint64]int64{}
	for _, r := range runs {
		began[r.File] = Unknown
	}
	err := j.scan(func(r *Run) {
		if _, wanted := began[r.File]; wanted && r.First && !r.Retried {
			began[r.File] = r.At
		}
	})
	for i, r := range runs {
		if r.Retried {
			runs[i].At = began[r.File]
		}
	}
	return err
}

// Superseded calls found with the run and row of each retried record that a later one
// has the key of, and with the columns that the later one writes, or nil for all. It may
// do so more than once. The runs have been placed.
func (j Journal) Superseded(runs []Run, found func(run, row int, columns []uint64)) error {
	type record struct{ run, row int }
	byKey := map[uint64][]record{}
	for i, r := range runs {
		for k, row := range r.Rows {
			if r.Retried {
				byKey[row.Key] = append(byKey[row.Key], record{i, k})
			}
		}
	}
	return j.scan(func(other *Run) {
		for k, row := range other.Rows {
			for _, at := range byKey[row.Key] {
				own := &runs[at.run]
				later := other.At > own.At
				if other.File == own.File {
					later = row.Number > own.Rows[at.row].Number
				}
				if later {
					found(at.run, at.row, other.columnsOf(k))
				}
			}
		}
	})
}
