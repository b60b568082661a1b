package disk

import (
	"os"
	"path/filepath"
)

// Within reports whether the absolute path inner is the folder outer or lies below it,
// however links or mounts spell the two, and whether or not they exist yet. rel is
// the way from outer to inner, with "/" between folders, or "." if they are one.
func Within(outer, inner string) (rel string, ok bool) {
	outer, inner = resolve(outer), resolve(inner)
	folder, outerErr := os.Stat(outer)
	for dir := inner; ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if dir == outer || (outerErr == nil && err == nil && os.SameFile(folder, info)) {
			rel, err := filepath.Rel(dir, inner)
			return filepath.ToSlash(rel), err == nil
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
