package folder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

const (
	stillChanging = "it is not sent, because it never stays unchanged for settle (%s); lower settle, or have its writer start a new file now and then"
	stillOpen     = "it is not sent, because a program keeps it open for writing and after = %q would take it away; have the program close it"
)

// stands reports whether a record still shows that every recipient has been sent the file under its name.
func (s *source) stands(r record) (bool, error) {
	if r.ID == "" || s.missed.has(r) {
		return false, nil
	}
	became, err := s.removals.fateOf(r)
	return became != taken, err
}

// file sends name if it differs from its record and is ready.
func (sc *scan) file(ctx context.Context, name string, old record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := os.Lstat(sc.abs(name))
	if err != nil {
		sc.unreadable(name, path.Dir(name), err)
		return nil
	}
	st := stampOf(info)
	if sc.missed.has(old) {
		old = record{}
	}
	switch same := st.id(name) == old.ID; {
	case same && !old.partial() && old.Absent == 0:
		return sc.unchanged(ctx, name, st, old)
	case same && !old.partial():
		return sc.recognise(name, st, old)
	case !same && old.partial():
		if err := sc.packer.abort(name, old.ID); err != nil {
			return err
		}
		old = record{}
	}
	if sc.Ready != "" {
		if _, err := os.Lstat(sc.abs(name + sc.Ready)); err != nil {
			return nil //nolint:nilerr // No marker yet.
		}
	}
	if left := sc.settling(name, st); left > 0 {
		sc.later(ctx, name, st, old, left, fmt.Sprintf(stillChanging, sc.Settle))
		return nil
	}
	if sc.After != "keep" && beingWritten(sc.abs(name)) {
		sc.notice(name, "waiting: a program has the file open for writing")
		sc.later(ctx, name, st, old, max(sc.Settle, time.Second), fmt.Sprintf(stillOpen, sc.After))
		return nil
	}

	err = sc.send(ctx, name, st, old)
	if old.partial() {
		// A failure has withdrawn its parts.
		old = record{}
	}
	if unreadable, ok := errors.AsType[*readError](err); ok {
		sc.unreadable(name, path.Dir(name), unreadable.error)
		return nil
	}
	if errors.Is(err, errChanged) {
		sc.later(ctx, name, st, old, sc.Settle, fmt.Sprintf(stillChanging, sc.Settle))
		return nil
	}
	delete(sc.delays.byName, name)
	return err
}

// send sends a file that has settled, unless it has the bytes that were sent before.
func (sc *scan) send(ctx context.Context, name string, st stamp, old record) error {
	if old.partial() {
		return sc.packer.file(name, st, old, st.Size)
	}
	same, err := sc.wasSent(ctx, name, st, old)
	if err != nil {
		return err
	}
	if same {
		sc.env.Log.Debug("not sent again: its content has not changed", "file", sc.abs(name))
		return sc.recognise(name, st, old)
	}
	if old.Absent != 0 {
		if err := sc.packer.set(absentKey(name), nil); err != nil {
			return err
		}
	}
	return sc.packer.file(name, st, record{}, st.Size)
}

func (sc *scan) wasSent(ctx context.Context, name string, st stamp, old record) (bool, error) {
	if stands, err := sc.stands(old); !stands || err != nil {
		return false, err
	}
	return sc.sameContent(ctx, name, st, old)
}

// recognise records that version st of a file is what was sent as another, or before it was absent.
func (sc *scan) recognise(name string, st stamp, r record) error {
	if r.Absent != 0 {
		if err := sc.packer.set(absentKey(name), nil); err != nil {
			return err
		}
	}
	became, err := sc.removals.fateOf(r)
	if err != nil {
		return err
	}
	// Finish takes only the version that its token names, so another needs a token of its own.
	covered := r.ID == st.id(name) && became == awaited
	r.ID, r.Absent = st.id(name), 0
	if !covered {
		sc.packer.complete(name, st, &r)
	}
	return sc.packer.note(name, &r)
}

// unchanged deals with a file that is just as it was sent. Its removal may be due
// again, or its record may lack a digest.
func (sc *scan) unchanged(ctx context.Context, name string, st stamp, r record) error {
	became, err := sc.removals.fateOf(r)
	if err != nil {
		return err
	}
	if became == postponed && sc.full {
		return sc.recognise(name, st, r)
	}
	if r.Digest != nil || sc.After != "keep" {
		return nil
	}
	digest, err := sc.digestOf(ctx, name, st)
	if err != nil {
		// It has been sent, so nothing is amiss.
		return ctx.Err()
	}
	r.Digest, r.Size = digest, st.Size
	return sc.packer.note(name, &r)
}

// later looks at a file again after a while. If it is overdue by then, reason says why.
func (sc *scan) later(ctx context.Context, name string, st stamp, old record, after time.Duration, reason string) {
	if sc.env.Once {
		sc.busy[name] = old
	} else {
		sc.watcher.schedule(path.Dir(name), after)
	}
	d := sc.delays.note(name, path.Dir(name), sc.reads)
	if d.reason != "" || time.Since(d.since) < sc.Settle+sc.patience {
		return
	}
	// A file that is only touched again and again lacks nothing at the target.
	if same, _ := sc.wasSent(ctx, name, st, old); same {
		d.since = time.Now()
		delete(sc.busy, name)
		return
	}
	d.reason = reason
}

// awaitBusy lets a single run take the files that had not settled at its start,
// until all that are left are overdue.
func (sc *scan) awaitBusy(ctx context.Context) error {
	for {
		busy := sc.busy
		names := slices.Sorted(maps.Keys(busy))
		if !slices.ContainsFunc(names, func(name string) bool { return sc.delays.byName[name].reason == "" }) {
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
		sc.busy = map[string]record{}
		for _, name := range names {
			// Only a file that is met again stays on the list.
			sc.delays.byName[name].read = 0
			if err := sc.file(ctx, name, busy[name]); err != nil {
				return err
			}
		}
	}
}

// unreadable reports a file or a folder that cannot be read, and has dir scanned again.
func (sc *scan) unreadable(name, dir string, err error) {
	if gone(err) {
		return
	}
	sc.delays.note(name, dir, sc.reads).reason = fmt.Sprintf("it is not sent until it can be read: %v", err)
	sc.watcher.schedule(dir, rereadAfter)
}
