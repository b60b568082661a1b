package files

import (
	"context"
	"iter"
	"path"
	"slices"
)

// names scans only some entries of dir, at a cost that does not depend on how many others
// it has. If the store cannot answer for one of them, it scans all of dir.
func (sc *scan) names(ctx context.Context, dir string, names []string) error {
	if sc.seen[dir] {
		return nil
	}
	names = sc.selection.withMarked(names)
	slices.Sort(names)
	names = slices.Compact(names)
	entries, ok := sc.find(ctx, dir, names)
	if !ok {
		return sc.folder(ctx, dir, false)
	}
	for _, name := range names {
		sc.found[path.Join(dir, name)] = true
	}
	return sc.compare(ctx, dir, entries, sc.recordsOf(ctx, dir, names), false)
}

// find returns the entries that a listing of dir would have under some names.
func (sc *scan) find(ctx context.Context, dir string, names []string) (entries []Entry, ok bool) {
	finder, ok := sc.store.(Finder)
	if !ok {
		return nil, false
	}
	for _, name := range names {
		e, err := finder.Find(ctx, dir, name)
		if gone(err) {
			continue
		}
		if err != nil {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, true
}

// recordsOf yields the records that dir has under some names.
func (sc *scan) recordsOf(ctx context.Context, dir string, names []string) iter.Seq2[namedRecord, error] {
	return func(yield func(namedRecord, error) bool) {
		for _, name := range names {
			r := namedRecord{name: path.Join(dir, name)}
			var known bool
			var err error
			r.record, known, err = sc.history.lookup(ctx, recordKey(r.name))
			if (known || err != nil) && !yield(r, err) {
				return
			}
		}
	}
}
