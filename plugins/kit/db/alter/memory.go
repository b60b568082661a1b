package alter

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/sdk"
)

// memoryFile has the notes of a load, as a list.
const memoryFile = "followed-1.json"

// A note is what a load knows of one table of one origin. The zero note knows of no change.
type note struct {
	Origin  string          `json:"origin"`
	Table   string          `json:"table"`
	History lineage.History `json:"history,omitempty"`
	// Columns names those of the latest records that had a history or had to wait. Made names
	// those that a transform had set or renamed.
	Columns []string `json:"columns,omitempty"`
	Made    []string `json:"made,omitempty"`
	// Renamed is the revision up to which renames have been made here, and Applied that up to which all has.
	Renamed int64 `json:"renamed,omitempty"`
	Applied int64 `json:"applied,omitempty"`
	// Refused says why the last attempt to alter the table failed. It is stored because a load is opened afresh after a failure.
	Refused string `json:"refused,omitempty"`
}

// A memory has a note for each table that has changed at its source, or has had to wait.
type memory struct {
	dir string
	// notes are valid once loaded is set.
	notes  []*note
	loaded bool
}

func (m *memory) path() string { return filepath.Join(m.dir, memoryFile) }

func (m *memory) load() error {
	if m.loaded {
		return nil
	}
	var notes []*note
	err := disk.ReadJSON(m.path(), &notes)
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w; remove it, and run xflow verify", err)
	}
	m.notes = slices.DeleteFunc(notes, func(n *note) bool { return n == nil })
	m.loaded = err == nil
	return err
}

func (m *memory) store() error {
	if err := disk.ReplaceJSON(m.path(), m.notes); err != nil {
		return fmt.Errorf("note a change of schema: %w", err)
	}
	return nil
}

// find returns a table's note, or else a zero one that is not kept.
func (m *memory) find(origin, table string) *note {
	if i := slices.IndexFunc(m.notes, func(n *note) bool { return n.Origin == origin && n.Table == table }); i >= 0 {
		return m.notes[i]
	}
	return &note{Origin: origin, Table: table}
}

// keep is find for a note that will be changed.
func (m *memory) keep(origin, table string) *note {
	n := m.find(origin, table)
	if !slices.Contains(m.notes, n) {
		m.notes = append(m.notes, n)
	}
	return n
}

// noteRefusal stores why a table could not be altered, or with "" that it has been.
func (m *memory) noteRefusal(origin, table, reason string) error {
	if m.find(origin, table).Refused == reason {
		return nil
	}
	m.keep(origin, table).Refused = reason
	return m.store()
}

// learn stores the histories that a batch has, where they are later than those known.
func (m *memory) learn(b *sdk.Batch) error {
	if err := m.load(); err != nil {
		return err
	}
	// A table may take the name that another of the batch has left, so every note is moved before any is put back.
	var learnt, replaced []*note
	for _, run := range b.Rows {
		history, err := lineage.Of(run.Table)
		if err != nil {
			return err
		}
		own := m.find(b.Origin, run.Table.Name)
		if run.Retried || history.Revision() <= own.History.Revision() {
			continue
		}
		n := &note{Origin: b.Origin, Table: run.Table.Name, History: history, Columns: namesOf(run.Table), Made: lineage.Made(run.Table)}
		for _, name := range append(history.FormerNames(), n.Table) {
			if earlier := m.find(b.Origin, name); continues(history, earlier.History) {
				n.Renamed, n.Applied = earlier.Renamed, earlier.Applied
				replaced = append(replaced, earlier)
			}
		}
		learnt = append(slices.DeleteFunc(learnt, func(other *note) bool { return other.Table == n.Table }), n)
		replaced = append(replaced, own)
	}
	if learnt == nil {
		return nil
	}
	m.notes = append(slices.DeleteFunc(m.notes, func(n *note) bool { return slices.Contains(replaced, n) }), learnt...)
	return m.store()
}

// continues reports whether a history has the last step of another.
func continues(h, earlier lineage.History) bool {
	return slices.ContainsFunc(h, func(s lineage.Step) bool { return s.Revision == earlier.Revision() })
}

func namesOf(t sdk.Table) []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// steps returns those after one revision, up to another.
func (n *note) steps(after, upTo int64) lineage.History {
	h := n.History.After(after)
	return h[:len(h)-len(h.After(upTo))]
}
