package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// mostObjects bounds the views and routines that are listed by name.
const mostObjects = 2000

// A roster is what a unit's description needs to know of the other units of its plan.
type roster struct {
	// units has them by their local names.
	units map[string]*Unit
	// lister is the local name of the one that lists what belongs to no table, or empty if none does.
	lister string
}

// newRoster gives no unit the list of views and routines unless the whole database is sent: their names are not for
// the recipient of some tables. The list goes with a table that has a key, if any has, since capture leaves out the others.
func newRoster(s Settings, units []*Unit, byLocal map[string]*Unit) *roster {
	r := &roster{units: byLocal}
	if len(s.Tables) == 0 && len(units) > 0 {
		i := slices.IndexFunc(units, func(u *Unit) bool { return u.Local.Key() != nil && u.Local.Unsafe == "" })
		r.lister = units[max(i, 0)].Local.Name
	}
	return r
}

// Described returns Sent with the table's description, as the catalogue has it now. It is called outside a
// transaction. It reads no rows, so it takes every TINYINT(1) for a boolean.
func (u *Unit) Described(ctx context.Context, conn tables.Conn) (sdk.Table, error) {
	t := u.Sent
	d, err := u.draft(ctx, conn)
	if err == nil {
		u.attach(&t, d)
	}
	return t, err
}

// draft returns nil if there is nothing to describe. A catalogue that refuses holds no stream, since
// most targets do not need the description; one that does lists the refusal.
func (u *Unit) draft(ctx context.Context, conn tables.Conn) (*draft.Table, error) {
	reader, ok := conn.(draft.Reader)
	if !ok || u.roster == nil || len(u.Local.Columns) == 0 {
		return nil, nil
	}
	d, err := reader.ReadSchema(ctx, u.Local)
	if err == nil && u.roster.lister == u.Local.Name {
		var objects []ddl.Omission
		objects, err = reader.ListObjects(ctx)
		if len(objects) > mostObjects {
			rest := ddl.Omission{Object: ddl.ObjectRoutine, Reason: fmt.Sprintf("%d more views and routines are not listed", len(objects)-mostObjects)}
			objects = append(objects[:mostObjects], rest)
		}
		d.Omitted = append(d.Omitted, objects...)
	}
	if err != nil && ctx.Err() == nil && conn.Alive(ctx) {
		return u.blank(fmt.Errorf("the source's catalogue cannot be read: %w", err)), nil
	}
	if err != nil {
		return nil, fmt.Errorf("read its schema: %w", err)
	}
	return d, nil
}

// blank returns a draft that says only why there is no more.
func (u *Unit) blank(cause error) *draft.Table {
	engine, _, _ := strings.Cut(u.Local.Columns[0].Native, ":")
	d := draft.New(ddl.Engine(engine), u.Local)
	d.Omit(ddl.ObjectProperty, "types, defaults, checks, indexes and foreign keys", cause.Error())
	return d
}

// attach gives t the description of a draft, under the names that travel.
func (u *Unit) attach(t *sdk.Table, d *draft.Table) {
	if d == nil {
		return
	}
	err := ddl.Attach(t, u.compile(d))
	if err != nil {
		err = ddl.Attach(t, u.compile(u.blank(err)))
	}
	if err != nil {
		// Not even its name can be described, and no target could make such a table.
		ddl.Detach(t)
	}
}

func (u *Unit) compile(d *draft.Table) *ddl.Table {
	t := d.Compile()
	t.Name, t.Origin = u.Sent.Name, u.Sent.Name
	t.RenameColumns(u.sentName)
	for i, c := range t.Columns {
		t.Columns[i].Origin = c.Name
	}
	keys := t.ForeignKeys
	t.ForeignKeys = nil
	for _, k := range keys {
		if err := u.roster.resolve(&k); err != nil {
			t.Omit(ddl.ObjectForeignKey, k.Name, err.Error())
		} else {
			t.ForeignKeys = append(t.ForeignKeys, k)
		}
	}
	return t
}

// sentName returns the name that a column travels under, or "" if it is not sent.
func (u *Unit) sentName(local string) string {
	if i := slices.IndexFunc(u.Local.Columns, func(c *tables.Column) bool { return c.Name == local }); i >= 0 {
		return u.Sent.Columns[i].Name
	}
	return ""
}

// resolve has a foreign key refer to its parent by the names that travel.
func (r *roster) resolve(k *ddl.ForeignKey) error {
	parent := r.units[k.Parent]
	if parent == nil {
		return errors.New("the table that it refers to is not sent")
	}
	k.Parent = parent.Sent.Name
	for i, name := range k.To {
		// MySQL keeps the spelling that the key was declared with.
		if c, _ := parent.Local.Find(name); c != nil && !slices.Contains(parent.Local.Omitted, name) {
			k.To[i] = parent.sentName(c.Name)
		} else {
			return errors.New("a column that it refers to is not sent")
		}
	}
	return nil
}
