package folder

import (
	"context"
	"math"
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
	// A folder's absent files are read all at once if they are at most fewAbsent, or once
	// mostLookups names have been looked up singly.
	fewAbsent, mostLookups = 256, 16
)

// absentKey ends in NUL, so that as a prefix it finds one name alone.
func absentKey(name string) string { return absentPrefix(path.Dir(name)) + path.Base(name) + "\x00" }

func absentPrefix(dir string) string { return absentSpace + dir + "\x00" }

// absentees looks up the files that one folder used to have.
type absentees struct {
	dir     string
	lookups int
	all     map[string]record
}

// find returns the record that a name had when it went, or the zero record.
func (a *absentees) find(ctx context.Context, s *source, name string) (record, error) {
	var err error
	switch {
	case a.all != nil:
	case a.lookups == 0:
		a.all, err = s.readRecords(ctx, absentPrefix(a.dir), fewAbsent)
	case a.lookups == mostLookups:
		a.all, err = s.readRecords(ctx, absentPrefix(a.dir), math.MaxInt)
	}
	if a.all != nil || err != nil {
		return a.all[name], err
	}
	a.lookups++
	one, err := s.readRecords(ctx, absentKey(name), 1)
	return one[name], err
}

// markAbsent keeps the record of a file that has gone, unless xflow itself took it away.
func (sc *scan) markAbsent(name string, r record) error {
	stands, err := sc.stands(r)
	if err != nil {
		return err
	}
	if stands && !r.Folder && (r.Digest != nil || sc.After == "keep") {
		r.Absent = sc.clock.next()
		if err := sc.packer.set(absentKey(name), &r); err != nil {
			return err
		}
	}
	return sc.packer.note(name, nil)
}

// sweep forgets, once a day, the files that have been away for longer than absentFor.
func (sc *scan) sweep(ctx context.Context) error {
	now := time.Now()
	for entry, err := range sc.env.State(ctx, sweptKey) {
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
	err := sc.eachRecord(ctx, absentSpace, func(name string, r record) error {
		some = true
		if r.Absent >= oldest.UnixNano() {
			return nil
		}
		if err := sc.packer.set(absentKey(name), nil); err != nil {
			return err
		}
		return sc.packer.flushIfFull()
	})
	if err != nil {
		return err
	}
	if some {
		sc.packer.state[sweptKey] = strconv.AppendInt(nil, now.Unix(), 10)
	}
	return sc.removals.sweep(oldest)
}
