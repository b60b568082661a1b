package design

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

// MatchParents prepares another database's foreign keys for MySQL, where they decide their columns' types.
// It drops those that cannot be carried, so that their texts are not cut to an index's length for nothing.
// made returns the description of a table that has been rendered, by its origin, or nil.
func (t *Table) MatchParents(target ddl.Engine, made func(origin string) *ddl.Table) {
	d := t.Schema
	if target != ddl.MySQL || d.Engine == ddl.MySQL {
		return
	}
	d.ForeignKeys = slices.DeleteFunc(d.ForeignKeys, func(k ddl.ForeignKey) bool {
		parent := d
		if k.Parent != d.Origin {
			parent = made(k.Parent)
		}
		if parent == nil {
			return false
		}
		to, err := Resolve(k, parent)
		if err != nil {
			d.Omit(ddl.ObjectForeignKey, ForeignKeyLabel(k), err.Error())
			return true
		}
		for i, name := range k.Columns {
			t.matchWidth(name, parent.Column(to[i]).Type)
		}
		return false
	})
}

// matchWidth gives an integer column the width of the one that it refers to.
func (t *Table) matchWidth(name string, wanted ddl.Type) {
	own := &t.Schema.Column(name).Type
	if own.Kind == ddl.Int && wanted.Kind == ddl.Int && own.Bits != wanted.Bits {
		t.Schema.Differ(ddl.ObjectType, name, "it is as wide as the column that it refers to, as MySQL requires")
		own.Bits = wanted.Bits
	}
}
