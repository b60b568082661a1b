package files

import (
	"context"
	"path"
	"time"
)

// prefetchFiles is how many new files a [Prefetcher] is told of at once.
const prefetchFiles = 128

// prefetch tells the store which of some new entries are about to be read. It describes
// the files among them, which saves the sender that.
func (sc *scan) prefetch(ctx context.Context, dir string, entries []Entry) {
	prefetcher, ok := sc.store.(Prefetcher)
	// A file that may lack its marker is not to be opened.
	if !ok || len(entries) < 2 || sc.selection.ready != "" {
		return
	}
	settled := time.Now().Add(-sc.backlog.settle)
	var names []string
	for i := range entries {
		e := &entries[i]
		if e.Type.IsDir() {
			continue
		}
		name := path.Join(dir, e.Name)
		if e.Info == nil {
			info, err := sc.store.Stat(ctx, name)
			if err != nil {
				// The sender asks again, and reports it.
				continue
			}
			e.Info = &info
		}
		if e.Info.Mode.IsRegular() && e.Info.Size > 0 && e.Info.Changed.Before(settled) {
			names = append(names, name)
		}
	}
	if len(names) > 1 {
		prefetcher.Prefetch(names)
	}
}
