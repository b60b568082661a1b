package files

import (
	"context"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A selection says which names of a store an extract sends.
type selection struct {
	store   Store
	pattern string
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
	if IsOwn(path.Base(name)) {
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
	return s.pattern == "" || matches(s.pattern, name)
}

// takesEmptyFolders reports whether folders are sent that no file would bring into being.
func (s selection) takesEmptyFolders() bool { return s.pattern == "" }

// isReady reports whether a file has its marker, or needs none.
func (s selection) isReady(ctx context.Context, name string) bool {
	if s.ready == "" {
		return true
	}
	_, err := s.store.Stat(ctx, name+s.ready)
	return err == nil
}

// enters reports whether a scan goes into a folder that it meets.
func (s selection) enters(dir string) bool {
	if s.excludes(dir) {
		return false
	}
	archiver, ok := s.store.(Archiver)
	return !ok || !archiver.IsArchive(dir)
}

// reaches reports whether a scan from the top would enter dir. A folder that Stat
// does not know may yet be a prefix, so listing it must tell.
func (s selection) reaches(ctx context.Context, dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if !s.enters(dir) {
			return false
		}
		info, err := s.store.Stat(ctx, dir)
		if !gone(err) && (err != nil || !info.Mode.IsDir()) {
			return false
		}
	}
	return true
}
