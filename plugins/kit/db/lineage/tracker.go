package lineage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// recordsFile has the records of the last look, as a list.
const recordsFile = "lineage-1.json"

// The pause between two samples of a table doubles from the first to the longest.
const firstPause, longestPause = 20 * time.Millisecond, 5 * time.Minute

// A Past is what is known of a table that a source reads.
type Past struct {
	History History
	// Recopy differs from what it was if the table needs a whole copy for a change of schema. It is 0 if it never has.
	Recopy int64
	// Advanced is set if its last step looks like a migration, and not like the return of a backup.
	Advanced bool
}

// A Tracker keeps the records of one extract block's tables. One goroutine at a time uses it.
type Tracker struct {
	// Witness, unless it is nil, is asked when a table has gone and another has come.
	Witness Witness

	env *sdk.Env
	// records are valid once loaded is set.
	records []*record
	loaded  bool
	// looks are those of the last update, and paces is by local name.
	looks []*look
	paces map[string]pace
}

// A pace says when a table is next sampled.
type pace struct {
	due   time.Time
	pause time.Duration
}

// NewTracker returns that of a block. It reads its file when it is first used.
func NewTracker(env *sdk.Env) *Tracker { return &Tracker{env: env, paces: map[string]pace{}} }

// Update looks at all of the block's tables, and returns the past of each. What it has
// found is durable before it returns, and so before any trigger is made again.
func (t *Tracker) Update(ctx context.Context, conn tables.Conn, list []Table) ([]Past, error) {
	if err := t.load(); err != nil {
		return nil, err
	}
	looks := make([]*look, len(list))
	for i, table := range list {
		var err error
		if looks[i], err = t.look(ctx, conn, table); err != nil {
			return nil, fmt.Errorf("look at table %q: %w", table.Local.Name, err)
		}
	}
	if err := pair(ctx, conn, buffer.TriggerPrefix(t.env), t.Witness, t.records, looks); err != nil {
		return nil, err
	}
	records, pasts := make([]*record, len(looks)), make([]Past, len(looks))
	for _, l := range looks {
		l.advance()
	}
	if len(t.records) > 0 {
		markNewcomers(looks)
	}
	for i, l := range looks {
		records[i], pasts[i] = l.record, Past{History: l.record.History, Recopy: l.record.Recopy, Advanced: l.record.Advanced}
	}
	if err := t.store(records); err != nil {
		return nil, err
	}
	t.looks = looks
	return pasts, nil
}

func (t *Tracker) look(ctx context.Context, conn tables.Conn, table Table) (_ *look, err error) {
	var identity Identity
	if identifier, ok := conn.(Identifier); ok {
		if identity, err = identifier.Identify(ctx, table.Local, buffer.TriggerPrefix(t.env)); err != nil {
			return nil, err
		}
	}
	l := newLook(table, identity)
	if !t.samples(l) {
		return l, nil
	}
	i := slices.IndexFunc(t.records, func(r *record) bool { return r.Local == l.record.Local })
	if i >= 0 && t.records[i].sameLayout(l.record) && !t.due(l) {
		l.record.Sample = t.records[i].Sample
		return l, nil
	}
	l.record.Sample, err = takeSample(ctx, conn, l.Local)
	return l, err
}

// samples reports whether a table's rows are worth a look: its catalogue shows too little, and some load can use a rename.
func (t *Tracker) samples(l *look) bool {
	return (t.env.Alters || t.env.Versioned) && l.identity.Table == "" && l.Local.Key() != nil
}

// due reports whether it is time for a table's next sample, and if so takes that as made.
func (t *Tracker) due(l *look) bool {
	p := t.paces[l.record.Local]
	if time.Now().Before(p.due) {
		return false
	}
	p.pause = min(max(2*p.pause, firstPause), longestPause)
	p.due = time.Now().Add(p.pause)
	t.paces[l.record.Local] = p
	return true
}

// Refresh takes new samples of the tables that have had changes, by the names that they travel under,
// where that is due. One that cannot be read may have just been altered, and keeps the sample that it has.
func (t *Tracker) Refresh(ctx context.Context, conn tables.Conn, changed map[string]bool) error {
	sampled := false
	for _, l := range t.looks {
		if !changed[l.Sent.Name] || !t.samples(l) {
			continue
		}
		// A sample of next to nothing can show nothing, so it does not wait its turn.
		if empty := l.record.Sample != nil && len(l.record.Sample.Rows) == 0; !empty && !t.due(l) {
			continue
		}
		if s, err := takeSample(ctx, conn, l.Local); err == nil {
			l.record.Sample, sampled = s, true
		}
	}
	if !sampled {
		return nil
	}
	return t.store(t.records)
}

// advance gives the table's new record its history.
func (l *look) advance() {
	if l.before == nil {
		return
	}
	r := l.record
	r.History, r.Recopy = l.before.History, l.before.Recopy
	r.Layouts, r.Advanced = l.before.Layouts, l.before.Advanced
	s, recopy := l.step()
	if s.empty() {
		return
	}
	r.Layouts = appendBounded(r.Layouts, l.before.layout())
	r.Advanced = s.Dropped == nil && !slices.Contains(r.Layouts, r.layout())
	s.Revision = max(time.Now().UnixMicro(), r.History.Revision()+1)
	r.History = appendBounded(r.History, s)
	if recopy {
		r.Recopy = s.Revision
	}
}

// appendBounded returns a new list, of at most the last maxSteps.
func appendBounded[T any](list []T, last T) []T {
	return append(slices.Clone(list[max(0, len(list)+1-maxSteps):]), last)
}

// markNewcomers gives each table that has appeared an empty step, later than any other. Its records
// are then not taken for earlier ones of a table that has left it the name.
func markNewcomers(looks []*look) {
	revision := time.Now().UnixMicro()
	for _, l := range looks {
		revision = max(revision, l.record.History.Revision()+1)
	}
	for _, l := range looks {
		if l.before == nil {
			l.record.History = History{{Revision: revision}}
		}
	}
}

func (t *Tracker) path() string { return filepath.Join(t.env.DataDir, recordsFile) }

func (t *Tracker) load() error {
	if t.loaded {
		return nil
	}
	var records []*record
	err := disk.ReadJSON(t.path(), &records)
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w; remove it, and make at the targets any rename that they have not had", err)
	}
	t.records = slices.DeleteFunc(records, func(r *record) bool { return r == nil })
	t.loaded = err == nil
	return err
}

func (t *Tracker) store(records []*record) error {
	if err := disk.ReplaceJSON(t.path(), records); err != nil {
		return fmt.Errorf("note the tables' columns: %w", err)
	}
	t.records = records
	return nil
}
