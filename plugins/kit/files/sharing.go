package files

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// Finish waits readerGrace for another extract that is not reading, and at
	// most readerTimeout in all. What is unsent by then stays for a later scan.
	readerGrace, readerTimeout = 2 * time.Second, 20 * time.Second
	readerPoll                 = 20 * time.Millisecond
)

// readers holds the *reader of each source of this process that has begun to read,
// by [readerKey]. All of a node's extracts of one plugin run in one process.
var readers sync.Map

// A readerKey has a task as `wait_for` names it.
type readerKey struct{ node, task string }

// A reader is an extract as the others see it.
type reader struct {
	store     Store
	selection selection
	history   *history
	reading   atomic.Bool
}

// A place is what a folder of another store is to a reader.
type place struct {
	dir string
	// read is false if it does not enter that folder.
	read bool
}

func (r *reader) placeOf(ctx context.Context, location string) place {
	dir, ok := resolve(r.store, location)
	return place{dir: dir, read: ok && r.selection.reaches(ctx, dir)}
}

// resolve returns the name of the folder at a location, if that is in a store.
func resolve(store Store, location string) (dir string, ok bool) {
	if resolver, ok := store.(Resolver); ok {
		return resolver.Resolve(location)
	}
	top := strings.TrimSuffix(strings.TrimSuffix(store.Location("."), "/."), "/")
	dir, ok = strings.CutPrefix(location+"/", top+"/")
	return path.Clean("./" + dir), ok
}

// shares is what other extracts have done with the files of a batch that are about to be removed.
type shares struct {
	// unsent holds the names that one of them has yet to send.
	unsent map[string]bool
	// sent holds, by name, the records of those that have sent it.
	sent map[string]map[*reader]namedRecord
	// void holds their records of the files that have been removed.
	void map[*reader][]namedRecord
}

func newShares() *shares {
	return &shares{unsent: map[string]bool{}, sent: map[string]map[*reader]namedRecord{}, void: map[*reader][]namedRecord{}}
}

// await gives the extracts of wait_for a while to send a store's files too.
func (sh *shares) await(ctx context.Context, env *sdk.Env, store Store, tasks []string, files []sentFile) error {
	deadline := time.Now().Add(readerTimeout)
	for _, task := range tasks {
		w := readerWait{store: store, other: readerKey{node: env.Node, task: task}, active: time.Now(), deadline: deadline, places: map[string]place{}}
		waiting := 0
		for _, f := range files {
			name := string(f.Name)
			sent, err := w.await(ctx, name, f.Stamp, sh)
			if err != nil {
				return err
			}
			if !sent {
				sh.unsent[name] = true
				waiting++
			}
		}
		if waiting > 0 {
			env.Log.Info("files stay until another extract has sent them too", "extract", task, "files", waiting)
		}
	}
	return nil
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
		errs = append(errs, other.history.missed.add(records))
	}
	return errors.Join(errs...)
}

// A readerWait is the wait for one other extract.
type readerWait struct {
	store Store
	other readerKey
	// active is when it was last seen to read.
	active, deadline time.Time
	// places holds what the folders of store are to it.
	places map[string]place
}

// await reports whether the other extract has sent a file, or has no use for it.
func (w *readerWait) await(ctx context.Context, name string, st stamp, sh *shares) (bool, error) {
	for {
		// Finish leaves a file that has changed, so that needs no waiting for.
		if info, err := w.store.Stat(ctx, name); gone(err) || (err == nil && stampOf(info) != st) {
			return true, nil
		}
		if loaded, ok := readers.Load(w.other); ok {
			other := loaded.(*reader)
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

func (w *readerWait) hasSent(ctx context.Context, other *reader, name string, st stamp, sh *shares) (bool, error) {
	dir := path.Dir(name)
	at, known := w.places[dir]
	if !known {
		at = other.placeOf(ctx, w.store.Location(dir))
		w.places[dir] = at
	}
	theirs := path.Join(at.dir, path.Base(name))
	if !at.read || !other.selection.takes(theirs) {
		return true, nil
	}
	r, _, err := other.history.lookup(ctx, recordKey(theirs))
	if err != nil || r.ID != st.id(theirs) || r.partial() || other.history.missed.has(r) {
		return false, err
	}
	if sh.sent[name] == nil {
		sh.sent[name] = map[*reader]namedRecord{}
	}
	sh.sent[name][other] = namedRecord{name: theirs, record: r}
	return true, nil
}
