package folder

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
)

func (s *stage) Obstacle(f sdk.File, replaces bool) string {
	dir := f.Name
	if !f.Mode.IsDir() {
		dir = path.Dir(f.Name)
	}
	for d := dir; d != "." && !s.isFolder[d]; d = path.Dir(d) {
		_, isFile := s.isFolder[d]
		info, err := s.root.Stat(d)
		if isFile || (err == nil && !info.IsDir()) {
			return fmt.Sprintf("%q is a file in the target, so it cannot be a folder; move that file away, and retry", d)
		}
		if refusesName(err) {
			return fmt.Sprintf("the target cannot hold its name: %v; rename it at the source", err)
		}
	}
	if !f.Mode.IsDir() {
		info, err := s.obstacles.lstat(f.Name)
		if s.isFolder[f.Name] || (replaces && err == nil && info.IsDir()) {
			return "a folder in the target has its name; move that folder away, and retry"
		}
		if refusesName(err) {
			return fmt.Sprintf("the target cannot hold its name: %v; rename it at the source", err)
		}
		if err != nil || !info.IsDir() {
			s.isFolder[f.Name] = false
		}
	}
	for d := dir; d != "." && !s.isFolder[d]; d = path.Dir(d) {
		s.isFolder[d] = true
	}
	return ""
}

func isAny(err error, kinds ...error) bool {
	return err != nil && slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// refusesName reports whether a file system has no room for a name's length or characters.
func refusesName(err error) bool {
	return isAny(err, syscall.ENAMETOOLONG, syscall.EILSEQ, syscall.EINVAL)
}

// classify marks an error that concerns one name, and not the whole target, as [files.ErrRefused].
func classify(err error) error {
	if refusesName(err) || isAny(err, syscall.EISDIR, syscall.ENOTDIR, syscall.EEXIST, syscall.ENOTEMPTY) {
		return nameError{err}
	}
	return err
}

// A nameError has the system's own words.
type nameError struct{ error }

func (e nameError) Unwrap() []error { return []error{files.ErrRefused, e.error} }
