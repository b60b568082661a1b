package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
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

// A step lands Staged as Name. With no Name it removes Staged, and with no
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

// unplacedDir, in a [Stage]'s root, keeps the files that could not take their names once they had arrived.
const unplacedDir = ownPrefix + "-unplaced"

// A lander carries out journals.
type lander struct {
	stage Stage
	// target is the store's location.
	target string
	doubt  func(context.Context, sdk.Doubt) error
}

// run takes a journal's steps, and makes them durable. again says that some may have been taken before.
func (l lander) run(ctx context.Context, j journal, again bool) error {
	for _, s := range j.Steps {
		err := l.take(ctx, s, again)
		if errors.Is(err, ErrRefused) {
			err = l.keepUnplaced(ctx, s, err)
		}
		if err != nil {
			return fmt.Errorf("put %q in %s: %w", s.Name, l.target, err)
		}
	}
	return l.stage.Sync(ctx)
}

func (l lander) take(ctx context.Context, s step, again bool) error {
	root, name := l.stage.Root(), string(s.Name)
	switch {
	case s.Staged == "":
		return l.stage.MakeFolder(ctx, name)
	case name == "":
		if err := root.Remove(s.Staged); !gone(err) {
			return err
		}
		return nil
	case again:
		if _, err := root.Lstat(s.Staged); gone(err) {
			return nil
		}
	}
	return l.stage.Land(ctx, s.Staged, name)
}

// keepUnplaced deals with a name that is refused when the file can no longer be set aside.
func (l lander) keepUnplaced(ctx context.Context, s step, cause error) error {
	doubt := sdk.Doubt{File: string(s.Name), Reason: fmt.Sprintf("the folder could not be made: %v", cause)}
	if s.Staged == "" {
		return l.doubt(ctx, doubt)
	}
	root, kept := l.stage.Root(), path.Join(unplacedDir, path.Base(s.Staged))
	doubt.Reason = fmt.Sprintf("it could not take its name (%v), and is kept as %s; move it into place", cause, filepath.Join(root.Name(), kept))
	if err := root.MkdirAll(unplacedDir, 0o777); err != nil {
		return err
	}
	if err := l.doubt(ctx, doubt); err != nil {
		return err
	}
	if err := root.Rename(s.Staged, kept); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(filepath.Join(root.Name(), unplacedDir)), disk.SyncDir(root.Name()))
}
