// Package lineage follows a source's tables and columns through changes of schema, and tells
// the targets what has become of each.
//
// A [Tracker] compares the catalogue with what it last saw, and adds a [Step] to the [History] of
// each table that differs. Every later run of that table has its revision. The history itself travels
// only with the first run of a copy, and with the first run after a change, which may be empty. A table that is as
// it was at the first look carries nothing.
package lineage

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// The attributes of a table, and that of a column.
const (
	hintRevision = "hint.revision"
	hintHistory  = wire.HintHistory
	hintSentAs   = "hint.sent_as"
)

// maxSteps is how many of a table's latest steps are kept.
const maxSteps = 200

// A Step is what was found changed at one look. It uses the names that travel. Dropped, the
// keys of Renamed and the values of Suspects are names from before it, and the others from after.
type Step struct {
	// Revision is about when it was found, in Unix microseconds. It rises from step to step.
	Revision int64 `json:"revision"`
	// From is the table's former name, if it has been renamed.
	From string `json:"from,omitempty"`
	// Renamed has only the renames that the source could show. Any other is a drop and an addition.
	Renamed map[string]string `json:"renamed,omitempty"`
	Dropped []string          `json:"dropped,omitempty"`
	Added   []string          `json:"added,omitempty"`
	// Suspects has, for some of Added, the columns that it may be under a new name. The table is then copied again.
	Suspects map[string][]string `json:"suspects,omitempty"`
	// Filled names those of Added that may have had values from the start. The table is then copied again.
	Filled []string `json:"filled,omitempty"`
	// Retyped columns have another type, and Relaxed ones are no longer NOT NULL.
	Retyped []string `json:"retyped,omitempty"`
	Relaxed []string `json:"relaxed,omitempty"`
}

func (s Step) empty() bool {
	return s.From == "" && len(s.Renamed)+len(s.Dropped)+len(s.Added)+len(s.Retyped)+len(s.Relaxed) == 0
}

// Next returns the name that a column has after the step, or "" if it was dropped.
func (s Step) Next(name string) string {
	if to, renamed := s.Renamed[name]; renamed {
		return to
	}
	if slices.Contains(s.Dropped, name) {
		return ""
	}
	return name
}

// previous returns the names that a column may have had before the step, and whether the step added or renamed it.
func (s Step) previous(name string) (names []string, changed bool) {
	if slices.Contains(s.Added, name) {
		return s.Suspects[name], true
	}
	for from, to := range s.Renamed {
		if to == name {
			return []string{from}, true
		}
	}
	return []string{name}, false
}

// A History is a table's steps, oldest first.
type History []Step

// Revision returns that of the last step, or 0.
func (h History) Revision() int64 {
	if len(h) == 0 {
		return 0
	}
	return h[len(h)-1].Revision
}

// After returns the steps that are later than a revision.
func (h History) After(revision int64) History {
	if i := slices.IndexFunc(h, func(s Step) bool { return s.Revision > revision }); i >= 0 {
		return h[i:]
	}
	return nil
}

// Follow returns the name that a column has after all the steps, or "" if one of them dropped it.
func (h History) Follow(name string) string {
	for _, s := range h {
		if name = s.Next(name); name == "" {
			break
		}
	}
	return name
}

// Collect returns the last names of the columns that pick gives for any step, unless they were dropped later.
func (h History) Collect(pick func(Step) []string) (names []string) {
	for i, s := range h {
		for _, name := range pick(s) {
			if last := h[i+1:].Follow(name); last != "" && !slices.Contains(names, last) {
				names = append(names, last)
			}
		}
	}
	return names
}

// Vacated reports whether a column has left a name, by a rename or a drop.
func (h History) Vacated(name string) bool {
	return slices.ContainsFunc(h, func(s Step) bool { return s.Next(name) != name })
}

// Dropped reports whether the last column to leave a name was dropped, and no other has had it since, but by the last step.
func (h History) Dropped(name string) bool {
	for i, s := range slices.Backward(h) {
		taken := slices.Contains(s.Added, name) || slices.Contains(slices.Collect(maps.Values(s.Renamed)), name)
		if taken && i < len(h)-1 {
			return false
		}
		if s.Next(name) != name {
			return s.Next(name) == ""
		}
	}
	return false
}

// MayHaveBeen returns the names that a column has had, and those of any that it may have been when it came, however far back.
func (h History) MayHaveBeen(name string) (names []string) {
	// candidates are the columns that it may be, by their names after the step in hand.
	candidates := []string{name}
	for _, s := range slices.Backward(h) {
		var earlier []string
		for _, candidate := range candidates {
			former, changed := s.previous(candidate)
			earlier = append(earlier, former...)
			if changed {
				names = append(names, former...)
			}
		}
		slices.Sort(earlier)
		candidates = slices.Compact(earlier)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FormerNames returns the table's own, oldest first.
func (h History) FormerNames() (names []string) {
	for _, s := range h {
		if s.From != "" {
			names = append(names, s.From)
		}
	}
	return names
}

// Revision returns that of the layout which records have. It is 0 if their table has never changed.
func Revision(t sdk.Table) int64 {
	n, _ := strconv.ParseInt(t.Attributes.Get(hintRevision), 10, 64)
	return n
}

// SetRevision sets what [Revision] returns.
func SetRevision(t *sdk.Table, revision int64) {
	t.Attributes = t.Attributes.With(hintRevision, strconv.FormatInt(revision, 10))
}

// Attach has a run's table carry a history, unless that is empty. It gives the table columns of its own.
func Attach(t *sdk.Table, h History) {
	if len(h) == 0 {
		return
	}
	text, _ := json.Marshal(h) // It has only numbers and names.
	t.Attributes = t.Attributes.With(hintHistory, string(text))
	t.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		t.Columns[i].Attributes = c.Attributes.With(hintSentAs, c.Name)
	}
}

// Detach takes any history and revision from t, for a transform whose columns they do not describe.
func Detach(t *sdk.Table) {
	t.Attributes = t.Attributes.With(hintHistory, "").With(hintRevision, "")
}

// Announces reports whether a run has no records, and only tells of a change of schema.
func Announces(run *sdk.Rows) bool {
	return run.File == nil && run.Len() == 0 && run.Table.Attributes.Get(hintHistory) != ""
}

// Of returns the history that a run's table carries, or nil.
func Of(t sdk.Table) (History, error) {
	text := t.Attributes.Get(hintHistory)
	if text == "" {
		return nil, nil
	}
	var h History
	if err := json.Unmarshal([]byte(text), &h); err != nil {
		return nil, fmt.Errorf("the history of table %q is damaged: %w", t.Name, err)
	}
	return h[max(0, len(h)-maxSteps):], nil
}

// Made names the columns that a transform has set or renamed, in a table that carries a history.
func Made(t sdk.Table) (names []string) {
	for _, c := range t.Columns {
		if c.Attributes.Get(hintSentAs) != c.Name {
			names = append(names, c.Name)
		}
	}
	return names
}
