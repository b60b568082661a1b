package files

import (
	"cmp"
	"context"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

// A scan is one Read. It walks the folders that are due, hands their files to a
// sender, and updates the records of names that have gone.
type scan struct {
	store     Store
	selection selection
	history   *history
	schedule  *schedule
	backlog   *backlog
	notices   *notices
	packer    *packer
	sender    *sender
	// keepsFiles is set if xflow itself never takes a file away.
	keepsFiles bool

	// seen holds the folders visited. Records lag within a Read, so a second
	// visit would send its files twice.
	seen  map[string]bool
	tally tally
}

func (sc *scan) run(ctx context.Context) error {
	sc.backlog.begin()
	if err := sc.history.dropMissed(ctx, sc.packer, sc.schedule); err != nil {
		return err
	}
	dirs, full := sc.schedule.take()
	sc.sender.full = full
	if full {
		if err := sc.history.sweep(ctx, sc.packer); err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if !sc.selection.reaches(ctx, dir) {
			continue
		}
		if err := sc.folder(ctx, dir, full); err != nil {
			return err
		}
	}
	if err := sc.sender.awaitBusy(ctx); err != nil {
		return err
	}
	if err := sc.packer.flush(); err != nil {
		return err
	}
	sc.notices.pattern(sc.selection.pattern, sc.tally, full)
	return sc.backlog.end(ctx, func(dir string) bool { return full || sc.seen[dir] })
}

// folder scans dir. It enters known subfolders only if deep is set.
func (sc *scan) folder(ctx context.Context, dir string, deep bool) error {
	if sc.seen[dir] {
		return nil
	}
	entries, ok, err := sc.list(ctx, dir)
	if !ok {
		return err
	}
	return sc.compare(ctx, dir, entries, deep)
}

// newFolder records a folder that has no record, and scans all below it.
func (sc *scan) newFolder(ctx context.Context, dir string) error {
	entries, ok, err := sc.list(ctx, dir)
	if err != nil {
		return err
	}
	if ok && len(entries) == 0 && sc.selection.takesEmptyFolders() {
		if err := sc.packer.emptyFolder(dir); err != nil {
			return err
		}
	}
	if err := sc.packer.note(dir, &record{Folder: true}); err != nil {
		return err
	}
	if !ok || sc.seen[dir] {
		return nil
	}
	return sc.compare(ctx, dir, entries, true)
}

// list returns a folder's entries by name, a file before a folder of the same name.
// A folder that cannot be read is reported, and is an error only if it is the top.
func (sc *scan) list(ctx context.Context, dir string) (entries []Entry, ok bool, err error) {
	sc.schedule.watch(dir)
	entries, err = sc.store.List(ctx, dir)
	if err != nil && dir == "." {
		return nil, false, err
	}
	if err != nil {
		sc.backlog.unreadable(dir, dir, err)
		return nil, false, ctx.Err()
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type))
	})
	return entries, true, nil
}

// compare goes through a folder's entries and its records.
func (sc *scan) compare(ctx context.Context, dir string, entries []Entry, deep bool) error {
	sc.seen[dir] = true
	records, err := sc.history.read(ctx, folderPrefix(dir), math.MaxInt)
	if err != nil {
		return err
	}
	absent := absentees{history: sc.history, dir: dir}
	for _, e := range sc.selected(dir, entries) {
		name, isFolder := path.Join(dir, e.Name), e.Type.IsDir()
		old, known := records[name]
		delete(records, name)
		if known && old.Folder != isFolder {
			if err := sc.forget(ctx, name, old); err != nil {
				return err
			}
			old, known = record{}, false
		}
		if !known && !isFolder {
			if old, err = absent.find(ctx, name); err != nil {
				return err
			}
		}
		switch {
		case !isFolder:
			err = sc.sender.file(ctx, name, e.Info, old)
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

// selected keeps the files to send and the folders to enter. It reports those that are
// wanted and cannot be sent, as the keys "a//b", or "a" beside "a/b", of an object store.
func (sc *scan) selected(dir string, entries []Entry) []Entry {
	kept := entries[:0]
	for _, e := range entries {
		name, plain := path.Join(dir, e.Name), isPlainElement(e.Name)
		if !plain {
			name = strings.TrimPrefix(dir+"/", "./") + e.Name
		}
		switch isFolder := e.Type.IsDir(); {
		case isFolder && !sc.selection.enters(name):
		case !isFolder && !sc.selection.takes(name):
			if e.Type.IsRegular() && !IsOwn(e.Name) {
				sc.tally.left++
			}
		case !isFolder && !e.Type.IsRegular():
			sc.notices.file(name, "skipped: not a regular file")
		case !plain:
			sc.backlog.refuse(cmp.Or(name, "/"), dir, "it is not sent, because its name is not a plain relative path; rename it")
		case len(kept) > 0 && kept[len(kept)-1].Name == e.Name:
			sc.backlog.refuse(name+"/", dir, "it is not sent, because a file has the same name as this folder; rename one of them")
		case isFolder:
			kept = append(kept, e)
		default:
			sc.tally.taken++
			kept = append(kept, e)
		}
	}
	return kept
}

// forget deals with the records of a name that has gone, and of all below it.
func (sc *scan) forget(ctx context.Context, name string, old record) error {
	if old.Folder {
		for _, prefix := range []string{folderPrefix(name), recordSpace + name + "/"} {
			if err := sc.history.each(ctx, prefix, sc.forgetOne); err != nil {
				return err
			}
		}
	}
	return sc.forgetOne(name, old)
}

// forgetOne keeps a file's record among the absent, unless xflow itself took the file away.
func (sc *scan) forgetOne(name string, r record) error {
	if r.partial() {
		return sc.packer.abort(name, r.ID)
	}
	valid, err := sc.history.isValid(r)
	if err != nil {
		return err
	}
	if valid && !r.Folder && (r.Digest != nil || sc.keepsFiles) {
		r.Absent = sc.history.clock.next()
		if err := sc.packer.set(absentKey(name), &r); err != nil {
			return err
		}
	}
	return sc.packer.note(name, nil)
}
