package files

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
)

// A Source sends a store's new and changed files. It is an [sdk.Source], an
// [sdk.Waiter], an [sdk.Copier] and an [sdk.Finisher].
type Source struct {
	env      *sdk.Env
	settings SourceSettings
	store    Store

	selection selection
	history   *history
	schedule  *schedule
	backlog   *backlog
	notices   *notices
	// reader is what other extracts see of this one.
	reader *reader
	// buffer holds a batch's data, and is kept from one Read to the next.
	buffer []byte
}

// NewSource returns the source of a store, which it closes even if it fails.
func NewSource(env *sdk.Env, settings SourceSettings, store Store) (*Source, error) {
	if err := checkAfter(settings, store); err != nil {
		return nil, errors.Join(sdk.Invalid(err), closeStore(store))
	}
	history, err := openHistory(env)
	if err != nil {
		return nil, errors.Join(err, closeStore(store))
	}
	settings.Settle = max(settings.Settle, minSettle)
	s := &Source{env: env, settings: settings, store: store, history: history}
	s.selection = selection{store: store, pattern: settings.Pattern, file: settings.File, exclude: settings.Exclude, ready: settings.Ready}
	s.schedule = newSchedule(env, settings, store)
	s.backlog = newBacklog(env, settings.Settle, s.schedule)
	// The files that the pattern matched may all have been taken away.
	s.notices = &notices{log: env.Log, store: store, given: map[string]bool{}, patternChecked: history.removals.begun > 0}
	s.reader = &reader{store: store, selection: s.selection, history: history}
	return s, nil
}

func checkAfter(settings SourceSettings, store Store) error {
	_, removes := store.(Remover)
	_, archives := store.(Archiver)
	if (settings.removes() && !removes) || (settings.After == afterArchive && !archives) {
		return fmt.Errorf("after: this store cannot %s files", settings.After)
	}
	return nil
}

// Read scans what is due, and emits the files that differ from their records.
func (s *Source) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if checker, ok := s.store.(Checker); ok {
		if err := checker.Check(ctx); err != nil {
			return err
		}
	}
	// An instance that is only asked for its tables never reads, and is no reader.
	readers.Store(s.readerKey(), s.reader)
	s.reader.reading.Store(true)
	defer s.reader.reading.Store(false)

	p := s.newPacker(emit)
	sc := &scan{
		store: s.store, selection: s.selection, history: s.history, schedule: s.schedule, backlog: s.backlog, notices: s.notices,
		packer: p, keepsFiles: !s.settings.removes(), seen: map[string]bool{}, found: map[string]bool{},
	}
	sc.sender = &sender{
		store: s.store, settings: s.settings, selection: s.selection, history: s.history, backlog: s.backlog, notices: s.notices,
		packer: p, log: s.env.Log,
	}
	if s.env.Once {
		sc.sender.busy = map[string]record{}
	}
	err := sc.run(ctx)
	if err != nil {
		// The folders that were due may not all have been scanned.
		s.schedule.everything()
	}
	return err
}

// Wait returns when some folder is due for a scan.
func (s *Source) Wait(ctx context.Context) error { return s.schedule.wait(ctx) }

// Close closes the store.
func (s *Source) Close() error {
	readers.CompareAndDelete(s.readerKey(), s.reader)
	return closeStore(s.store)
}

func (s *Source) readerKey() readerKey {
	return readerKey{node: s.env.Node, task: s.env.Pipeline + "/" + s.env.Block}
}

func (s *Source) newPacker(emit func(*sdk.Batch, sdk.Checkpoint) error) *packer {
	return &packer{
		store: s.store, emit: emit, clock: &s.history.clock, finishes: s.settings.removes(),
		limit: s.env.Batch.Bytes, buffer: &s.buffer, state: map[string][]byte{},
	}
}
