package files

import (
	"maps"
	"slices"
	"time"
)

const (
	// Looking one name up costs about as much as lookupCost entries of a listing.
	lookupCost = 16
	// A folder with fewer than largeFolder entries is always listed.
	largeFolder = 64
)

// A visit is what a scan is to look at in one folder.
type visit struct {
	dir string
	// names holds the entries to look up. If it is nil the folder is listed.
	names []string
}

// An agenda holds what is due in each folder, and when. It keeps the names of a folder
// apart for as long as looking them up is cheaper than listing it, which also bounds its memory.
type agenda struct {
	due map[string]*dueFolder
	// sizes holds how many entries each large folder had when it was last listed.
	sizes map[string]int
}

type dueFolder struct {
	// at is the earliest time at which something in it is due.
	at time.Time
	// names is nil if all of the folder is due.
	names map[string]time.Time
}

func newAgenda() agenda { return agenda{due: map[string]*dueFolder{}, sizes: map[string]int{}} }

func (a agenda) setSize(dir string, entries int) {
	if entries < largeFolder {
		delete(a.sizes, dir)
		return
	}
	a.sizes[dir] = entries
}

// add makes an entry of dir, or with "" all of dir, due at a time, unless it is due
// sooner. It reports whether the folder is now due sooner than it was.
func (a agenda) add(dir, name string, at time.Time) (sooner bool) {
	folder := a.due[dir]
	if folder == nil {
		folder = &dueFolder{names: map[string]time.Time{}}
		a.due[dir] = folder
	}
	if name == "" || len(folder.names) >= a.sizes[dir]/lookupCost {
		folder.names = nil
	}
	if before, ok := folder.names[name]; folder.names != nil && (!ok || at.Before(before)) {
		folder.names[name] = at
	}
	if !folder.at.IsZero() && !at.Before(folder.at) {
		return false
	}
	folder.at = at
	return true
}

// take removes what is due by now, and returns it with each folder before those below it.
func (a agenda) take(now time.Time) []visit {
	dirs := slices.Sorted(maps.Keys(a.due))
	if top := slices.Index(dirs, "."); top > 0 {
		dirs = slices.Concat([]string{"."}, dirs[:top], dirs[top+1:])
	}
	var visits []visit
	for _, dir := range dirs {
		folder := a.due[dir]
		if folder.at.After(now) {
			continue
		}
		visits = append(visits, visit{dir: dir, names: folder.takeNames(now)})
		if len(folder.names) == 0 {
			delete(a.due, dir)
		}
	}
	return visits
}

func (f *dueFolder) takeNames(now time.Time) (names []string) {
	f.at = time.Time{}
	for name, at := range f.names {
		switch {
		case !at.After(now):
			names = append(names, name)
			delete(f.names, name)
		case f.at.IsZero() || at.Before(f.at):
			f.at = at
		}
	}
	return names
}

// next returns when something is due, or latest if that is sooner.
func (a agenda) next(latest time.Time) time.Time {
	for _, folder := range a.due {
		if folder.at.Before(latest) {
			latest = folder.at
		}
	}
	return latest
}
