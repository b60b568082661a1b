package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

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

// complete takes the steps that are still to take, and makes them durable.
func (j journal) complete(root *os.Root) error { return j.take(root, true) }

// take takes the steps. again says that some may have been taken before.
func (j journal) take(root *os.Root, again bool) error {
	dirs := map[string]bool{}
	mkdir := func(dir string) error {
		if dirs[dir] {
			return nil
		}
		for d := dir; !dirs[d]; d = path.Dir(d) {
			dirs[d] = true
		}
		return root.MkdirAll(dir, 0o777)
	}
	for _, s := range j.Steps {
		var err error
		switch name := string(s.Name); {
		case s.Staged == "":
			err = mkdir(name)
		case name == "":
			if err = root.Remove(s.Staged); gone(err) {
				err = nil
			}
		default:
			if again {
				if _, err = root.Lstat(s.Staged); gone(err) {
					continue
				}
			}
			if err = mkdir(path.Dir(name)); err == nil {
				err = root.Rename(s.Staged, name)
			}
		}
		if err != nil {
			return fmt.Errorf("put %q in %s: %w", s.Name, root.Name(), err)
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for dir := range dirs {
		group.Go(func() error {
			if err := disk.SyncDir(filepath.Join(root.Name(), filepath.FromSlash(dir))); !gone(err) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
