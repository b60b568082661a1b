package folder

import (
	"io/fs"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/xflow-etl/xflow/plugins/kit/files"
)

// A watcher turns the system's events into the names of the entries that have changed.
type watcher struct {
	root    string
	events  *fsnotify.Watcher
	changed func(dir, name string)
}

func (s *store) Watch(dir string, changed func(dir, name string)) error {
	if s.watcher == nil {
		events, err := fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		s.watcher = &watcher{root: s.dir, events: events, changed: changed}
		go s.watcher.listen()
	}
	return s.watcher.events.Add(s.Location(dir))
}

func (s *store) Close() error {
	if s.watcher == nil {
		return nil
	}
	return s.watcher.events.Close()
}

func (w *watcher) listen() {
	for {
		select {
		case event, open := <-w.events.Events:
			if !open {
				return
			}
			w.report(event)
		case _, open := <-w.events.Errors:
			if !open {
				return
			}
			// Events were lost.
			w.changed("", "")
		}
	}
}

func (w *watcher) report(event fsnotify.Event) {
	dir, err := filepath.Rel(w.root, filepath.Dir(event.Name))
	switch {
	case err != nil || event.Name == w.root:
		w.changed("", "")
	case files.IsOwn(filepath.Base(event.Name)):
	default:
		w.changed(filepath.ToSlash(dir), filepath.Base(event.Name))
		if event.Has(fsnotify.Create) {
			w.reportTree(event.Name)
		}
	}
}

// reportTree covers a new folder, which may have taken the name of a known one.
func (w *watcher) reportTree(top string) {
	_ = filepath.WalkDir(top, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			if dir, err := filepath.Rel(w.root, path); err == nil {
				w.changed(filepath.ToSlash(dir), "")
			}
		}
		return nil
	})
}
