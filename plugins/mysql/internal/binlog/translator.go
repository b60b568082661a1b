package binlog

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/image"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/sqltext"
	"github.com/xflow-etl/xflow/sdk"
)

// A translator turns one transaction's steps into the feed's events.
type translator struct {
	scope *scope
	out   *outlet
	start point
	// clock is when the transaction committed, in Unix microseconds.
	clock int64
	// begun is set once there has been an event.
	begun bool
	// changed has the tables that were given rows as they are in the log, healing
	// those that were given an Unknown, and spared those whose Unknown forbids deletes.
	changed, healing, spared map[int]bool
	searches                 []*search
}

func newTranslator(s *scope, out *outlet, start point) *translator {
	return &translator{scope: s, out: out, start: start, changed: map[int]bool{}, healing: map[int]bool{}, spared: map[int]bool{}}
}

func (t *translator) emit(ctx context.Context, e logfeed.Event) error {
	if !t.begun {
		t.begun = true
		if err := t.out.add(ctx, logfeed.Event{Kind: logfeed.Begin, Clock: t.clock, Position: logfeed.Position{Offset: t.start.order() + 1}}); err != nil {
			return err
		}
	}
	return t.out.add(ctx, e)
}

// end is given the position after the transaction.
func (t *translator) end(ctx context.Context, at logfeed.Position) error {
	if t.begun {
		return t.out.add(ctx, logfeed.Event{Kind: logfeed.Commit, Position: at})
	}
	return t.out.add(ctx, logfeed.Event{Kind: logfeed.Progress, Position: at})
}

// unknown has some tables healed.
func (t *translator) unknown(ctx context.Context, cause string, indexes ...int) error {
	for _, i := range indexes {
		if t.healing[i] || t.healing[logfeed.AllTables] {
			continue
		}
		t.healing[i] = true
		if err := t.emit(ctx, logfeed.Event{Kind: logfeed.Unknown, Table: i, Cause: cause}); err != nil {
			return err
		}
	}
	return nil
}

// spare has some tables healed without deletes, since a target may have the only copy of rows that they have lost.
func (t *translator) spare(ctx context.Context, cause string, indexes ...int) error {
	for _, i := range indexes {
		if t.spared[i] {
			continue
		}
		t.healing[i], t.spared[i] = true, true
		if err := t.emit(ctx, logfeed.Event{Kind: logfeed.Unknown, Table: i, Cause: cause, Replaced: true}); err != nil {
			return err
		}
	}
	return nil
}

// drain passes on the steps of a group that have been read, and then the rest of it.
func (t *translator) drain(ctx context.Context, g *group, steps []step) (err error) {
	for {
		for _, s := range steps {
			if err := t.apply(ctx, s, g.undone); err != nil {
				return err
			}
		}
		if g.ended {
			break
		}
		if steps, _, err = g.hold(ctx, 0); err != nil {
			return err
		}
	}
	if g.undone {
		err := t.unknown(ctx, "a large transaction rolled back to a savepoint, and left the rows since then in the binary log", slices.Sorted(maps.Keys(t.changed))...)
		if err != nil {
			return err
		}
	}
	return t.findChildren(ctx)
}

func (t *translator) apply(ctx context.Context, s step, undone bool) error {
	switch {
	case s.unknown != "":
		// It may also have made or replaced a table, as CREATE OR REPLACE TABLE … SELECT does.
		if err := t.emit(ctx, logfeed.Event{Kind: logfeed.Schema, DiscardsAll: true}); err != nil {
			return err
		}
		return t.unknown(ctx, s.unknown, logfeed.AllTables)
	case s.statement != nil:
		return t.applyStatement(ctx, s.statement)
	case s.table.layout == nil:
		return t.unreadable(ctx, s.table.name, s.table.unreadable)
	case s.rows == nil:
		return t.unreadable(ctx, s.table.name, causeLarge)
	}
	err := t.applyRows(ctx, s.table, s.rows, undone)
	switch {
	case errors.Is(err, dump.ErrTooLarge):
		return t.unreadable(ctx, s.table.name, causeLarge)
	case errors.Is(err, dump.ErrMalformed):
		return t.unreadable(ctx, s.table.name, "rows of it were logged in a way that this version does not know")
	}
	return err
}

const causeLarge = "a row of it in the binary log is too large to read"

// unreadable heals a member, and the tables to which it cascades.
func (t *translator) unreadable(ctx context.Context, name sqltext.Name, cause string) error {
	if err := t.unknown(ctx, cause, t.scope.indexes(name)...); err != nil {
		return err
	}
	return t.unknown(ctx, "a foreign key cascades to it from a table whose change could not be read from the binary log", t.scope.concerned(name)...)
}

func (t *translator) applyRows(ctx context.Context, of *table, e *dump.Event, undone bool) error {
	rows, err := of.layout.Rows(e)
	for err == nil && rows.More() {
		var change image.Change
		if change, err = rows.Next(); err != nil {
			break
		}
		change, current := of.layout.Current(change)
		if current && !rows.Unchecked {
			err = t.cascade(ctx, of, change)
		}
		if current && err == nil && of.index >= 0 {
			err = t.applyChange(ctx, of, change, undone)
		}
	}
	return err
}

// applyChange has the row read again if the change may have been rolled back.
func (t *translator) applyChange(ctx context.Context, of *table, c image.Change, undone bool) (err error) {
	e := logfeed.Event{Kind: logfeed.Change, Table: of.index, Op: c.Op, Reread: undone}
	if c.Op == sdk.OpDelete {
		c.Before, c.After = nil, c.Before
	}
	if e.Values, err = t.read(ctx, of.fields, c.After); err != nil {
		return err
	}
	if e.Old, err = t.read(ctx, of.fields, c.Before); err != nil {
		return err
	}
	for _, i := range of.key {
		if e.Old != nil && of.fields[i].Cell(c.After).Omitted() {
			// A minimal image leaves out what was not assigned.
			e.Values[i] = e.Old[i]
		}
		if e.Values[i].IsNull() || (e.Old != nil && e.Old[i].IsNull()) {
			return t.unknown(ctx, "a change to it was logged without a key that can be read exactly", of.index)
		}
	}
	if !undone {
		t.changed[of.index] = true
	}
	return t.emit(ctx, e)
}

// read returns nil for no image.
func (t *translator) read(ctx context.Context, fields []image.Field, cells []image.Cell) (row []sdk.Value, err error) {
	if cells == nil {
		return nil, nil
	}
	row = t.out.row(len(fields))
	for i, f := range fields {
		if row[i], t.out.text, err = f.Read(ctx, t.out.text, f.Cell(cells)); err != nil {
			return nil, err
		}
	}
	return row, nil
}

// schema is given a statement that names the session's database, or a table in it.
func (t *translator) schema(ctx context.Context, altered []int, s *sqltext.Statement) error {
	e := logfeed.Event{Kind: logfeed.Schema, Altered: altered, DiscardsAll: s.Kind == sqltext.DropDatabase}
	for _, r := range s.Renames {
		e.Renames = append(e.Renames, logfeed.Rename{From: t.scope.local(r.From), To: t.scope.local(r.To)})
		if !t.scope.near(r.To) {
			// What becomes of it there is not reported.
			e.Discards = append(e.Discards, t.scope.local(r.To))
		}
	}
	if s.Discards {
		for _, name := range s.Tables {
			e.Discards = append(e.Discards, t.scope.local(name))
		}
	}
	return t.emit(ctx, e)
}

// truncate is given the index of a table, or none.
func (t *translator) truncate(ctx context.Context, listed []int) error {
	if len(listed) == 0 {
		return nil
	}
	if t.scope.list[listed[0]].Unsafe != "" {
		// InnoDB's tables keep their dates.
		if err := t.emit(ctx, logfeed.Event{Kind: logfeed.Schema, Altered: listed}); err != nil {
			return err
		}
	}
	return t.emit(ctx, logfeed.Event{Kind: logfeed.Change, Table: listed[0], Op: sdk.OpTruncate})
}

func (t *translator) applyStatement(ctx context.Context, s *sqltext.Statement) error {
	members, near := t.scope.named(s)
	if s.Kind == sqltext.Truncate {
		return t.truncate(ctx, t.scope.indexes(members...))
	}
	if near {
		if err := t.schema(ctx, t.scope.indexes(members...), s); err != nil {
			return err
		}
	}
	if len(members) == 0 {
		return nil
	}
	members = slices.DeleteFunc(members, func(name sqltext.Name) bool { return !t.scope.rewrites(s, name) })
	heal, cause := t.unknown, "it was altered by a statement that can change rows without logging them"
	if s.Replaces() {
		heal, cause = t.spare, "it was dropped, renamed, replaced or repaired"
	}
	if err := heal(ctx, cause, t.scope.indexes(members...)...); err != nil {
		return err
	}
	if len(s.Renames) > 0 {
		// An online schema change ends so. Its children have lost only the rows that were cascaded to.
		heal = t.unknown
	}
	for _, name := range members {
		if err := heal(ctx, "a table that cascades to it was altered, renamed or replaced", t.scope.concerned(name)...); err != nil {
			return err
		}
	}
	return t.scope.refresh(ctx)
}
