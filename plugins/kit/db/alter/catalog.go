package alter

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A catalog is the target's tables, as they are until the next statement that alters one.
type catalog struct {
	conn      tables.Conn
	schema    *schema.Schema
	refs      []tables.Ref
	described map[string]*tables.Table
}

// reread follows a statement that has altered a table.
func (c *catalog) reread(ctx context.Context) (err error) {
	c.described = nil
	if c.refs, err = c.conn.Tables(ctx); err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	return nil
}

func (c *catalog) place(t sdk.Table) schema.Place { return c.schema.Place(t, c.refs) }

// placeOf is place for a captured table of which only the name is known.
func (c *catalog) placeOf(name string) schema.Place {
	t := sdk.Table{Name: name}
	t.SetCaptured(true)
	return c.place(t)
}

// ref finds a local table. A name that is unclear finds none, and is reported when its rows are bound.
func (c *catalog) ref(name string) (ref tables.Ref, found bool) {
	i, _ := tables.Find(name, c.refs)
	if i < 0 || tables.Own(name) {
		return ref, false
	}
	return c.refs[i], true
}

// table returns nil if there is none of that local name.
func (c *catalog) table(ctx context.Context, name string) (*tables.Table, error) {
	ref, found := c.ref(name)
	if !found {
		return nil, nil
	}
	if t := c.described[ref.Name]; t != nil {
		return t, nil
	}
	t, err := c.conn.Describe(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("describe table %q: %w", ref.Name, err)
	}
	if c.described == nil {
		c.described = map[string]*tables.Table{}
	}
	c.described[ref.Name] = t
	return t, nil
}

// onceHad reports whether a block that captures this database knows of a table, or with a column of
// that column. Given one that is missing, it shows that this database has been migrated before its peer.
func (c *catalog) onceHad(ctx context.Context, table, column string) (bool, error) {
	register, err := tables.Existing(ctx, c.conn, buffer.RegisterLayout)
	if err != nil {
		return false, err
	}
	records, err := buffer.Register{Table: register}.Records(ctx, c.conn)
	return slices.ContainsFunc(records, func(r *buffer.Record) bool {
		if r.Table != table && r.Left != table {
			return false
		}
		return column == "" || slices.Contains(r.Dropped, column) || sdk.Table{Columns: r.Columns}.Index(column) >= 0
	}), err
}

// lacks reports whether t has no column for a name. One that is unclear is reported when its rows are bound.
func lacks(t *tables.Table, name string) bool {
	c, err := t.Find(name)
	return c == nil && err == nil
}
