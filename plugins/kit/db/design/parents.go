package design

import "github.com/xflow-etl/xflow/plugins/kit/db/ddl"

// MatchParents gives the integers of a foreign key the widths of those that they refer to. MySQL
// wants that, and PostgreSQL does not. made returns the description of a table that has been
// rendered, by its origin, or nil.
func (t *Table) MatchParents(target ddl.Engine, made func(origin string) *ddl.Table) {
	d := t.Schema
	if target != ddl.MySQL || d.Engine != ddl.Postgres {
		return
	}
	for _, k := range d.ForeignKeys {
		parent := d
		if k.Parent != d.Origin {
			parent = made(k.Parent)
		}
		if parent == nil {
			continue
		}
		to, err := k.Resolve(parent)
		if err != nil {
			// It is listed when the key's turn comes.
			continue
		}
		for i, name := range k.Columns {
			own, wanted := &d.Column(name).Type, parent.Column(to[i]).Type
			if own.Kind == ddl.Int && wanted.Kind == ddl.Int && own.Bits != wanted.Bits {
				d.Differ(ddl.ObjectType, name, "it is as wide as the column that it refers to, as MySQL requires")
				own.Bits = wanted.Bits
			}
		}
	}
}
