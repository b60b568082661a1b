package snapshot

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// surveyStep is how many rows one statement of a survey looks at.
const surveyStep = 20_000

// A suspect is a column that may hold values that its type does not suggest.
type suspect struct {
	*fit.Widener
	// at is its position in a row.
	at     int
	misfit bool
}

// A flag is an integer column that is described as a boolean, as MySQL's TINYINT(1) is.
type flag struct {
	at        int
	unsigned  bool
	described *ddl.Column
}

func (u *Unit) flags(d *draft.Table) (flags []flag) {
	for i, column := range u.Local.Columns {
		if d == nil || column.Type != sdk.TypeInt || column.Bits != 0 {
			continue
		}
		if described := d.Column(column.Name); described != nil && described.Type.Kind == ddl.Bool {
			flags = append(flags, flag{at: i, unsigned: strings.Contains(column.Native, "unsigned"), described: described})
		}
	}
	return flags
}

// misuses returns the position of each flag, and the condition that a row has more in it than a boolean holds.
func (u *Unit) misuses(flags []flag) (positions []int, conditions []string) {
	for _, f := range flags {
		positions = append(positions, f.at)
		conditions = append(conditions, u.Local.Columns[f.at].SQL+" NOT IN (0, 1)")
	}
	return positions, conditions
}

// see describes the column as an integer if a row has more in it than a boolean holds.
func (f flag) see(row []sdk.Value) {
	if n, ok := row[f.at].Int(); ok && n != 0 && n != 1 {
		f.described.Type = ddl.Type{Kind: ddl.Int, Bits: 8, Unsigned: f.unsigned}
	}
}

// survey sets [sdk.Column.WiderType] in a copy's first run, and mends the booleans of a draft, which may
// be nil. The database finds the rows that may not fit; only if one does not are all the rows read.
func (c *copying) survey(ctx context.Context, key []*tables.Column, first *sdk.Rows, d *draft.Table) error {
	flags := c.flags(d)
	positions, conditions := c.misuses(flags)
	var suspects []*suspect
	for i, column := range c.Local.Columns {
		if where := c.conn.Suspect(column); where != "" {
			suspects = append(suspects, &suspect{Widener: fit.NewWidener(column), at: i})
			positions = append(positions, i)
			conditions = append(conditions, "("+where+")")
		}
	}
	// A spool may be older than the table's layout.
	if len(conditions) == 0 || !slices.Equal(first.Table.Columns, c.Sent.Columns) {
		return nil
	}
	visit := func(where string, each func([]sdk.Value)) error {
		switch {
		case first.Last:
			visitRun(first, each)
			return nil
		case key == nil && c.scanning:
			return c.visitAll(ctx, each)
		case key == nil:
			return c.visitSpool(each)
		}
		return c.visitTable(ctx, key, positions, where, each)
	}

	err := visit(strings.Join(conditions, " OR "), func(row []sdk.Value) {
		for _, f := range flags {
			f.see(row)
		}
		for _, s := range suspects {
			s.misfit = s.misfit || !s.Fits(row[s.at])
		}
	})
	misfits := slices.DeleteFunc(suspects, func(s *suspect) bool { return !s.misfit })
	if err != nil || len(misfits) == 0 {
		return err
	}
	err = visit("1 = 1", func(row []sdk.Value) {
		for _, s := range misfits {
			s.Add(row[s.at])
		}
	})
	for _, s := range misfits {
		first.Table.Columns[s.at].SetWiderType(s.Type())
	}
	return err
}

func visitRun(run *sdk.Rows, each func([]sdk.Value)) {
	for _, row := range run.All() {
		each(row.Values)
	}
}

// visitAll reads by one statement a unit that has neither a key nor a spool.
func (c *copying) visitAll(ctx context.Context, each func([]sdk.Value)) error {
	return c.conn.Query(ctx, tables.Statement(c.Local.Select), c.Local.Columns, func(row []sdk.Value) error {
		each(row)
		return nil
	})
}

func (c *copying) visitSpool(each func([]sdk.Value)) error {
	f, err := os.Open(c.path(c.spoolName()))
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	var buffer []byte
	for at := int64(0); at < info.Size(); at += frameHead + int64(len(buffer)) {
		var run *sdk.Rows
		if run, buffer, err = readFrame(io.NewSectionReader(f, at, info.Size()-at), buffer); err != nil {
			return nil // Sending finds the damage, and mends it.
		}
		visitRun(run, each)
	}
	return nil
}

// visitTable reads the rows that meet a condition, a range of keys at a time so that no lock is held for long.
// Of each it reads only the columns at some positions, and gives the rest as absent.
func (c *copying) visitTable(ctx context.Context, key []*tables.Column, positions []int, where string, each func([]sdk.Value)) error {
	columns := make([]*tables.Column, len(positions))
	for i, at := range positions {
		columns[i] = c.Local.Columns[at]
	}
	selection := c.Local.SelectOnly(c.conn, columns)
	row := make([]sdk.Value, len(c.Local.Columns))
	for from := []cell(nil); ; {
		to, err := c.keyAhead(ctx, key, from)
		if err != nil {
			return err
		}
		s := tables.Statement(selection, " WHERE (", where, ")")
		if from != nil {
			c.after(s.Add(" AND "), key, from)
		}
		if to != nil {
			c.after(s.Add(" AND NOT "), key, to)
			// SQLite does not find the end of a range behind a NOT.
			s.Add(" AND ", key[0].SQL, " <= ").Value(key[0], sdk.Raw(to[0].Type, to[0].Text))
		}
		err = c.conn.Query(ctx, s, columns, func(values []sdk.Value) error {
			for i, at := range positions {
				row[at] = values[i]
			}
			each(row)
			return nil
		})
		if err != nil || to == nil {
			return err
		}
		from = to
	}
}

// keyAhead returns the key that is a step after from, or nil if the table ends first.
func (c *copying) keyAhead(ctx context.Context, key []*tables.Column, from []cell) (ahead []cell, err error) {
	s := tables.Statement(c.Local.SelectOnly(c.conn, key))
	if from != nil {
		c.after(s.Add(" WHERE "), key, from)
	}
	s = c.conn.Limit(s.Add(" ORDER BY ", tables.List(key)), 1, surveyStep)
	err = c.conn.Query(ctx, s, key, func(row []sdk.Value) error {
		for _, v := range row {
			ahead = append(ahead, cell{v.Type(), v.Append(nil)})
		}
		return nil
	})
	return ahead, err
}
