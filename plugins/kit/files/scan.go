package files

import (
	"cmp"
	"context"
	"iter"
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

	// seen holds the folders that have been listed or forgotten. Records lag within a
	// Read, so a second visit would send their files twice.
	seen map[string]bool
	// found holds the names that have been looked up singly. No listing of their folder
	// follows, since folders are visited from the top down.
	found map[string]bool
	// noRecords and noAbsent are set if a full scan began with none of those, which
	// saves asking for them in each folder.
	noRecords, noAbsent bool
	tally               tally
}

func (sc *scan) run(ctx context.Context) error {
	sc.backlog.begin()
	if err := sc.history.dropMissed(ctx, sc.packer, sc.schedule); err != nil {
		return err
	}
	visits, full := sc.schedule.take()
	sc.sender.full = full
	if full {
		if err := sc.beginFull(ctx); err != nil {
			return err
		}
	}
	for _, v := range visits {
		if err := sc.visit(ctx, v, full); err != nil {
			return err
		}
	}
	if err := sc.sender.awaitBusy(ctx); err != nil {
		return err
	}
	if err := sc.packer.flush(); err != nil {
		return err
	}
	sc.notices.pattern(cmp.Or(sc.selection.pattern, sc.selection.file), sc.tally, full)
	return sc.backlog.end(ctx, func(name, dir string) bool {
		return full || sc.seen[dir] || (sc.found[name] && dir == path.Dir(name))
	})
}

func (sc *scan) beginFull(ctx context.Context) (err error) {
	if sc.noRecords, err = sc.history.isEmpty(ctx, recordSpace); err != nil {
		return err
	}
	if sc.noAbsent, err = sc.history.isEmpty(ctx, absentSpace); err != nil {
		return err
	}
	return sc.history.sweep(ctx, sc.packer)
}

func (sc *scan) visit(ctx context.Context, v visit, deep bool) error {
	switch {
	case !sc.selection.reaches(ctx, v.dir):
		return nil
	case v.names != nil:
		return sc.names(ctx, v.dir, v.names)
	}
	return sc.folder(ctx, v.dir, deep)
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
	return sc.compareAll(ctx, dir, entries, deep)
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
	return sc.compareAll(ctx, dir, entries, true)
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
		sc.backlog.unlistable(dir, err)
		return nil, false, ctx.Err()
	}
	sc.schedule.setSize(dir, len(entries))
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type))
	})
	return entries, true, nil
}

// compareAll goes through a folder's listing and all its records.
func (sc *scan) compareAll(ctx context.Context, dir string, entries []Entry, deep bool) error {
	sc.seen[dir] = true
	records := sc.history.records(ctx, folderPrefix(dir))
	if sc.noRecords {
		records = func(func(namedRecord, error) bool) {}
	}
	return sc.compare(ctx, dir, entries, records, deep)
}

// compare goes through entries of a folder and its records side by side. Both are in
// the order of their names, so the records need not fit in memory.
func (sc *scan) compare(ctx context.Context, dir string, entries []Entry, records iter.Seq2[namedRecord, error], deep bool) error {
	entries = sc.selected(dir, entries)
	absent := &absentees{history: sc.history, dir: dir}
	if sc.noAbsent {
		absent.all = map[string]record{}
	}
	for r, err := range records {
		if err != nil {
			return err
		}
		base := path.Base(r.name)
		before := 0
		for before < len(entries) && entries[before].Name < base {
			before++
		}
		if err := sc.newEntries(ctx, dir, entries[:before], absent); err != nil {
			return err
		}
		entries = entries[before:]
		if len(entries) > 0 && entries[0].Name == base && entries[0].Type.IsDir() == r.Folder {
			err = sc.knownEntry(ctx, entries[0], r, deep)
			entries = entries[1:]
		} else {
			err = sc.forget(ctx, r.name, r.record)
		}
		if err != nil {
			return err
		}
	}
	return sc.newEntries(ctx, dir, entries, absent)
}

func (sc *scan) knownEntry(ctx context.Context, e Entry, r namedRecord, deep bool) error {
	switch {
	case !r.Folder:
		return sc.sender.file(ctx, r.name, e.Info, r.record)
	case deep:
		return sc.folder(ctx, r.name, true)
	}
	return nil
}

func (sc *scan) newEntries(ctx context.Context, dir string, entries []Entry, absent *absentees) error {
	for chunk := range slices.Chunk(entries, prefetchFiles) {
		sc.prefetch(ctx, dir, chunk)
		for _, e := range chunk {
			if err := sc.newEntry(ctx, dir, e, absent); err != nil {
				return err
			}
		}
		// The listing must not come to hold a description of every file.
		clear(chunk)
	}
	return nil
}

func (sc *scan) newEntry(ctx context.Context, dir string, e Entry, absent *absentees) error {
	name := path.Join(dir, e.Name)
	if e.Type.IsDir() {
		return sc.newFolder(ctx, name)
	}
	old, err := absent.find(ctx, name)
	if err != nil {
		return err
	}
	return sc.sender.file(ctx, name, e.Info, old)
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
				sc.notices.nearMiss(name, sc.selection.nearMiss(name))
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
	if r.Folder {
		sc.seen[name] = true
		sc.schedule.setSize(name, 0)
	}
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
