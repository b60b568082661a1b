package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
)

// removals knows which files Finish may have taken away. A file that it has not
// taken, and that has the bytes that were sent, is the one that was sent. Once
// it has been taken, a file of the same name and bytes is a new delivery.
//
// Finish cannot change the source's state, so this is kept in the data folder: the
// number of the last batch that Finish has begun, and for each batch the files that
// it left. After a crash a file may pass for taken that is not, but never the reverse.
type removals struct {
	dir string

	mu    sync.Mutex
	begun int64
	// left holds the outcomes, by ID, of the files that were not taken of the batch leftOf.
	left   map[string]outcome
	leftOf int64
}

// An outcome is what Finish has done with a file.
type outcome string

const (
	// taken files may have been deleted or archived.
	taken outcome = ""
	// awaited files have yet to reach Finish.
	awaited outcome = "awaited"
	// left files had changed, were missing, or could not be removed.
	left outcome = "left"
	// postponed files waited for another extract, and need a new token.
	postponed outcome = "postponed"
)

func openRemovals(dataDir string) (*removals, error) {
	r := &removals{dir: dataDir}
	var err error
	r.begun, err = readNumber(r.begunPath())
	return r, err
}

func (r *removals) begunPath() string { return filepath.Join(r.dir, "finished-1") }

func (r *removals) leftDir() string { return filepath.Join(r.dir, "left-1") }

func (r *removals) leftPath(batch int64) string {
	return filepath.Join(r.leftDir(), strconv.FormatInt(batch, 10))
}

func (r *removals) loadLeft(batch int64) error {
	if r.leftOf == batch {
		return nil
	}
	r.left, r.leftOf = nil, 0
	data, err := os.ReadFile(r.leftPath(batch))
	if err == nil {
		err = json.Unmarshal(data, &r.left)
	}
	if err != nil && !gone(err) {
		return fmt.Errorf("%s: %w", r.leftPath(batch), err)
	}
	r.leftOf = batch
	return nil
}

// outcomeOf says what has become of the file of a record. One that no token names is left.
func (r *removals) outcomeOf(sent record) (outcome, error) {
	if !sent.Finishes {
		return left, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if sent.Batch > r.begun {
		return awaited, nil
	}
	err := r.loadLeft(sent.Batch)
	return r.left[sent.ID], err
}

// during runs remove, which takes a batch's files away and returns the outcomes of the
// ones that it did not. Batch 0 is one whose files have no digests.
func (r *removals) during(batch int64, remove func() map[string]outcome) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if batch == 0 {
		remove()
		return nil
	}
	if err := r.loadLeft(batch); err != nil {
		return err
	}
	before, first := r.left, batch > r.begun
	r.leftOf = 0
	if first {
		if err := writeNumber(r.begunPath(), batch); err != nil {
			return err
		}
		r.begun = batch
	} else if len(before) > 0 {
		if err := errors.Join(os.Remove(r.leftPath(batch)), disk.SyncDir(r.leftDir())); err != nil {
			return err
		}
	}
	outcomes := remove()
	if !first {
		// A file that an earlier try took is missing now, but was not left. One that is
		// postponed has just been seen, whatever a crash has left on record.
		maps.DeleteFunc(outcomes, func(id string, now outcome) bool { return now != postponed && before[id] == taken })
	}
	if len(outcomes) == 0 {
		return nil
	}
	data, err := json.Marshal(outcomes)
	if err != nil {
		return err
	}
	if err := disk.MkdirAll(r.leftDir(), 0o700); err != nil {
		return err
	}
	return disk.Replace(r.leftPath(batch), data)
}

// sweep forgets what was left before a time.
func (r *removals) sweep(before time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, err := os.ReadDir(r.leftDir())
	if err != nil && !gone(err) {
		return err
	}
	for _, e := range entries {
		if info, err := e.Info(); err == nil && info.ModTime().Before(before) {
			if err := os.Remove(filepath.Join(r.leftDir(), e.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// readNumber returns 0 if there is no such file.
func readNumber(file string) (int64, error) {
	data, err := os.ReadFile(file)
	if gone(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is damaged: %w", file, err)
	}
	return n, nil
}

func writeNumber(file string, n int64) error {
	if err := disk.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return disk.Replace(file, strconv.AppendInt(nil, n, 10))
}

// A clock gives times in Unix nanoseconds that only grow. They number batches.
type clock struct{ last int64 }

func (c *clock) next() int64 {
	c.last = max(c.last+1, time.Now().UnixNano())
	return c.last
}
