package files

import (
	"os"
	"runtime"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
)

const (
	// parallelSyncs lets the file system commit many small files together.
	parallelSyncs = 16
	// manyFiles is how many files of a batch make it quicker to sync their whole file system.
	manyFiles = 64
	// A file's own sync takes about syncCost. If syncing them all at once takes longer, others
	// are writing to the file system too, and for syncPause each file is synced alone.
	syncCost  = 2 * time.Millisecond
	syncPause = time.Minute
)

// A syncer makes a batch's files durable: one by one, or all at its end.
type syncer struct {
	files int
	// dir is nil if each file is synced alone.
	dir *os.File
}

// A syncPolicy chooses the syncer for each batch of a stream.
type syncPolicy struct {
	// slowAt is when syncing the whole file system was last found slow.
	slowAt time.Time
}

func (p *syncPolicy) newSyncer(dir *os.File, files int) syncer {
	if files >= manyFiles && time.Since(p.slowAt) > syncPause && disk.CanSyncAll(dir) {
		return syncer{files: files, dir: dir}
	}
	return syncer{files: files}
}

// writers is how many files to write at once. With no sync to wait for, more than
// the processors only contend for their folder.
func (s syncer) writers() int {
	if s.dir != nil {
		return min(runtime.GOMAXPROCS(0), 4)
	}
	return parallelSyncs
}

func (s syncer) file(f *os.File) error {
	if s.dir != nil {
		return nil
	}
	return f.Sync()
}

// end syncs the files of a batch that were not synced alone.
func (p *syncPolicy) end(s syncer) error {
	if s.dir == nil {
		return nil
	}
	start := time.Now()
	err := disk.SyncAll(s.dir)
	if time.Since(start) > time.Duration(s.files)*syncCost {
		p.slowAt = time.Now()
	}
	return err
}
