package write

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/timeline"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// mostEnded bounds the ended versions that are read for one set of keys. The latest are read first.
const mostEnded = 20_000

// A line is that of one key, whose earliest event is at since.
type line struct {
	timeline.Line
	key   []sdk.Value
	since retain.Micros
}

// A versionStore runs the statements for a table that keeps every version. No call is given more
// lines than about [tables.KeysPerStatement].
type versionStore struct{ *writer }

// id is the same for the spellings of a key that are one row's.
func (s versionStore) id(key []sdk.Value) string {
	if s.Loose() {
		return s.foldedKey(key)
	}
	return s.reader.index.Spelling(s.Key, key)
}

// same reports whether a version has some values. Those that describe a change count only with ofChange.
func (s versionStore) same(ctx context.Context, version, given []sdk.Value, ofChange bool) (bool, error) {
	for at := range s.Columns {
		if s.OfChange(at) && !ofChange {
			continue
		}
		differing, err := s.reader.differing(ctx, s.Columns[at:at+1], given[at:], version[at:])
		if err != nil || len(differing) > 0 {
			return false, err
		}
	}
	return true, nil
}

// read gives lines the versions that their events need.
func (s versionStore) read(ctx context.Context, lines []*line) error {
	keys := make([][]sdk.Value, len(lines))
	for i, l := range lines {
		keys[i] = l.key
	}
	width := len(s.Columns)
	found, err := s.reader.locate(ctx, append(slices.Clip(s.Columns), s.Retained.ValidFrom.Column), keys)
	if err != nil {
		return err
	}
	var deeper []*line
	for i, l := range lines {
		if found[i].own > 1 {
			return tables.ErrSeveralRows
		}
		if row := found[i].row; row != nil {
			l.Versions = []*timeline.Version{{Values: row[:width], From: retain.Instant(row[width]), Stored: true}}
		}
		if current := l.Current(); current == nil || current.From >= l.since {
			deeper = append(deeper, l)
		}
	}
	if deeper == nil {
		return nil
	}
	return s.readEnded(ctx, deeper)
}

// readEnded puts before the lines' versions those that ended at or after their first events.
func (s versionStore) readEnded(ctx context.Context, lines []*line) error {
	byID := make(map[string]*line, len(lines))
	keys := make([][]sdk.Value, len(lines))
	since := lines[0].since
	for i, l := range lines {
		byID[s.id(l.key)] = l
		keys[i] = l.key
		since = min(since, l.since)
	}
	from, to := s.Retained.ValidFrom, s.Retained.ValidTo
	width := len(s.Columns)
	columns := append(slices.Clip(s.Columns), from.Column, to.Column)
	query := tables.Statement(s.conn.Select(columns), s.Target.From, " WHERE ").Among(s.Key, keys)
	query.Add(" AND ", to.SQL, " >= ").Value(to.Column, to.Value(since)).Add(" ORDER BY ", to.SQL, " DESC")
	err := s.conn.Query(ctx, s.conn.Limit(query, mostEnded, 0), columns, func(row []sdk.Value) error {
		l, end := byID[s.id(load.Pick(row, s.KeyAt))], retain.Instant(row[width+1])
		if l != nil && end >= l.since {
			values := sdk.Row{Values: row[:width]}.Clone().Values
			l.Versions = append(l.Versions, &timeline.Version{Values: values, From: retain.Instant(row[width]), To: end, Stored: true, StoredTo: end})
		}
		return nil
	})
	for _, l := range lines {
		slices.Reverse(l.Versions)
	}
	return err
}

// An edit is what some lines need of their table.
type edit struct {
	// removed and reopened have a key and then a time: when the version began, and when it ended.
	removed, reopened [][]sdk.Value
	// replaced and deleted are the stored versions that end, by whether a delete ends them.
	replaced, deleted []dated
	added             []*timeline.Version
}

func (s versionStore) editOf(lines []*line) (e edit) {
	for _, l := range lines {
		for _, v := range l.Removed {
			e.removed = append(e.removed, append(slices.Clip(l.key), s.Retained.ValidFrom.Value(v.From)))
		}
		for _, v := range l.Versions {
			if !v.Stored {
				e.added = append(e.added, v)
			}
			if !v.Stored || (v.To == v.StoredTo && !v.Deleted) {
				continue
			}
			if v.StoredTo != 0 {
				e.reopened = append(e.reopened, append(slices.Clip(l.key), s.Retained.ValidTo.Value(v.StoredTo)))
			}
			if v.Deleted {
				e.deleted = append(e.deleted, dated{l.key, v.To})
			} else if v.To != 0 {
				e.replaced = append(e.replaced, dated{l.key, v.To})
			}
		}
	}
	return e
}

// write stores what has been done to lines. At no point has a key two current versions.
func (s versionStore) write(ctx context.Context, lines []*line) error {
	e := s.editOf(lines)
	from, to := s.Retained.ValidFrom, s.Retained.ValidTo
	for chunk := range slices.Chunk(e.removed, tables.KeysPerStatement) {
		n, err := s.conn.Exec(ctx, tables.Statement("DELETE FROM ", s.Target.From, " WHERE ").Among(append(slices.Clip(s.Key), from.Column), chunk))
		if err := s.counted(n, len(chunk), tables.OnDelete, err); err != nil {
			return err
		}
	}
	if len(e.reopened) > 0 {
		reopen := s.beginUpdate(func(sql *tables.SQL) { sql.Assign(to.Column, sdk.Null()) })
		n, err := s.conn.Exec(ctx, reopen.Add(" WHERE ").Among(append(slices.Clip(s.Key), to.Column), e.reopened))
		if err := s.counted(n, len(e.reopened), tables.OnUpdate, err); err != nil {
			return err
		}
	}
	if err := s.end(ctx, e.replaced, to); err != nil {
		return err
	}
	if err := s.end(ctx, e.deleted, s.endedByDelete()...); err != nil {
		return err
	}
	return s.add(ctx, e.added)
}

// endedByDelete returns the columns that a delete gives its time to.
func (s versionStore) endedByDelete() []*retain.Stamp {
	if s.Retained.DeletedAt == nil {
		return []*retain.Stamp{s.Retained.ValidTo}
	}
	return []*retain.Stamp{s.Retained.ValidTo, s.Retained.DeletedAt}
}

func (s versionStore) end(ctx context.Context, rows []dated, columns ...*retain.Stamp) error {
	if len(rows) == 0 {
		return nil
	}
	n, err := s.stamp(ctx, rows, columns...)
	return s.counted(n, len(rows), tables.OnUpdate, err)
}

// counted judges a statement that has written n rows.
func (s versionStore) counted(n int64, want int, event tables.Events, err error) error {
	switch {
	case err != nil || n == int64(want):
		return err
	case n > int64(want):
		return tables.ErrSeveralRows
	}
	return &tables.Violation{Message: "its last version could not be ended, and the database gave no error: " + s.Target.Suspects(event)}
}

// add inserts versions, in one set for as long as they lack the same values.
func (s versionStore) add(ctx context.Context, versions []*timeline.Version) error {
	stamps := append([]*retain.Stamp{s.Retained.ValidFrom}, s.endedByDelete()...)
	set := &tables.Set{Table: s.Table, Target: s.Target.Target}
	var columns []*tables.Column
	for _, v := range versions {
		columns = columns[:0]
		row := make([]sdk.Value, 0, len(s.Columns)+len(stamps))
		for at, value := range v.Values {
			if value.Type() != sdk.TypeAbsent {
				columns, row = append(columns, s.Columns[at]), append(row, value)
			}
		}
		for _, stamp := range stamps {
			columns, row = append(columns, stamp.Column), append(row, s.timeIn(stamp, v))
		}
		if !slices.Equal(columns, set.Columns) {
			if err := s.insert(ctx, set); err != nil {
				return err
			}
			set.Columns, set.Rows = slices.Clone(columns), nil
		}
		set.Rows = append(set.Rows, row)
	}
	return s.insert(ctx, set)
}

// timeIn returns what a version has in one of the table's columns of times.
func (s versionStore) timeIn(stamp *retain.Stamp, v *timeline.Version) sdk.Value {
	switch {
	case stamp == s.Retained.ValidFrom:
		return stamp.Value(v.From)
	case v.To == 0, stamp == s.Retained.DeletedAt && !v.Deleted:
		return sdk.Null()
	}
	return stamp.Value(v.To)
}

// endOlder has a delete end every current version that began before it.
func (s versionStore) endOlder(ctx context.Context, at retain.Micros) error {
	from := s.Retained.ValidFrom
	update := s.beginUpdate(func(sql *tables.SQL) {
		for i, stamp := range s.endedByDelete() {
			sql.Add(tables.Separator(i, ", ")).Assign(stamp.Column, stamp.Value(at))
		}
	})
	_, err := s.conn.Exec(ctx, update.Add(" WHERE ", s.Retained.Current(), " AND ", from.SQL, " < ").Value(from.Column, from.Value(at)))
	return err
}

// currentKeys returns some of the keys that have a current version.
func (s versionStore) currentKeys(ctx context.Context) (keys [][]sdk.Value, err error) {
	query := tables.Statement(s.conn.Select(s.Key), s.Target.From, " WHERE ", s.Retained.Current())
	err = s.conn.Query(ctx, s.conn.Limit(query, tables.KeysPerStatement, 0), s.Key, func(row []sdk.Value) error {
		keys = append(keys, sdk.Row{Values: row}.Clone().Values)
		return nil
	})
	return keys, err
}
