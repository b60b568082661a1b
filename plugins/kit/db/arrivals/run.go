package arrivals

import "encoding/binary"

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
}

// A Row is a record: a hash of the table and key that it changes, and its number in its file.
type Row struct {
	Key    uint64
	Number int64
}

const (
	flagFirst = 1 << iota
	flagRetried
)

func (r Run) append(dst []byte) []byte {
	var flags byte
	if r.First || r.Withdrawn {
		flags |= flagFirst
	}
	if r.Retried {
		flags |= flagRetried
	}
	dst = binary.BigEndian.AppendUint64(append(dst, flags), r.File)
	dst = binary.AppendVarint(dst, r.At)
	dst = binary.AppendVarint(dst, int64(len(r.Rows)))
	var last int64
	for _, row := range r.Rows {
		dst = binary.BigEndian.AppendUint64(dst, row.Key)
		dst = binary.AppendVarint(dst, row.Number-last)
		last = row.Number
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
	r.Rows = r.Rows[:0]
	var number int64
	for count := d.varint(); count > 0 && !d.short; count-- {
		key := d.hash()
		number += d.varint()
		r.Rows = append(r.Rows, Row{Key: key, Number: number})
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
// has the key of. It may do so more than once. The runs have been placed.
func (j Journal) Superseded(runs []Run, found func(run, row int)) error {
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
		for _, row := range other.Rows {
			for _, at := range byKey[row.Key] {
				own := &runs[at.run]
				later := other.At > own.At
				if other.File == own.File {
					later = row.Number > own.Rows[at.row].Number
				}
				if later {
					found(at.run, at.row)
				}
			}
		}
	})
}
