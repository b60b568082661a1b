// Package held keeps on disk, in order, the records of the tables that a load cannot take
// for now, so that a stream can go on with its other tables.
//
// A packet's share is stored before the rest of it is written, and a [Release] is stored before
// its records are. After a crash, each is therefore written again just as it was, and the load
// recognises a repeat.
package held

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	entrySuffix = ".v1"
	releaseFile = "release-1.json"
)

// The most that a queue keeps.
const (
	maxBytes   = 1 << 30
	maxEntries = 200_000
)

// ErrFull is returned by [Queue.Put].
var ErrFull = errors.New("too much waits for it, so the other tables wait too")

// An Entry is what has been kept of one packet.
type Entry struct {
	// Epoch and Seq are the packet's.
	Epoch, Seq uint64
	Tables     []string

	number, size int64
}

// A Release is some tables of an entry that are on their way to the load.
type Release struct {
	Entry  int64    `json:"entry"`
	Tables [][]byte `json:"tables"`
	// Epoch differs from that of any other release.
	Epoch uint64 `json:"epoch"`
}

// A Queue is what waits of one stream for one load. One goroutine at a time uses it.
type Queue struct {
	dir     string
	entries []*Entry
	// release is nil unless one has begun and not ended. lastEpoch is that of the latest.
	release   *Release
	lastEpoch uint64
	bytes     int64
	// counts has how many entries each table is in.
	counts map[string]int
}

// Open reads a queue's folder, which is made only when it is needed.
func Open(dir string) (*Queue, error) {
	q := &Queue{dir: dir, counts: map[string]int{}}
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, f := range files {
		digits, isEntry := strings.CutSuffix(f.Name(), entrySuffix)
		number, notNumber := strconv.ParseInt(digits, 10, 64)
		if !isEntry || notNumber != nil {
			continue
		}
		e, err := readEntry(filepath.Join(dir, f.Name()), number)
		if err != nil {
			return nil, err
		}
		q.entries = append(q.entries, e)
		q.count(e, 1)
	}
	return q, q.readRelease()
}

func (q *Queue) readRelease() error {
	path := filepath.Join(q.dir, releaseFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	r := new(Release)
	if err := json.Unmarshal(text, r); err != nil {
		return damaged(path, err)
	}
	q.lastEpoch = r.Epoch
	// The file outlasts its release, which has ended if the entry no longer has its tables.
	if e := q.entry(r.Entry); e != nil && len(r.Tables) > 0 && slices.Contains(e.Tables, string(r.Tables[0])) {
		q.release = r
	}
	return nil
}

func (q *Queue) path(e *Entry) string {
	return filepath.Join(q.dir, fmt.Sprintf("%020d%s", e.number, entrySuffix))
}

func (q *Queue) entry(number int64) *Entry {
	if i := slices.IndexFunc(q.entries, func(e *Entry) bool { return e.number == number }); i >= 0 {
		return q.entries[i]
	}
	return nil
}

// count adds an entry to the totals, or with -1 takes it out.
func (q *Queue) count(e *Entry, sign int) {
	q.bytes += int64(sign) * e.size
	for _, table := range e.Tables {
		q.counts[table] += sign
		if q.counts[table] == 0 {
			delete(q.counts, table)
		}
	}
}

// Entries returns a copy of their list, oldest first.
func (q *Queue) Entries() []*Entry { return slices.Clone(q.entries) }

// Last returns the newest entry, or nil.
func (q *Queue) Last() *Entry {
	if len(q.entries) == 0 {
		return nil
	}
	return q.entries[len(q.entries)-1]
}

// Waiting names the tables that have records here, in order.
func (q *Queue) Waiting() []string { return slices.Sorted(maps.Keys(q.counts)) }

// Put keeps records of a packet, in the place of any that the last entry has of the same one.
func (q *Queue) Put(epoch, seq uint64, b *sdk.Batch) (*Entry, error) {
	last := q.Last()
	if last != nil && last.Epoch == epoch && last.Seq == seq {
		return last, q.rewrite(last, b)
	}
	if q.bytes >= maxBytes || len(q.entries) >= maxEntries {
		return nil, ErrFull
	}
	// No later entry may have the number of one that a release has named.
	e := &Entry{Epoch: epoch, Seq: seq, number: max(time.Now().UnixMicro(), int64(q.lastEpoch)+1)}
	if last != nil {
		e.number = max(e.number, last.number+1)
	}
	if err := disk.MkdirAll(q.dir, 0o700); err != nil {
		return nil, err
	}
	if err := writeEntry(q.path(e), e, b); err != nil {
		return nil, err
	}
	q.entries = append(q.entries, e)
	q.count(e, 1)
	return e, nil
}

func (q *Queue) rewrite(e *Entry, b *sdk.Batch) error {
	q.count(e, -1)
	defer q.count(e, 1)
	return writeEntry(q.path(e), e, b)
}

// Read returns an entry's records.
func (q *Queue) Read(e *Entry) (*sdk.Batch, error) { return readBatch(q.path(e)) }

// Remove forgets an entry.
func (q *Queue) Remove(e *Entry) error {
	if err := os.Remove(q.path(e)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.SyncDir(q.dir); err != nil {
		return err
	}
	q.count(e, -1)
	if i := slices.Index(q.entries, e); i == 0 {
		q.entries = q.entries[1:]
	} else {
		q.entries = slices.Delete(q.entries, i, i+1)
	}
	return nil
}

// Begin starts the release of some of an entry's tables. Any earlier one has been finished.
func (q *Queue) Begin(e *Entry, tables []string) error {
	r := &Release{Entry: e.number, Tables: toBytes(tables), Epoch: max(uint64(time.Now().UnixMicro()), uint64(e.number), q.lastEpoch+1)}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := disk.Replace(filepath.Join(q.dir, releaseFile), text); err != nil {
		return err
	}
	q.release, q.lastEpoch = r, r.Epoch
	return nil
}

// Finish gives apply the records of the release that has begun, if one has, and then forgets them.
// Until it succeeds, even after a crash, it gives the same records with the same epoch.
func (q *Queue) Finish(apply func(epoch uint64, b *sdk.Batch) error) error {
	r := q.release
	if r == nil {
		return nil
	}
	e := q.entry(r.Entry)
	b, err := q.Read(e)
	if err != nil {
		return err
	}
	going, staying := Split(b, toNames(r.Tables))
	if err := apply(r.Epoch, going); err != nil {
		return err
	}
	if staying.Empty() {
		err = q.Remove(e)
	} else {
		err = q.rewrite(e, staying)
	}
	if err == nil {
		q.release = nil
	}
	return err
}

// Tables names those of a batch's runs, each once.
func Tables(b *sdk.Batch) (names []string) {
	for _, run := range b.Rows {
		names = append(names, run.Table.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Split parts the runs of some tables from the rest of a batch.
func Split(b *sdk.Batch, tables []string) (theirs, rest *sdk.Batch) {
	theirs, rest = new(sdk.Batch), &sdk.Batch{Parts: b.Parts}
	for _, run := range b.Rows {
		if slices.Contains(tables, run.Table.Name) {
			theirs.Rows = append(theirs.Rows, run)
		} else {
			rest.Rows = append(rest.Rows, run)
		}
	}
	return theirs, rest
}
