package folder

import (
	"context"
	"errors"
	"os"
	"path"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// Finish waits readerGrace for another extract that is not reading, and at
	// most readerPatience in all. What is unsent by then stays for a later scan.
	readerGrace, readerPatience = 2 * time.Second, 20 * time.Second
	readerPoll                  = 20 * time.Millisecond
)

// readers holds each *source of this process that has begun to read, by [readerKey].
// All the extracts of a node run in one process.
var readers sync.Map

func readerKey(env *sdk.Env, task string) string { return env.Node + "\x00" + task }

// shares is what other extracts have done with the files of a batch that are about to be removed.
type shares struct {
	// unsent holds the names that one of them has yet to send.
	unsent map[string]bool
	// sent holds, by name, the records of those that have sent it.
	sent map[string]map[*source]record
	// void holds their records of the files that have been removed.
	void map[*source][]record
}

// awaitReaders gives the extracts of wait_for a while to send the files too.
func (s *source) awaitReaders(ctx context.Context, files []sentFile) (*shares, error) {
	sh := &shares{unsent: map[string]bool{}, sent: map[string]map[*source]record{}, void: map[*source][]record{}}
	if s.After == "keep" {
		return sh, nil
	}
	start := time.Now()
	for _, task := range s.WaitFor {
		w := readerWait{from: s, task: task, active: time.Now(), deadline: start.Add(readerPatience), places: map[string]place{}}
		waiting := 0
		for _, f := range files {
			name := string(f.Name)
			sent, err := w.await(ctx, name, f.Stamp, sh)
			if err != nil {
				return nil, err
			}
			if !sent {
				sh.unsent[name] = true
				waiting++
			}
		}
		if waiting > 0 {
			s.env.Log.Info("files stay until another extract has sent them too", "extract", task, "files", waiting)
		}
	}
	return sh, nil
}

// A readerWait is the wait for one other extract.
type readerWait struct {
	from *source
	task string
	// active is when it was last seen to read.
	active, deadline time.Time
	places           map[string]place
}

// A place is what a folder is to the other extract.
type place struct {
	dir string
	// read is false if it does not enter that folder.
	read bool
}

// await reports whether the other extract has sent a file, or has no use for it.
func (w *readerWait) await(ctx context.Context, name string, st stamp, sh *shares) (bool, error) {
	for {
		// Finish leaves a file that has changed, so that needs no waiting for.
		if info, err := os.Lstat(w.from.abs(name)); gone(err) || (err == nil && stampOf(info) != st) {
			return true, nil
		}
		if loaded, ok := readers.Load(readerKey(w.from.env, w.task)); ok {
			other := loaded.(*source)
			if sent, err := w.hasSent(ctx, other, name, st, sh); sent || err != nil {
				return sent, err
			}
			if other.reading.Load() {
				w.active = time.Now()
			}
		}
		if time.Since(w.active) > readerGrace || time.Now().After(w.deadline) {
			return false, nil
		}
		select {
		case <-time.After(readerPoll):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (w *readerWait) hasSent(ctx context.Context, other *source, name string, st stamp, sh *shares) (bool, error) {
	at, known := w.places[path.Dir(name)]
	if !known {
		at.dir, at.read = disk.Within(string(other.Path), w.from.abs(path.Dir(name)))
		at.read = at.read && other.reachable(at.dir)
		w.places[path.Dir(name)] = at
	}
	theirs := path.Join(at.dir, path.Base(name))
	if !at.read || !other.wanted(theirs, false) {
		return true, nil
	}
	r, err := other.recordOf(ctx, theirs)
	if err != nil || r.ID != st.id(theirs) || r.partial() || other.missed.has(r) {
		return false, err
	}
	if sh.sent[name] == nil {
		sh.sent[name] = map[*source]record{}
	}
	sh.sent[name][other] = r
	return true, nil
}

// removed notes that a file has been deleted or archived.
func (sh *shares) removed(name string) {
	for other, r := range sh.sent[name] {
		sh.void[other] = append(sh.void[other], r)
	}
}

// tell lets the other extracts know what has been removed, so that they take a file that
// comes under such a name for a new one, whatever its content.
func (sh *shares) tell() error {
	var errs []error
	for other, records := range sh.void {
		errs = append(errs, other.missed.add(records))
	}
	return errors.Join(errs...)
}
