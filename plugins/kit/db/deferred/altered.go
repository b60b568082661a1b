package deferred

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Rename is that of a table or a column here. Origin is the name that the source now gives it.
type Rename struct{ From, To, Origin string }

// RenameTable comes before a rename at the target. To repeat it does no harm.
func (b *Builder) RenameTable(ctx context.Context, conn tables.Conn, r Rename) error {
	e, err := b.altered(ctx, conn, r.From)
	if e == nil {
		return err
	}
	if err := b.editReferences(ctx, conn, e, func(k *ddl.ForeignKey) { k.Parent = r.Origin }); err != nil {
		return err
	}
	e.Table = r.To
	e.schema.Origin = r.Origin
	b.ledger.add(e)
	return b.ledger.save(ctx, conn, e)
}

// RenameColumn comes before a rename at the target. To repeat it does no harm.
func (b *Builder) RenameColumn(ctx context.Context, conn tables.Conn, table string, r Rename) error {
	e, err := b.altered(ctx, conn, table)
	if e == nil || e.schema.Column(r.From) == nil || e.schema.Column(r.To) != nil {
		return err
	}
	column := e.schema.Column(r.From)
	if column.Origin != "" {
		err := b.editReferences(ctx, conn, e, func(k *ddl.ForeignKey) {
			if i := slices.Index(k.To, column.Origin); i >= 0 {
				k.To[i] = r.Origin
			}
		})
		if err != nil {
			return err
		}
		column.Origin = r.Origin
	}
	e.schema.RenameColumns(func(name string) string {
		if name == r.From {
			return r.To
		}
		return name
	})
	return b.ledger.save(ctx, conn, e)
}

// Widen comes before a column is given a wider type, which is the source's to. To repeat it does no harm.
func (b *Builder) Widen(ctx context.Context, conn tables.Conn, table, column string, to ddl.Type) error {
	e, err := b.altered(ctx, conn, table)
	if e == nil {
		return err
	}
	// Later tables take the widths of their foreign keys from here.
	c := e.schema.Column(column)
	if c == nil || c.Type.Kind != ddl.Int || to.Kind != ddl.Int || to.Bits <= c.Type.Bits {
		return nil
	}
	c.Type.Bits = to.Bits
	return b.ledger.save(ctx, conn, e)
}

// Reopen returns the foreign keys that the block has built on a column, or to it. The caller may
// drop them, and [Builder.Build] then builds them again. To repeat it does no harm.
func (b *Builder) Reopen(ctx context.Context, conn tables.Conn, dialect design.Dialect, table, column string) ([]design.Object, error) {
	return b.markKeys(ctx, conn, dialect, table, column, false)
}

// Retire is [Builder.Reopen] for a column that the source has dropped. No such key is built again.
func (b *Builder) Retire(ctx context.Context, conn tables.Conn, dialect design.Dialect, table, column string) ([]design.Object, error) {
	return b.markKeys(ctx, conn, dialect, table, column, true)
}

// markKeys sets whether the foreign keys on a column, or to it, are done. It returns those that exist.
func (b *Builder) markKeys(ctx context.Context, conn tables.Conn, dialect design.Dialect, table, column string, done bool) (keys []design.Object, err error) {
	e, err := b.altered(ctx, conn, table)
	if e == nil || e.schema.Column(column) == nil {
		return nil, err
	}
	objects, err := dialect.Objects(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the indexes and constraints: %w", err)
	}
	for _, child := range b.ledger.entries {
		marked := done && e.withdrawKeys(column, child)
		for i, it := range child.Items {
			key := design.Object{Kind: design.KindForeignKey, Table: child.Table, Name: it.Name}
			if it.Kind != key.Kind || !e.concerns(column, child, child.schema.ForeignKeys[it.At]) {
				continue
			}
			exists := slices.Contains(objects, key)
			if exists {
				keys = append(keys, key)
			}
			if exists || done {
				child.Items[i].Done, marked = done, true
			}
		}
		if !marked {
			continue
		}
		if err := b.ledger.save(ctx, conn, child); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// withdrawKeys takes such keys from a child that has no items yet, and reports whether it had any.
func (e *entry) withdrawKeys(column string, child *entry) bool {
	if child.Begun {
		return false
	}
	count := len(child.schema.ForeignKeys)
	child.schema.ForeignKeys = slices.DeleteFunc(child.schema.ForeignKeys, func(k ddl.ForeignKey) bool { return e.concerns(column, child, k) })
	return len(child.schema.ForeignKeys) < count
}

// concerns reports whether a child's foreign key is on one of the table's columns, or to it.
func (e *entry) concerns(column string, child *entry, k ddl.ForeignKey) bool {
	from := child == e && slices.Contains(k.Columns, column)
	to := k.Parent == e.schema.Origin && slices.Contains(k.To, e.schema.Column(column).Origin)
	return from || to
}

// altered returns the entry of a table that is about to be altered, or nil. What the database has refused is tried again.
func (b *Builder) altered(ctx context.Context, conn tables.Conn, table string) (*entry, error) {
	if err := b.ledger.load(ctx, conn); err != nil {
		return nil, err
	}
	clear(b.obstacles)
	return b.ledger.find(table), nil
}

// editReferences edits each foreign key that refers to a table, and stores those of other tables.
func (b *Builder) editReferences(ctx context.Context, conn tables.Conn, parent *entry, edit func(*ddl.ForeignKey)) error {
	for _, child := range b.ledger.entries {
		edited := false
		for i, k := range child.schema.ForeignKeys {
			if k.Parent == parent.schema.Origin {
				edit(&child.schema.ForeignKeys[i])
				edited = true
			}
		}
		if !edited || child == parent {
			continue
		}
		if err := b.ledger.save(ctx, conn, child); err != nil {
			return err
		}
	}
	return nil
}
