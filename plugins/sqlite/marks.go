package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ buffer.Marker = (*conn)(nil)

// The parts of a table's [buffer.Marks.Storage].
const (
	// columnsMark lists the columns' names in order, as JSON.
	columnsMark = "columns"
	// skippedMark is the place of a trigger that fires before xflow's, and can skip them.
	skippedMark = "skipped"
)

// Marks implements [buffer.Marker]. A table that was rebuilt shows in its triggers instead.
func (c *conn) Marks(ctx context.Context, w *buffer.Watch) (*buffer.Marks, error) {
	t, err := c.withOmitted(ctx, w.Table)
	if err != nil {
		return nil, err
	}
	definitions, err := c.definitions(ctx, t)
	if err != nil {
		return nil, err
	}
	m := &buffer.Marks{Storage: map[string]string{}, Columns: map[string]buffer.ColumnMarks{}}
	var names []string
	for i, definition := range definitions {
		names = append(names, t.Columns[i].Name)
		m.Columns[t.Columns[i].Name] = buffer.ColumnMarks{Definition: digest(definition)}
	}
	text, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	m.Storage[columnsMark] = string(text)
	if err := c.markIndexes(ctx, t, m); err != nil {
		return nil, err
	}
	neighbours, err := c.neighbours(ctx, w)
	for _, n := range neighbours {
		if n.ahead && n.skips() {
			m.Storage[skippedMark] = strconv.FormatInt(n.place, 10)
		}
	}
	return m, err
}

// identifier matches a token that is a name or a keyword.
var identifier = regexp.MustCompile("^[\"`[\\pL_]")

// digest stands for a column's definition. It leaves out what a rename rewrites: the column's
// name, the names in its expressions but for those of functions, and what it refers to.
func digest(definition string) string {
	var kept []string
	list, depth := words(definition), 0
	for i, word := range list {
		if strings.EqualFold(word, "REFERENCES") {
			break
		}
		called := i+1 < len(list) && list[i+1] == "("
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case i == 0, depth > 0 && !called && identifier.MatchString(word):
			word = ""
		}
		kept = append(kept, word)
	}
	return tables.ID(kept...)[:12]
}

// Explain implements [buffer.Marker].
func (c *conn) Explain(ctx context.Context, w *buffer.Watch, before, after *buffer.Marks) (buffer.Finding, error) {
	if after.Storage[skippedMark] != "" {
		return buffer.Finding{Effect: buffer.Gap, Cause: "it has a new trigger whose IGNORE or FAIL may have skipped xflow's"}, nil
	}
	if evicted, err := c.mayHaveEvicted(ctx, w, before, after); evicted || err != nil {
		return buffer.Finding{Effect: buffer.Gap, Cause: "it has a new unique index, through which REPLACE may have removed rows before xflow knew of it"}, err
	}
	var old, now []string
	if err := json.Unmarshal([]byte(before.Storage[columnsMark]), &old); err != nil {
		return buffer.Finding{}, fmt.Errorf("read the table's recorded columns: %w", err)
	}
	if err := json.Unmarshal([]byte(after.Storage[columnsMark]), &now); err != nil {
		return buffer.Finding{}, err
	}
	// A column is only ever added at the end, so a name that has moved may be another column's.
	for i, name := range old {
		if j := slices.Index(now, name); i >= len(now) || (j >= 0 && j != i) {
			return buffer.Finding{Effect: buffer.Stale, Cause: "its columns were dropped, or have taken each other's names"}, nil
		}
	}
	return buffer.Finding{}, nil
}
