package cursor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A table is a table, a view or a query that can be polled.
type table struct {
	// Unit is as it was planned, so its ID is the same for each copy.
	*snapshot.Unit
	cursor column
	// definition is [Conn.ViewDefinition].
	definition string
}

// inspect returns the definitions of a plan's views, and has the plan doubt the units that cannot be read whole.
func inspect(ctx context.Context, conn Conn, p *capture.Plan) (map[*snapshot.Unit]string, error) {
	definitions := map[*snapshot.Unit]string{}
	for _, u := range p.Units {
		if err := p.DoubtWithheldColumns(ctx, conn, u); err != nil {
			return nil, err
		}
		if !u.Local.Derived {
			continue
		}
		definition, err := conn.ViewDefinition(ctx, u.Local)
		if err != nil {
			return nil, fmt.Errorf("describe view %q: %w", u.Local.Name, err)
		}
		definitions[u] = definition
	}
	return definitions, nil
}

// pollable returns those of a plan's units that have a key and a cursor, and has the plan refuse the others.
func (s Settings) pollable(p *capture.Plan) (list []table, err error) {
	zone, err := s.zone()
	if err != nil {
		return nil, err
	}
	own, err := s.ownCursors(p)
	if err != nil {
		return nil, err
	}
	for _, u := range p.Units {
		name, given := own[u]
		if !given {
			name = s.Cursor
		}
		t, err := newTable(u, name, given, zone)
		if err != nil {
			p.Refuse(u, "it "+err.Error())
			continue
		}
		list = append(list, t)
	}
	if list == nil {
		return nil, p.Refusal
	}
	return list, nil
}

// ownCursors reads the setting cursors, in which a name wins over a pattern.
func (s Settings) ownCursors(p *capture.Plan) (map[*snapshot.Unit]string, error) {
	named, matched := map[*snapshot.Unit]string{}, map[*snapshot.Unit]string{}
	for _, entry := range slices.Sorted(maps.Keys(s.Cursors)) {
		units := snapshot.Among(entry, p.Units)
		if units == nil {
			p.Doubts = append(p.Doubts, sdk.Doubt{Table: entry, Reason: "this entry of cursors matches no table that is read; mend or remove it"})
		}
		for _, u := range units {
			if names.IsPattern(entry) && entry != u.Sent.Name && entry != u.Local.Name {
				if other, taken := matched[u]; taken && other != s.Cursors[entry] {
					matched[u] = ambiguous
					continue
				}
				matched[u] = s.Cursors[entry]
			} else {
				named[u] = s.Cursors[entry]
			}
		}
	}
	maps.Copy(matched, named)
	for _, u := range p.Units {
		if matched[u] == ambiguous {
			return nil, fmt.Errorf("cursors: two patterns give table %q different columns; add an entry with its name", u.Sent.Name)
		}
	}
	return matched, nil
}

// ambiguous is the name of no column.
const ambiguous = "\x00"

// newTable's error continues a sentence about the table. With no name, it has no cursor if that was given on purpose.
func newTable(u *snapshot.Unit, name string, given bool, zone *time.Location) (table, error) {
	if len(u.Sent.Key) == 0 {
		return table{}, errors.New("has no key of its own; set key to those of its columns that identify a row")
	}
	if name == "" && !given {
		return table{}, errors.New("has no cursor; set cursor, give it one in cursors, or name it in exclude")
	}
	var c *tables.Column
	if name != "" {
		var err error
		c, err = u.Column(name)
		switch {
		case err != nil:
			return table{}, fmt.Errorf("has several columns that may be the cursor: %w", err)
		case c == nil && slices.ContainsFunc(u.Local.Omitted, func(omitted string) bool { return names.Alike(name, omitted) }):
			return table{}, fmt.Errorf("has its cursor %q in exclude_columns; take it out, and drop it with a map", name)
		case c == nil:
			return table{}, fmt.Errorf(`has no column %q for a cursor; give it another in cursors, or "" there to read it whole, or name it in exclude`, name)
		}
	}
	cursor, err := newColumn(u.Local, c, zone)
	return table{Unit: u, cursor: cursor}, err
}

// sentCursor returns the name that the cursor travels under, or "".
func (t table) sentCursor() string {
	if i := slices.Index(t.Local.Columns, t.cursor.Column); i >= 0 {
		return t.Sent.Columns[i].Name
	}
	return ""
}

// digester returns the one for runs that a layout describes. ok is false if they lack the key.
func (t table) digester(layout sdk.Table) (g digester, ok bool) {
	g = digester{scale: t.cursor.scale, cursor: -1}
	if t.cursor.Column != nil {
		g.cursor = layout.Index(t.sentCursor())
	}
	for _, name := range t.Sent.Key {
		g.key = append(g.key, layout.Index(name))
	}
	return g, !slices.Contains(g.key, -1)
}

func (t table) shape() shape {
	const length = 12
	zone := ""
	if t.cursor.kind == readings && t.cursor.zone != nil {
		zone = t.cursor.zone.String()
	}
	s := shape{
		Cursor: tables.ID(t.sentCursor(), strconv.Itoa(int(t.cursor.kind)), zone)[:length],
		Key:    tables.ID(t.Sent.Key...)[:length],
	}
	if t.definition != "" {
		s.View = tables.ID(t.definition)[:length]
	}
	for _, c := range t.Sent.Columns {
		s.Columns = append(s.Columns, tables.ID(c.Name, c.Type.String(), strconv.Itoa(c.Scale))[:length])
	}
	return s
}

// copyUnit returns the unit of the copy that a position names.
func (t table) copyUnit(p position) *snapshot.Unit {
	u := *t.Unit
	capture.Legacy{Copy: p.Copy, Recopied: p.Recopied}.Describe(&u)
	return &u
}
