package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// announcedPrefix is followed, in the state, by the ID of a table's name. The value is the revision that was last announced.
const announcedPrefix = "announced-1/"

// A Herald tells the targets of a source's changes of schema.
type Herald struct {
	env     *sdk.Env
	tracker *lineage.Tracker
	// recopies is set if the units' IDs ask for the copies that changes of schema need.
	recopies bool
	// stored has the revisions that the state is known to have, and emitted those of the present call from xflow. Both are by key.
	stored, emitted map[string]string
	// untold has the histories that no run has carried since the last plan, and changed the tables that have had
	// changes since the last refresh. Both are by the names that travel.
	untold  map[string]lineage.History
	changed map[string]bool
}

func newHerald(env *sdk.Env) *Herald {
	return &Herald{
		env: env, tracker: lineage.NewTracker(env), stored: map[string]string{}, emitted: map[string]string{},
		untold: map[string]lineage.History{}, changed: map[string]bool{},
	}
}

// announces reports whether a load must hear of a change even if no row follows. Any other
// recipient gets no empty run, of which an earlier release may make a file.
func (h *Herald) announces() bool { return h.env.Alters || h.env.Versioned }

// trace gives each planned unit its history.
func (h *Herald) trace(ctx context.Context, conn tables.Conn, units []*Unit) error {
	var list []lineage.Table
	for _, u := range units {
		if u.query {
			return nil
		}
		list = append(list, lineage.Table{Local: u.Local, Sent: u.Sent})
	}
	pasts, err := h.tracker.Update(ctx, conn, list)
	if err != nil {
		return err
	}
	clear(h.untold)
	for i, u := range units {
		u.history = pasts[i].History
		if len(u.history) > 0 {
			lineage.SetRevision(&u.Sent, u.history.Revision())
			h.untold[u.Sent.Name] = u.history
		}
		if h.env.Alters && pasts[i].Advanced {
			key, revision := announcement(u)
			if u.Migrated, err = h.owes(ctx, key, revision); err != nil {
				return err
			}
		}
		if h.recopies && pasts[i].Recopy != 0 {
			u.ID = tables.ID(u.ID, strconv.FormatInt(pasts[i].Recopy, 10))
		}
	}
	return nil
}

func (h *Herald) rewind() { clear(h.emitted) }

// Announce emits an empty run for each unit that has changed since it was last announced. It
// must come before any of their rows, and is called outside a transaction.
func (h *Herald) Announce(ctx context.Context, conn tables.Conn, units []*Unit, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if !h.announces() {
		return nil
	}
	b, state := new(sdk.Batch), map[string][]byte{}
	for _, u := range units {
		if len(u.history) == 0 {
			continue
		}
		key, revision := announcement(u)
		owed, err := h.owes(ctx, key, revision)
		if err != nil {
			return err
		}
		if !owed {
			continue
		}
		t, err := u.Described(ctx, conn)
		if err != nil {
			return fmt.Errorf("describe table %q: %w", u.Local.Name, err)
		}
		lineage.Attach(&t, u.history)
		b.Rows = append(b.Rows, &sdk.Rows{Table: t})
		state[key] = []byte(revision)
	}
	if b.Empty() {
		return nil
	}
	for key, revision := range state {
		h.emitted[key] = string(revision)
	}
	return emit(b, sdk.Checkpoint{State: state})
}

// announcement returns the entry that the state has once a unit's last change has been announced.
func announcement(u *Unit) (key, revision string) {
	return announcedPrefix + tables.ID(u.Sent.Name), strconv.FormatInt(u.history.Revision(), 10)
}

func (h *Herald) owes(ctx context.Context, key, revision string) (bool, error) {
	if h.stored[key] == revision || h.emitted[key] == revision {
		return false, nil
	}
	for entry, err := range h.env.State(ctx, key) {
		if err != nil {
			return false, err
		}
		h.stored[key] = string(entry.Value)
	}
	return h.stored[key] != revision, nil
}

// Watching returns an emit for a feed's changes. Where nothing is announced, it gives a table's history to its next run.
func (h *Herald) Watching(emit func(*sdk.Batch, sdk.Checkpoint) error) func(*sdk.Batch, sdk.Checkpoint) error {
	return func(b *sdk.Batch, c sdk.Checkpoint) error {
		for i, run := range b.Rows {
			name := run.Table.Name
			h.changed[name] = true
			history := h.untold[name]
			if history == nil || h.announces() {
				continue
			}
			// A feed may use its batch again.
			told := *run
			lineage.Attach(&told.Table, history)
			b = &sdk.Batch{Rows: slices.Clone(b.Rows)}
			b.Rows[i] = &told
			delete(h.untold, name)
		}
		return emit(b, c)
	}
}

// Refresh is [lineage.Tracker.Refresh] for the tables that [Herald.Watching] has seen changes of.
func (h *Herald) Refresh(ctx context.Context, conn tables.Conn) error {
	defer clear(h.changed)
	return h.tracker.Refresh(ctx, conn, h.changed)
}
