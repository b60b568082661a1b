package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// enumOf returns the enum that a type is, or is an array of; or nil.
func enumOf(t ddl.Type) *ddl.Type {
	if t.Element != nil {
		t = *t.Element
	}
	if t.Kind != ddl.Enum {
		return nil
	}
	return &t
}

// adaptEnum makes text of another database's enum that cannot be a type here.
func (r renderer) adaptEnum(c *ddl.Column) {
	t, members := r.table, c.Type.Members
	switch {
	case c.Type.Kind != ddl.Enum || t.Schema.Engine == ddl.Postgres:
	case t.InKey(c.Name) || t.Refers(c.Name):
		t.AsText(c, "a key cannot join the enums of two tables")
	case slices.ContainsFunc(members, func(m string) bool { return len(m) > maxName }):
		t.AsText(c, "a member is too long for an enum")
	case len(slices.Compact(slices.Sorted(slices.Values(members)))) < len(members):
		t.AsText(c, "two members are alike")
	}
}

// enum returns a column's type, and the statement that makes it unless one with its members is there.
func (r renderer) enum(ctx context.Context, c *ddl.Column) (name string, before []string, err error) {
	enum := enumOf(c.Type)
	suffix := ""
	if c.Type.Kind == ddl.Array {
		suffix = "[]"
	}
	try := 0
	if enum.Name == "" {
		try++
	}
	for ; ; try++ {
		name = r.place.qualify(style.Candidate(r.place.name, cmp.Or(enum.Name, c.Name+"_enum"), try))
		members, taken, err := r.membersOf(ctx, name)
		switch {
		case err != nil:
			return "", nil, err
		case !taken:
			r.names.Enums[name] = enum.Members
			return name + suffix, []string{"CREATE TYPE " + name + " AS ENUM (" + tables.Join(enum.Members, ", ", quoteText) + ")"}, nil
		case members != nil && slices.Equal(members, enum.Members):
			return name + suffix, nil, nil
		}
	}
}

const membersSQL = `SELECT enumlabel, e.oid IS NOT NULL, typnamespace = 'pg_catalog'::regnamespace FROM pg_type t LEFT JOIN pg_enum e ON enumtypid = t.oid
	WHERE t.oid = to_regtype(?) ORDER BY enumsortorder`

// membersOf reports whether a type has a quoted name already, and returns its members if it is an enum.
func (r renderer) membersOf(ctx context.Context, name string) (members []string, taken bool, err error) {
	if members, made := r.names.Enums[name]; made {
		return members, true, nil
	}
	rows, err := tables.Texts(ctx, r.conn, membersSQL, name)
	if len(rows) == 0 || (r.names.Blank && rows[0][2] != "t") {
		return nil, name == r.place.qualify(r.place.name), err
	}
	for _, row := range rows {
		if row[1] == "t" {
			members = append(members, row[0])
		}
	}
	return members, true, err
}
