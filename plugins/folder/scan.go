package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A scan is one Read: it compares folders with their records, and sends what differs.
type scan struct {
	*source
	packer *packer
	// seen holds the folders visited. Records lag within a Read, so a second
	// visit would send its files twice.
	seen map[string]bool
	// busy holds the files that a single run is waiting for.
	busy map[string]record
	// unreadable counts what could not be read; first is the first such error.
	unreadable int
	first      error
}

// folder scans dir. It enters known subfolders only if deep is set.
func (sc *scan) folder(ctx context.Context, dir string, deep bool) error {
	if sc.seen[dir] {
		return nil
	}
	if sc.seen == nil {
		sc.seen, sc.busy = map[string]bool{}, map[string]record{}
	}
	sc.seen[dir] = true
	sc.watcher.add(dir)
	entries, err := os.ReadDir(sc.abs(dir))
	if err != nil {
		sc.fault(err)
		return nil
	}
	records := map[string]record{}
	err = sc.eachRecord(ctx, folderPrefix(dir), func(name string, r record) error {
		records[name] = r
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name())
		if !sc.wanted(name, e.IsDir()) {
			continue
		}
		if !e.IsDir() && !e.Type().IsRegular() {
			sc.notice(name, "skipped: not a regular file")
			continue
		}
		old, known := records[name]
		delete(records, name)
		if known && old.Folder != e.IsDir() {
			if err := sc.forget(ctx, name, old); err != nil {
				return err
			}
			old, known = record{}, false
		}
		switch {
		case !e.IsDir():
			err = sc.file(ctx, name, old)
		case !known:
			err = sc.newFolder(ctx, name)
		case deep:
			err = sc.folder(ctx, name, true)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		if err := sc.forget(ctx, name, records[name]); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scan) newFolder(ctx context.Context, name string) error {
	if err := sc.sendIfEmpty(sc.packer, name); err != nil {
		return err
	}
	if err := sc.packer.note(name, &record{Folder: true}); err != nil {
		return err
	}
	return sc.folder(ctx, name, true)
}

// sendIfEmpty sends a folder that no file would bring into being.
func (s *source) sendIfEmpty(p *packer, name string) error {
	if s.Pattern != "" {
		return nil
	}
	f, err := os.Open(s.abs(name))
	if err != nil {
		// Scanning the folder reports it.
		return nil
	}
	defer f.Close()
	if names, _ := f.Readdirnames(1); len(names) > 0 {
		return nil
	}
	return p.add(sdk.Part{File: sdk.File{ID: shortHash(name), Name: name, Mode: fs.ModeDir}, Last: true})
}

// forget drops the records of a name that has gone, and of all below it.
func (sc *scan) forget(ctx context.Context, name string, old record) error {
	drop := func(name string, r record) error {
		if r.partial() {
			return sc.packer.abort(name, r.ID)
		}
		return sc.packer.note(name, nil)
	}
	if old.Folder {
		for _, prefix := range []string{folderPrefix(name), recordSpace + name + "/"} {
			if err := sc.eachRecord(ctx, prefix, drop); err != nil {
				return err
			}
		}
	}
	return drop(name, old)
}

// file sends name if it differs from its record and is ready.
func (sc *scan) file(ctx context.Context, name string, old record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := os.Lstat(sc.abs(name))
	if err != nil {
		sc.fault(err)
		return nil
	}
	st := stampOf(info)
	switch {
	case st.id(name) == old.ID && !old.partial():
		return nil
	case st.id(name) == old.ID:
	case old.partial():
		if err := sc.packer.abort(name, old.ID); err != nil {
			return err
		}
		fallthrough
	default:
		old = record{}
	}
	if sc.Ready != "" {
		if _, err := os.Lstat(sc.abs(name + sc.Ready)); err != nil {
			return nil //nolint:nilerr // No marker yet.
		}
	}
	if left := sc.settling(name, st); left > 0 {
		sc.later(name, old, left)
		return nil
	}
	if sc.After != "keep" && beingWritten(sc.abs(name)) {
		sc.notice(name, "waiting: a program has the file open for writing")
		sc.later(name, old, max(sc.Settle, time.Second))
		return nil
	}

	err = sc.packer.file(name, st, old, st.Size)
	var unreadable *readError
	switch {
	case errors.Is(err, errChanged):
		sc.later(name, record{}, sc.Settle)
	case errors.As(err, &unreadable):
		sc.fault(unreadable.error)
	default:
		return err
	}
	return nil
}

func (sc *scan) later(name string, old record, after time.Duration) {
	if sc.env.Once {
		sc.busy[name] = old
	} else {
		sc.watcher.schedule(path.Dir(name), after)
	}
}

// awaitBusy lets a single run take the files that had not settled at its start.
func (sc *scan) awaitBusy(ctx context.Context) error {
	for deadline := time.Now().Add(sc.Settle + oncePatience); len(sc.busy) > 0; {
		busy := sc.busy
		sc.busy = map[string]record{}
		if time.Now().After(deadline) {
			for name := range busy {
				sc.notice(name, "left for the next run: the file is still being written")
			}
			return nil
		}
		if err := sc.packer.flush(); err != nil {
			return err
		}
		select {
		case <-time.After(max(sc.Settle/10, minSettle)):
		case <-ctx.Done():
			return ctx.Err()
		}
		for _, name := range slices.Sorted(maps.Keys(busy)) {
			if err := sc.file(ctx, name, busy[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// fault notes something unreadable, so that the rest is sent before it is reported.
func (sc *scan) fault(err error) {
	if gone(err) {
		return
	}
	if sc.unreadable++; sc.first == nil {
		sc.first = err
	}
}

func (sc *scan) faults() error {
	if sc.unreadable > 1 {
		return fmt.Errorf("%w (and %d more)", sc.first, sc.unreadable-1)
	}
	return sc.first
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
