package folder

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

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
	// full is set if every folder is visited.
	full bool
	// matched and unmatched count the files that the pattern takes and leaves.
	matched, unmatched int
}

// run scans the folders that are due.
func (sc *scan) run(ctx context.Context) error {
	if err := sc.dropMissed(ctx); err != nil {
		return err
	}
	for dir, deep := range sc.watcher.take() {
		if !sc.reachable(dir) {
			continue
		}
		if deep {
			sc.full = true
			if err := sc.sweep(ctx); err != nil {
				return err
			}
		}
		if err := sc.folder(ctx, dir, deep); err != nil {
			return err
		}
	}
	if err := sc.awaitBusy(ctx); err != nil {
		return err
	}
	if err := sc.packer.flush(); err != nil {
		return err
	}
	sc.checkPattern()
	return sc.delays.review(ctx, sc.env, sc.reads, func(dir string) bool { return sc.full || sc.seen[dir] })
}

// checkPattern warns of a pattern that has files to choose from and takes none.
func (sc *scan) checkPattern() {
	sc.patternKnown = sc.patternKnown || sc.matched > 0
	if sc.full && !sc.patternKnown && sc.Pattern != "" && sc.unmatched > 0 {
		sc.patternKnown = true
		sc.env.Log.Warn("pattern matches no file in the folder; letter case counts", "folder", string(sc.Path), "pattern", sc.Pattern, "files", sc.unmatched)
	}
}

// folder scans dir. It enters known subfolders only if deep is set.
func (sc *scan) folder(ctx context.Context, dir string, deep bool) error {
	if sc.seen[dir] {
		return nil
	}
	sc.seen[dir] = true
	sc.watcher.add(dir)
	entries, err := os.ReadDir(sc.abs(dir))
	if err != nil && dir == "." {
		return err
	} else if err != nil {
		sc.unreadable(dir, dir, err)
		return nil
	}
	records, err := sc.readRecords(ctx, folderPrefix(dir), math.MaxInt)
	if err != nil {
		return err
	}
	absent := absentees{dir: dir}
	for _, e := range entries {
		name := path.Join(dir, e.Name())
		if !sc.wanted(name, e.IsDir()) {
			if e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ownPrefix) {
				sc.unmatched++
			}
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
		if !known && !e.IsDir() {
			if old, err = absent.find(ctx, sc.source, name); err != nil {
				return err
			}
		}
		switch {
		case !e.IsDir():
			sc.matched++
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

// forget deals with the records of a name that has gone, and of all below it.
func (sc *scan) forget(ctx context.Context, name string, old record) error {
	drop := func(name string, r record) error {
		if r.partial() {
			return sc.packer.abort(name, r.ID)
		}
		return sc.markAbsent(name, r)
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

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
