package files

import (
	"context"
	"path"
	"strconv"
	"time"
)

const (
	// absentSpace starts the keys of the records of files that have gone. They are apart
	// from the others so that a scan that finds no new name does not read them.
	absentSpace = "absent-1:"
	// sweptKey holds when the records of absent files were last swept, in Unix seconds.
	sweptKey = "swept-1"

	// absentFor is how long a file may be away and yet be known when it comes back.
	absentFor  = 30 * 24 * time.Hour
	sweepEvery = 24 * time.Hour
	// A folder's absent files are read all at once if they are at most fewAbsent, or if
	// that costs about as much as the names that have been looked up singly.
	fewAbsent = 256
)

// absentKey ends in NUL, so that as a prefix it finds one name alone.
func absentKey(name string) string { return absentPrefix(path.Dir(name)) + path.Base(name) + "\x00" }

func absentPrefix(dir string) string { return absentSpace + dir + "\x00" }

// absentees looks up the files that one folder used to have.
type absentees struct {
	history *history
	dir     string
	lookups int
	// tried is the most records that an attempt at all of them has read.
	tried int
	all   map[string]record
}

// find returns the record that a name had when it went, or the zero record.
func (a *absentees) find(ctx context.Context, name string) (record, error) {
	if affordable := max(fewAbsent, a.lookups*lookupCost); a.all == nil && affordable >= 2*a.tried {
		all, err := a.history.read(ctx, absentPrefix(a.dir), affordable)
		if err != nil {
			return record{}, err
		}
		a.all = all
		a.tried = affordable
	}
	if a.all != nil {
		return a.all[name], nil
	}
	a.lookups++
	r, _, err := a.history.lookup(ctx, absentKey(name))
	return r, err
}

// sweep forgets, once a day, the files that have been away for longer than absentFor.
func (h *history) sweep(ctx context.Context, p *packer) error {
	now := time.Now()
	for entry, err := range h.state(ctx, sweptKey) {
		if err != nil {
			return err
		}
		last, _ := strconv.ParseInt(string(entry.Value), 10, 64)
		if now.Sub(time.Unix(last, 0)).Abs() < sweepEvery {
			return nil
		}
	}
	oldest := now.Add(-absentFor)
	some := false
	err := h.each(ctx, absentSpace, func(name string, r record) error {
		some = true
		if r.Absent >= oldest.UnixNano() {
			return nil
		}
		p.unset(absentKey(name))
		return p.flushIfFull()
	})
	if err != nil {
		return err
	}
	if some {
		p.state[sweptKey] = strconv.AppendInt(nil, now.Unix(), 10)
	}
	return h.removals.sweep(oldest)
}
