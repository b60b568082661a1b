package files

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A selection says which names of a store an extract sends.
type selection struct {
	store   Store
	pattern string
	// file, unless empty, is the only name that is not excluded.
	file    string
	exclude []string
	ready   string
}

func matches(pattern, name string) bool {
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(pattern, name)
}

func (s selection) excludes(name string) bool {
	if IsOwn(path.Base(name)) || (s.file != "" && name != s.file) {
		return true
	}
	for _, p := range s.exclude {
		if matches(strings.TrimSuffix(p, "/"), name) {
			return true
		}
	}
	return false
}

// takes reports whether a file is one to send, once it is ready.
func (s selection) takes(name string) bool {
	if s.excludes(name) || (s.ready != "" && strings.HasSuffix(name, s.ready)) {
		return false
	}
	return s.pattern == "" || (matches(s.pattern, name) && !s.isLock(name))
}

// officeExtensions are those of the documents beside which Microsoft Office keeps a lock file.
var officeExtensions = []string{".xlsx", ".xlsm", ".xlsb", ".xls", ".docx", ".docm", ".doc", ".pptx", ".pptm", ".ppt"}

// isLock reports whether a name is that of the lock file of an open document, such as
// ~$a.xlsx, and the pattern asks for that kind of document and not for its lock.
func (s selection) isLock(name string) bool {
	if !strings.HasPrefix(path.Base(name), "~$") || strings.Contains(s.pattern, "~") || path.Ext(s.pattern) == "" && !strings.Contains(s.pattern, "{") {
		return false
	}
	return slices.Contains(officeExtensions, strings.ToLower(path.Ext(name)))
}

// nearMiss says why a file is not taken although the pattern seems to mean it, or returns "".
func (s selection) nearMiss(name string) string {
	switch {
	case s.pattern == "" || !matches(strings.ToLower(s.pattern), strings.ToLower(name)):
		return ""
	case s.excludes(name) || (s.ready != "" && strings.HasSuffix(name, s.ready)):
		return ""
	case s.isLock(name):
		return "skipped: the lock file of an open document"
	}
	return "skipped: pattern differs from its name in letter case, which counts"
}

// takesEmptyFolders reports whether folders are sent that no file would bring into being.
func (s selection) takesEmptyFolders() bool { return s.pattern == "" && s.file == "" }

// isReady reports whether a file has its marker, or needs none.
func (s selection) isReady(ctx context.Context, name string) (bool, error) {
	if s.ready == "" {
		return true, nil
	}
	_, err := s.store.Stat(ctx, name+s.ready)
	if gone(err) {
		return false, nil
	}
	return err == nil, err
}

// withMarked adds to some names those of the files whose markers are among them.
func (s selection) withMarked(names []string) []string {
	if s.ready == "" {
		return names
	}
	for _, name := range names {
		if marked, ok := strings.CutSuffix(name, s.ready); ok && isPlainElement(marked) {
			names = append(names, marked)
		}
	}
	return names
}

// enters reports whether a scan goes into a folder that it meets.
func (s selection) enters(dir string) bool {
	if s.excludes(dir) {
		return false
	}
	archiver, ok := s.store.(Archiver)
	return !ok || !archiver.IsArchive(dir)
}

// reaches reports whether a scan from the top may enter dir. If Stat fails, or does not
// know a prefix, it may: another extract takes false as leave to remove the files there.
func (s selection) reaches(ctx context.Context, dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if !s.enters(dir) {
			return false
		}
		info, err := s.store.Stat(ctx, dir)
		if err != nil || info.Mode.IsDir() {
			continue
		}
		// An object hides the prefix of its own name only if it is sent itself.
		if !info.Mode.IsRegular() || s.takes(dir) {
			return false
		}
	}
	return true
}
