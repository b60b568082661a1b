package files

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// A Sink lands files in a store, each whole or not at all. It is an [sdk.Sink].
type Sink struct {
	env      *sdk.Env
	settings SinkSettings
	store    Store
	stager   Stager
	// spooled is set if the store is a [Putter], and files are staged in the data folder.
	spooled  bool
	refusals *refusals
	streams  map[string]*staging
}

// NewSink returns the sink of a store that is a [Stager] or a [Putter]. It closes
// the store even if it fails.
func NewSink(env *sdk.Env, settings SinkSettings, store Store) (*Sink, error) {
	s := &Sink{env: env, settings: settings, store: store, streams: map[string]*staging{}}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, closeStore(store))
	}
	return s, nil
}

func (s *Sink) open() (err error) {
	switch store := s.store.(type) {
	case Stager:
		s.stager = store
	case putStore:
		s.stager, s.spooled = spool{store: store, dir: filepath.Join(s.env.DataDir, "spool-1")}, true
	default:
		return sdk.Invalid(errors.New("this store cannot write files"))
	}
	if err := disk.MkdirAll(s.env.DataDir, 0o700); err != nil {
		return err
	}
	s.refusals, err = openRefusals(s.env.DataDir)
	return err
}

// Write stages and syncs the data, records in the journal which names it is
// about to take, and only then lands the files. A batch that comes again finds
// the journal, and lands just what is still staged.
func (s *Sink) Write(ctx context.Context, m sdk.Mark, b *sdk.Batch) error {
	if len(b.Rows) > 0 {
		return sdk.Invalid(errors.New(`it was sent records; add a block such as format "csv" {} to write them as files`))
	}
	if err := s.claimName(b); err != nil {
		return err
	}
	files, err := group(renamed(b.Parts, s.settings.Name), s.env.SetAside)
	if err != nil {
		return err
	}
	stage, err := s.stager.Stage(ctx)
	if err != nil {
		return err
	}
	defer stage.Close()
	lander := lander{stage: stage, target: s.store.Location("."), doubt: s.env.Doubt}
	st, err := s.stagingOf(ctx, lander, m)
	if err != nil {
		return err
	}
	defer st.tidy(stage.Root())

	if last := st.journal; last.Epoch == m.Epoch && last.Seq >= m.Seq {
		if last.Seq > m.Seq {
			return nil
		}
		if err := s.setAside(files, last.Refused); err != nil {
			return err
		}
		return lander.run(ctx, last, true)
	}
	accepted, refused, err := s.screen(stage, m, b.Origin, files)
	if err != nil {
		return err
	}
	if err := s.setAside(files, refused); err != nil {
		return err
	}
	if err := st.stage(stage.Root(), m, accepted); err != nil {
		return err
	}
	namer := namer{
		env: s.env, stage: stage, refusals: s.refusals, origin: b.Origin,
		replaces: s.settings.replaces(), byContent: s.spooled, taken: map[string]bool{},
	}
	steps, err := namer.plan(ctx, accepted)
	if err != nil || len(steps) == 0 {
		return err
	}
	j := journal{Version: journalVersion, Epoch: m.Epoch, Seq: m.Seq, Steps: steps, Refused: refused}
	if err := st.record(j); err != nil {
		return err
	}
	return lander.run(ctx, j, false)
}

// stagingOf returns a stream's staging. It first completes the last journal of an
// earlier epoch, and drops what else that epoch staged.
func (s *Sink) stagingOf(ctx context.Context, l lander, m sdk.Mark) (*staging, error) {
	if st := s.streams[m.Stream]; st != nil && st.epoch == m.Epoch {
		return st, nil
	}
	st, err := openStaging(s.env, m)
	if err != nil {
		return nil, err
	}
	if st.journal.Epoch != m.Epoch {
		if err := l.run(ctx, st.journal, true); err != nil {
			return nil, err
		}
	}
	if err := st.dropEarlierEpochs(l.stage.Root()); err != nil {
		return nil, err
	}
	s.streams[m.Stream] = st
	return st, nil
}

// Close closes the store.
func (s *Sink) Close() error { return closeStore(s.store) }
