// Package arrivals remembers which rows a load has lately had from files, so that a
// record which was set aside, at any stage and any node, is not retried over a later one.
//
// A journal is a folder of segments, each named by the position of its first byte. A
// segment is a series of frames, one for each batch: the length of the body, the body,
// its CRC-32 and the length again, each number in four big-endian bytes. The body is runs:
// a byte of flags, the file's hash in eight bytes, a varint for [Run.At], a varint count,
// and for each row its hash in eight bytes and a varint for the rise in its number.
// With the flag for columns, each row goes on with a varint: 0 if it has all its table's columns, -1 if
// it has those of the last row that listed any, or else their count and then their hashes.
// Beside the segments is an empty file for each file that was withdrawn, named by its hash.
package arrivals

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
)

// suffix ends a segment's name, and gives the version of its format.
const suffix = ".v1"

// The size at which a segment ends, and how many are kept: some seven million rows.
const (
	segmentSize = 4 << 20
	segments    = 16
)

// framing is the bytes of a frame beside its body.
const framing = 12

// A Journal is the path of its folder. One goroutine at a time uses it.
type Journal string

// starts returns the positions of the segments, oldest first.
func (j Journal) starts() ([]int64, error) {
	entries, err := os.ReadDir(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var starts []int64
	for _, e := range entries {
		name, ours := strings.CutSuffix(e.Name(), suffix)
		start, err := strconv.ParseInt(name, 16, 64)
		if ours && err == nil {
			starts = append(starts, start)
		}
	}
	return starts, err
}

func (j Journal) path(start int64) string {
	return filepath.Join(string(j), fmt.Sprintf("%016x%s", start, suffix))
}

// Append adds the runs of a batch, and returns once they are durable. The oldest may go.
func (j Journal) Append(runs []Run) error {
	frame := make([]byte, 4)
	for _, r := range runs {
		frame = r.append(frame)
	}
	length := uint32(len(frame) - 4)
	binary.BigEndian.PutUint32(frame, length)
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame[4:]))
	frame = binary.BigEndian.AppendUint32(frame, length)

	if err := j.noteWithdrawn(runs); err != nil {
		return err
	}
	f, err := j.openLast()
	if err != nil {
		return err
	}
	if _, err = f.Write(frame); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// openLast opens the last segment, or begins another if that is full or ends in a torn frame.
func (j Journal) openLast() (*os.File, error) {
	starts, err := j.starts()
	if err != nil {
		return nil, err
	}
	if len(starts) == 0 {
		return j.begin(0)
	}
	last := starts[len(starts)-1]
	f, err := os.OpenFile(j.path(last), os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if info.Size() < segmentSize && endsWhole(f, info.Size()) {
		return f, nil
	}
	if err := f.Close(); err != nil {
		return nil, err
	}
	for ; len(starts) >= segments; starts = starts[1:] {
		if err := os.Remove(j.path(starts[0])); err != nil {
			return nil, err
		}
	}
	return j.begin(last + info.Size())
}

func (j Journal) begin(start int64) (*os.File, error) {
	if err := disk.MkdirAll(string(j), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(j.path(start), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := disk.SyncDir(string(j)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func endsWhole(f *os.File, size int64) bool {
	if size == 0 {
		return true
	}
	var trailer [4]byte
	if _, err := f.ReadAt(trailer[:], size-4); err != nil {
		return false
	}
	length := int64(binary.BigEndian.Uint32(trailer[:])) + framing
	if length > size {
		return false
	}
	frame := make([]byte, length)
	if _, err := f.ReadAt(frame, size-length); err != nil {
		return false
	}
	return bodyOf(frame) != nil
}

// bodyOf returns that of the frame which data starts with, or nil if it is torn.
func bodyOf(data []byte) []byte {
	if len(data) < framing {
		return nil
	}
	length := int64(binary.BigEndian.Uint32(data))
	if length == 0 || length+framing > int64(len(data)) {
		return nil
	}
	body := data[4 : 4+length]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(data[4+length:]) {
		return nil
	}
	return body
}

// scan gives each run in turn, with its At. A run's rows are borrowed.
func (j Journal) scan(each func(*Run)) error {
	starts, err := j.starts()
	if err != nil {
		return err
	}
	var run Run
	for _, start := range starts {
		data, err := os.ReadFile(j.path(start))
		if err != nil {
			return err
		}
		for offset := 0; ; offset += framing {
			body := bodyOf(data[offset:])
			if body == nil {
				break
			}
			for len(body) > 0 {
				size := run.read(body, start+int64(offset))
				if size == 0 {
					return fmt.Errorf("%s is damaged; remove its folder", j.path(start))
				}
				each(&run)
				body = body[size:]
				offset += size
			}
		}
	}
	return nil
}
