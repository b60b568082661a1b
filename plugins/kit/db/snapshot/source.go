// Package snapshot copies and scans tables, or the result of a query. It is the whole of
// an extract block that only copies, and makes the copies of one that captures changes.
//
// A table with a key is read in short steps, each of which starts after the last
// key sent. Anything else has no place to resume from, so it is read by one
// statement into a spool file, and sent from there.
package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/schedule"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Source is also an [sdk.Copier], an [sdk.Waiter], an [sdk.Acker] and an [sdk.Scanner].
type Source struct {
	settings Settings
	timing   schedule.Schedule
	env      *sdk.Env
	link     tables.Link
	// followed is set if changes follow the copies, so that none falls due by itself.
	followed bool
	// round is when the latest copy began.
	round time.Time
	// emitted has the progress of the present Read, with which the state may not have caught up.
	emitted map[string]progress
	// reported has the entries that matched nothing when the units were last planned.
	reported *plan
	// only, unless it is nil, names the tables that a fresh copy is kept to.
	only   []string
	herald *Herald
}

// New returns a source, which is connected only while it reads. The settings have passed [Settings.Check].
func New(env *sdk.Env, s Settings, d tables.Dialect) *Source {
	timing, _ := s.Timing()
	return &Source{settings: s, timing: timing, env: env, link: tables.Link{Dialect: d}, herald: newHerald(env)}
}

// NewFollowed returns a source for a block that captures changes, and tells it which units to copy.
func NewFollowed(env *sdk.Env, s Settings, d tables.Dialect) *Source {
	source := New(env, s, d)
	source.followed = true
	// A cursor finds for itself when a table needs a copy.
	source.herald.recopies = !s.Polled
	return source
}

// A progress says how much of a unit has been emitted.
type progress struct {
	// Round is when the copy of all the units began, in Unix nanoseconds.
	Round int64 `json:"round"`
	// Number counts the rows.
	Number int64 `json:"number,omitempty"`
	Done   bool  `json:"done,omitempty"`
	// Key and After are the columns and values of the last key, if it is read in steps.
	Key   []string `json:"key,omitempty"`
	After []cell   `json:"after,omitempty"`
	// Digest and Offset are its spool's, if it has one.
	Digest string `json:"digest,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Omitted names the columns that were excluded. Again counts the times that the round's copy began afresh for a change to them.
	Omitted []string `json:"omitted,omitempty"`
	Again   int      `json:"again,omitempty"`
}

// outdated reports whether a copy lacks a column that is no longer excluded, or is unfinished and has one that now is.
func (p progress) outdated(u *Unit) bool {
	if !p.Done {
		return !slices.Equal(p.Omitted, u.Local.Omitted)
	}
	return slices.ContainsFunc(p.Omitted, func(name string) bool { return u.Local.Column(name) != nil })
}

const statePrefix = "copy/"

// state returns each unit's progress, and the latest round.
func (s *Source) state(ctx context.Context) (state map[string]progress, round int64, err error) {
	state = map[string]progress{}
	for entry, err := range s.env.State(ctx, statePrefix) {
		var p progress
		if err == nil {
			err = json.Unmarshal(entry.Value, &p)
		}
		if err != nil {
			return nil, 0, err
		}
		state[strings.TrimPrefix(entry.Key, statePrefix)], round = p, max(round, p.Round)
	}
	for id, p := range s.emitted {
		state[id], round = p, max(round, p.Round)
	}
	return state, round, nil
}

// Read finishes the copy in progress, or starts one if it is due.
func (s *Source) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	s.Rewind()
	return s.resume(ctx, s.Plan, emit)
}

// Rewind goes back to the stored state, as each call from xflow must.
func (s *Source) Rewind() {
	s.emitted = map[string]progress{}
	s.herald.rewind()
}

// Herald returns what announces the changes of schema that its plans have found.
func (s *Source) Herald() *Herald { return s.herald }

// EndFreshCopies removes their spools, which a later one must not find once any change has been sent.
// [Source.Read] and [Source.Continue] do so themselves.
func (s *Source) EndFreshCopies() { spools{s.env.DataDir}.removeSpools(recopyPrefix) }

// Continue is Read for the given units. It may be used several times in one call from xflow, after [Source.Rewind].
func (s *Source) Continue(ctx context.Context, units []*Unit, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	return s.resume(ctx, given(units), emit)
}

// A planner returns the units to copy.
type planner func(context.Context, tables.Conn) ([]*Unit, error)

func given(units []*Unit) planner {
	return func(context.Context, tables.Conn) ([]*Unit, error) { return units, nil }
}

func (s *Source) resume(ctx context.Context, plan planner, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	state, round, err := s.state(ctx)
	if err != nil {
		return err
	}
	s.EndFreshCopies()
	return s.withUnits(ctx, plan, func(conn tables.Conn, units []*Unit) error {
		if round == 0 && s.settings.FirstCopy == compareFirst {
			return s.compareInstead(ctx, units, emit)
		}
		owed := func(u *Unit) bool { return state[u.ID].Round != round || !state[u.ID].Done || state[u.ID].outdated(u) }
		// A table that has just appeared puts off no copy of the others.
		behind := func(u *Unit) bool { return owed(u) && state[u.ID].Round != 0 }
		if round == 0 || (!slices.ContainsFunc(units, behind) && s.due(time.Unix(0, round))) {
			round = time.Now().UnixNano()
		}
		s.round = time.Unix(0, round)
		units = slices.DeleteFunc(slices.Clone(units), func(u *Unit) bool { return !owed(u) })
		if !s.followed {
			if err := s.herald.Announce(ctx, conn, units, emit); err != nil {
				return err
			}
		}
		ahead := newEstimates(ctx, conn, units)
		for _, u := range units {
			c := newCopying(s.env, s.link.Dialect, conn, u)
			c.shown = ahead.begin(u)
			c.at = state[u.ID]
			if c.at.Round != round {
				c.at = progress{Round: round, Omitted: u.Local.Omitted}
			}
			c.emit = func(b *sdk.Batch) error {
				value, err := json.Marshal(c.at)
				if err != nil {
					return err
				}
				s.emitted[u.ID] = c.at
				checkpoint := sdk.Checkpoint{State: map[string][]byte{statePrefix + u.ID: value}}
				if c.at.Done && c.at.Digest != "" {
					checkpoint.Ack = []byte(c.spoolName())
				}
				return emit(b, checkpoint)
			}
			if err := c.run(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// due reports whether it is time for another copy. A single run that copies nothing says why.
func (s *Source) due(last time.Time) bool {
	switch {
	case s.followed:
		return false
	case !s.env.Once:
		return s.timing.Due(last, time.Now())
	case s.timing.IsZero():
		s.env.Log.Info("no copy is due, since one was made already; set every to copy again, or run xflow resync", "last", last.Format(time.RFC3339))
		return false
	}
	due, next := s.timing.DueOnce(last, time.Now())
	if !due {
		s.env.Log.Info("no copy is due yet; xflow resync makes one now", "next", next.Format(time.RFC3339))
	}
	return due
}

// A cursor is a place in a fresh copy.
type cursor struct {
	Unit string   `json:"unit"`
	At   progress `json:"at"`
}

// Copy reads again all that Read has emitted, as it is now.
func (s *Source) Copy(ctx context.Context, from []byte, emit func(*sdk.Batch, []byte) error) error {
	return s.copyAgain(ctx, s.Plan, from, emit)
}

// CopyUnits is [Source.Copy] for the given units.
func (s *Source) CopyUnits(ctx context.Context, units []*Unit, from []byte, emit func(*sdk.Batch, []byte) error) error {
	return s.copyAgain(ctx, given(units), from, emit)
}

func (s *Source) copyAgain(ctx context.Context, plan planner, from []byte, emit func(*sdk.Batch, []byte) error) error {
	s.Rewind()
	state, _, err := s.state(ctx)
	if err != nil {
		return err
	}
	var start cursor
	if len(from) > 0 {
		if err := json.Unmarshal(from, &start); err != nil {
			return fmt.Errorf("read the cursor: %w", err)
		}
	}
	return s.withUnits(ctx, plan, func(conn tables.Conn, units []*Unit) error {
		units = s.wanted(units[max(0, slices.IndexFunc(units, func(u *Unit) bool { return u.ID == start.Unit })):])
		ahead := newEstimates(ctx, conn, units)
		for _, u := range units {
			read := state[u.ID]
			c := newCopying(s.env, s.link.Dialect, conn, u)
			c.shown = ahead.begin(u)
			c.at = progress{Round: read.Round, Key: read.Key, Digest: read.Digest, Omitted: u.Local.Omitted, Again: read.Again}
			if u.ID == start.Unit {
				c.at = start.At
			} else if !slices.Equal(read.Omitted, u.Local.Omitted) {
				// An earlier fresh copy's spool may have a column that is now excluded.
				c.removeSpools(recopyPrefix + u.ID)
			}
			if c.at.Done || (!read.Done && (read.Number == 0 || read.outdated(u))) {
				continue
			}
			if read.Done {
				c.prefix = recopyPrefix
			} else {
				c.until = &read
			}
			c.emit = func(b *sdk.Batch) error {
				next, err := json.Marshal(cursor{u.ID, c.at})
				if err != nil {
					return err
				}
				return emit(b, next)
			}
			if err := c.run(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Wait returns when the next copy is due.
func (s *Source) Wait(ctx context.Context) error {
	s.timing.Wait(ctx, s.round)
	return nil
}

func (s *Source) withUnits(ctx context.Context, plan planner, f func(tables.Conn, []*Unit) error) error {
	defer s.link.Close()
	return s.link.Use(ctx, func(conn tables.Conn) error {
		units, err := plan(ctx, conn)
		if err != nil {
			return err
		}
		return f(conn, units)
	})
}
