package store

import (
	"errors"
	"runtime"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// walWrites serves all the stores of the process, since the system allows a user few watchers.
var walWrites walNotifier

// A walNotifier touches a [Watch] at the next write to its store's write-ahead log. It
// then stops listening, so a busy store costs one event for each look at it.
type walNotifier struct {
	mu sync.Mutex
	// events is nil until it is first needed, and then lasts as long as the process.
	events *fsnotify.Watcher
	byPath map[string]*Watch
}

func (n *walNotifier) once(w *Watch) error {
	// Windows, for one, may not report a write until the file is closed.
	if runtime.GOOS != "linux" {
		return errors.ErrUnsupported
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.events == nil {
		events, err := fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		n.events = events
		n.byPath = map[string]*Watch{}
		go n.listen()
	}
	n.byPath[w.wal] = w
	return n.events.Add(w.wal)
}

func (n *walNotifier) cancel(w *Watch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byPath[w.wal] == w {
		n.remove(w.wal)
	}
}

func (n *walNotifier) remove(path string) {
	delete(n.byPath, path)
	// This fails only if the file has gone, and the system's watch with it.
	_ = n.events.Remove(path)
}

func (n *walNotifier) listen() {
	for {
		select {
		case event := <-n.events.Events:
			// As root, SQLite sets the log's owner whenever it opens it.
			if event.Op != fsnotify.Chmod {
				n.fire(event.Name)
			}
		case <-n.events.Errors:
			n.fireAll()
		}
	}
}

func (n *walNotifier) fire(path string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.byPath[path]; w != nil {
		n.remove(path)
		w.Touch()
	}
}

// fireAll makes up for events that were lost.
func (n *walNotifier) fireAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for path, w := range n.byPath {
		n.remove(path)
		w.Touch()
	}
}
