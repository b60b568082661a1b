package files

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"
)

const (
	stillChanging = "it is not sent, because it never stays unchanged for settle (%s); lower settle, or have its writer start a new file now and then"
	stillOpen     = "it is not sent, because a program keeps it open for writing and after = %q would take it away; have the program close it"
)

// A sender decides, for each file of one scan, whether to send it now, later or not at all.
type sender struct {
	store     Store
	settings  SourceSettings
	selection selection
	history   *history
	backlog   *backlog
	notices   *notices
	packer    *packer
	log       *slog.Logger
	// full is set if the scan visits every folder.
	full bool
	// busy holds the files that a single run is waiting for. It is nil in other runs.
	busy map[string]record
}

// file sends name if it differs from its record and is ready. listed may be nil.
func (s *sender) file(ctx context.Context, name string, listed *Info, old record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if listed == nil {
		info, err := s.store.Stat(ctx, name)
		if err != nil {
			s.backlog.unreadable(name, err)
			return ctx.Err()
		}
		listed = &info
	}
	st := stampOf(*listed)
	if s.history.missed.has(old) {
		old = record{}
	}
	same := st.id(name) == old.ID
	switch {
	case same && !old.partial() && old.Absent == 0:
		return s.unchanged(ctx, name, st, old)
	case same && !old.partial():
		return s.recognise(name, st, old)
	case !same && old.partial():
		if err := s.packer.abort(name, old.ID); err != nil {
			return err
		}
		old = record{}
	}
	return s.sendWhenReady(ctx, name, st, old)
}

// sendWhenReady sends a file if it has its marker, has settled and is not being written.
func (s *sender) sendWhenReady(ctx context.Context, name string, st stamp, old record) error {
	ready, err := s.selection.isReady(ctx, name)
	if err != nil {
		s.backlog.unreadable(name, err)
	}
	if !ready {
		return ctx.Err()
	}
	settle := s.backlog.settle
	if left := s.backlog.untilSettled(name, st); left > 0 {
		s.postpone(ctx, name, st, old, left, fmt.Sprintf(stillChanging, settle))
		return nil
	}
	if s.settings.removes() && beingWritten(s.store, name) {
		s.notices.file(name, "waiting: a program has the file open for writing")
		s.postpone(ctx, name, st, old, max(settle, time.Second), fmt.Sprintf(stillOpen, s.settings.After))
		return nil
	}

	err = s.send(ctx, name, st, old)
	if old.partial() {
		// A failure has withdrawn its parts.
		old = record{}
	}
	if unreadable, ok := errors.AsType[*readError](err); ok {
		s.backlog.unreadable(name, unreadable.error)
		return nil
	}
	if errors.Is(err, ErrChanged) {
		s.postpone(ctx, name, st, old, settle, fmt.Sprintf(stillChanging, settle))
		return nil
	}
	s.backlog.remove(name)
	return err
}

// send sends a file that has settled, unless it has the bytes that were sent before.
func (s *sender) send(ctx context.Context, name string, st stamp, old record) error {
	if old.partial() {
		return s.packer.file(ctx, name, st, old, st.Size)
	}
	same, err := s.wasSent(ctx, name, st, old)
	if err != nil {
		return err
	}
	if same {
		s.log.Debug("not sent again: its content has not changed", "file", s.store.Location(name))
		return s.recognise(name, st, old)
	}
	if old.Absent != 0 {
		s.packer.unset(absentKey(name))
	}
	return s.packer.file(ctx, name, st, record{}, st.Size)
}

func (s *sender) wasSent(ctx context.Context, name string, st stamp, old record) (bool, error) {
	if valid, err := s.history.isValid(old); !valid || err != nil {
		return false, err
	}
	return sameContent(ctx, s.store, name, st, old)
}

// recognise records that version st of a file is what was sent as another, or before it was absent.
func (s *sender) recognise(name string, st stamp, r record) error {
	if r.Absent != 0 {
		s.packer.unset(absentKey(name))
	}
	outcome, err := s.history.removals.outcomeOf(r)
	if err != nil {
		return err
	}
	// Finish takes only the version that its token names, so another needs a token of its own.
	covered := r.ID == st.id(name) && outcome == awaited
	r.ID, r.Absent = st.id(name), 0
	if !covered {
		s.packer.complete(name, st, &r)
	}
	return s.packer.note(name, &r)
}

// unchanged deals with a file that is just as it was sent. Its removal may be due
// again, or its record may lack a digest.
func (s *sender) unchanged(ctx context.Context, name string, st stamp, r record) error {
	outcome, err := s.history.removals.outcomeOf(r)
	if err != nil {
		return err
	}
	if outcome == postponed && s.full {
		return s.recognise(name, st, r)
	}
	if r.Digest != nil || s.settings.removes() {
		return nil
	}
	digest, err := digestOf(ctx, s.store, name, st)
	if err != nil {
		// It has been sent, so nothing is amiss.
		return ctx.Err()
	}
	r.Digest, r.Size = digest, st.Size
	return s.packer.note(name, &r)
}

// postpone looks at a file again after a while. If it is overdue, reason says why.
func (s *sender) postpone(ctx context.Context, name string, st stamp, old record, after time.Duration, reason string) {
	if s.busy != nil {
		s.busy[name] = old
	}
	if !s.backlog.postpone(name, after) {
		return
	}
	// A file that is only touched again and again lacks nothing at the target.
	if same, _ := s.wasSent(ctx, name, st, old); same {
		s.backlog.excuse(name)
		delete(s.busy, name)
		return
	}
	s.backlog.report(name, reason)
}

// awaitBusy lets a single run take the files that had not settled at its start,
// until all that are left are overdue.
func (s *sender) awaitBusy(ctx context.Context) error {
	for {
		busy := s.busy
		names := slices.Sorted(maps.Keys(busy))
		if !slices.ContainsFunc(names, func(name string) bool { return !s.backlog.isOverdue(name) }) {
			return nil
		}
		if err := s.packer.flush(); err != nil {
			return err
		}
		select {
		case <-time.After(max(s.backlog.settle/10, minSettle)):
		case <-ctx.Done():
			return ctx.Err()
		}
		s.busy = map[string]record{}
		for _, name := range names {
			s.backlog.expect(name)
			if err := s.file(ctx, name, nil, busy[name]); err != nil {
				return err
			}
		}
	}
}
