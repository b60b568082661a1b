package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/xflow-etl/xflow/sdk"
)

// unplacedDir, in the target, keeps the files that could not take their names once they had arrived.
const unplacedDir = ownPrefix + "-unplaced"

// A survey finds what stands in the way of the names of one batch.
type survey struct {
	root *os.Root
	// isFolder holds what names are, or will be once the batch's earlier files are in place.
	isFolder map[string]bool
	// replaces is set if a file goes under its own name whatever is there.
	replaces bool
}

// obstacle says why a file cannot have its name, or is empty.
func (v *survey) obstacle(f sdk.File) string {
	dir := f.Name
	if !f.Mode.IsDir() {
		dir = path.Dir(f.Name)
	}
	for d := dir; d != "." && !v.isFolder[d]; d = path.Dir(d) {
		_, isFile := v.isFolder[d]
		info, err := v.root.Stat(d)
		if isFile || (err == nil && !info.IsDir()) {
			return fmt.Sprintf("%q is a file in the target, so it cannot be a folder; move that file away, and retry", d)
		}
		if refusesName(err) {
			return fmt.Sprintf("the target cannot hold its name: %v; rename it at the source", err)
		}
	}
	if !f.Mode.IsDir() {
		info, err := v.root.Lstat(f.Name)
		if v.isFolder[f.Name] || (v.replaces && err == nil && info.IsDir()) {
			return "a folder in the target has its name; move that folder away, and retry"
		}
		if refusesName(err) {
			return fmt.Sprintf("the target cannot hold its name: %v; rename it at the source", err)
		}
		if err != nil || !info.IsDir() {
			v.isFolder[f.Name] = false
		}
	}
	for d := dir; d != "." && !v.isFolder[d]; d = path.Dir(d) {
		v.isFolder[d] = true
	}
	return ""
}

// screen returns the files to write, and why others are set aside, by the hash of their ID.
// Only a file that is whole in the batch is set aside: a retry could not put a larger one together.
func (s *sink) screen(root *os.Root, m sdk.Mark, origin string, files []*arrival) (accepted []*arrival, refused map[string]string, err error) {
	v := survey{root: root, isFolder: map[string]bool{}, replaces: s.Existing == "replace" && len(s.env.Origins) <= 1}
	refused = map[string]string{}
	for _, a := range files {
		if a.parts[0].Offset > 0 || !a.last().Last {
			accepted = append(accepted, a)
			continue
		}
		f := a.last().File
		superseded, err := s.refused.superseded(origin, f)
		if err != nil {
			return nil, nil, err
		}
		if superseded && s.Existing == "replace" && strings.Contains(m.Stream, "/retry") {
			s.env.Log.Info("dropped: a later version of the file has arrived since this one was set aside", "file", f.Name)
			continue
		}
		reason := v.obstacle(f)
		if reason == "" {
			accepted = append(accepted, a)
			continue
		}
		if err := s.refused.add(origin, f); err != nil {
			return nil, nil, err
		}
		refused[shortHash(f.ID)] = reason
	}
	return accepted, refused, nil
}

func (s *sink) setAside(files []*arrival, refused map[string]string) error {
	if len(refused) == 0 {
		return nil
	}
	for _, a := range files {
		reason := refused[shortHash(a.last().File.ID)]
		if reason == "" {
			continue
		}
		if err := s.env.SetAside(sdk.Aside{Parts: a.parts, Reason: errors.New(reason)}); err != nil {
			return err
		}
	}
	return nil
}

func isAny(err error, kinds ...error) bool {
	return err != nil && slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// refusesName reports whether a file system has no room for a name's length or characters.
func refusesName(err error) bool {
	return isAny(err, syscall.ENAMETOOLONG, syscall.EILSEQ, syscall.EINVAL)
}

// nameFault reports whether an error concerns one name, and not the whole target.
func nameFault(err error) bool {
	return refusesName(err) || isAny(err, syscall.EISDIR, syscall.ENOTDIR, syscall.EEXIST, syscall.ENOTEMPTY)
}

// keepUnplaced deals with an obstacle that is met at the rename, when the file can
// no longer be set aside.
func (s *sink) keepUnplaced(ctx context.Context, root *os.Root, st step, cause error) error {
	doubt := sdk.Doubt{File: string(st.Name), Reason: fmt.Sprintf("the folder could not be made: %v", cause)}
	if st.Staged == "" {
		return s.env.Doubt(ctx, doubt)
	}
	kept := path.Join(unplacedDir, path.Base(st.Staged))
	doubt.Reason = fmt.Sprintf("it could not take its name (%v), and is kept as %s; move it into place", cause, filepath.Join(root.Name(), kept))
	if err := root.MkdirAll(unplacedDir, 0o777); err != nil {
		return err
	}
	if err := s.env.Doubt(ctx, doubt); err != nil {
		return err
	}
	if err := root.Rename(st.Staged, kept); err != nil {
		return err
	}
	return errors.Join(syncBelow(root, unplacedDir), syncBelow(root, "."))
}
