package folder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/internal/disk"
)

const journalVersion = 1

// A journal is the intent of a stream's last batch that ended a file. With it,
// a file that an application has already taken is not written a second time.
type journal struct {
	Version int    `json:"version"`
	Epoch   uint64 `json:"epoch"`
	Seq     uint64 `json:"seq"`
	Steps   []step `json:"steps"`
	// Refused holds why files of the batch were set aside, by the hash of their ID.
	Refused map[string]string `json:"refused,omitempty"`
}

// A step renames Staged to Name. With no Name it removes Staged, and with no
// Staged it makes the folder Name.
type step struct {
	Staged string `json:"staged,omitempty"`
	Name   []byte `json:"name,omitempty"`
}

func readJournal(file string) (journal, error) {
	var j journal
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return j, err
	}
	if err := json.Unmarshal(data, &j); err != nil {
		return j, fmt.Errorf("%s: %w", file, err)
	}
	if j.Version != journalVersion {
		return j, fmt.Errorf("%s has format version %d; this build reads version %d", file, j.Version, journalVersion)
	}
	return j, nil
}

func (st *staging) record(j journal) error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := disk.Replace(st.journalPath, data); err != nil {
		return err
	}
	st.journal = j
	for _, s := range j.Steps {
		delete(st.sums, path.Base(s.Staged))
	}
	return nil
}

// take takes a journal's steps, and makes them durable. again says that some may have been taken before.
func (s *sink) take(ctx context.Context, root *os.Root, j journal, again bool) error {
	dirs := map[string]bool{}
	mkdir := func(dir string) error {
		if dirs[dir] {
			return nil
		}
		if err := root.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		for d := dir; !dirs[d]; d = path.Dir(d) {
			dirs[d] = true
		}
		return nil
	}
	for _, step := range j.Steps {
		var err error
		switch name := string(step.Name); {
		case step.Staged == "":
			err = mkdir(name)
		case name == "":
			if err = root.Remove(step.Staged); gone(err) {
				err = nil
			}
		default:
			if again {
				if _, err = root.Lstat(step.Staged); gone(err) {
					continue
				}
			}
			if err = mkdir(path.Dir(name)); err == nil {
				err = root.Rename(step.Staged, name)
			}
		}
		if nameFault(err) {
			err = s.keepUnplaced(ctx, root, step, err)
		}
		if err != nil {
			return fmt.Errorf("put %q in %s: %w", step.Name, root.Name(), err)
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for dir := range dirs {
		group.Go(func() error {
			if err := syncBelow(root, dir); !gone(err) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// syncBelow syncs a folder in root, even one whose whole path is longer than the system takes.
func syncBelow(root *os.Root, dir string) error {
	err := disk.SyncDir(filepath.Join(root.Name(), filepath.FromSlash(dir)))
	if !errors.Is(err, syscall.ENAMETOOLONG) {
		return err
	}
	f, err := root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
