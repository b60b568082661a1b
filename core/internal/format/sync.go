package format

import (
	"cmp"
	"os"

	"golang.org/x/sync/errgroup"
)

// syncEvery is how many bytes are written before the next sync is started.
const syncEvery = 8 << 20

// A syncingWriter syncs a file while it is still being written, so that the last sync has little to wait for.
type syncingWriter struct {
	file     *os.File
	unsynced int
	// syncs keeps the first failure, which the system may report only once.
	syncs errgroup.Group
}

func syncBehind(f *os.File) *syncingWriter {
	w := &syncingWriter{file: f}
	w.syncs.SetLimit(1)
	return w
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.unsynced += n
	if w.unsynced >= syncEvery && w.syncs.TryGo(w.file.Sync) {
		w.unsynced = 0
	}
	return n, err
}

// Sync makes all that was written durable.
func (w *syncingWriter) Sync() error { return cmp.Or(w.syncs.Wait(), w.file.Sync()) }

// stop waits for the sync in progress, if there is one.
func (w *syncingWriter) stop() { _ = w.syncs.Wait() }
