package alter

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/deferred"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// An executor turns one plan's changes into statements, and may run them.
type executor struct {
	block   *load.Block
	catalog *catalog
	memory  *memory
	plan    *plan
	// copies is set if the batch begins a whole copy of the table.
	copies bool
}

// run carries out the plan, and notes that the table has followed its steps.
func (e *executor) run(ctx context.Context) error {
	p := e.plan
	for _, c := range p.changes {
		if err := e.make(ctx, c); err != nil {
			return err
		}
	}
	return e.noteApplied()
}

func (e *executor) noteApplied() error {
	n, revision := e.plan.note, lineage.Revision(e.plan.layout)
	// A revision whose step has not come may yet do so.
	revision = min(revision, n.History.Revision())
	if revision <= n.Applied {
		return nil
	}
	n.Renamed, n.Applied = max(n.Renamed, revision), revision
	return e.memory.store()
}

func (e *executor) make(ctx context.Context, c change) error {
	p, conn := e.plan, e.catalog.conn
	if c.action == reach {
		p.note.Renamed = c.revision
		return e.memory.store()
	}
	if c.action == collide {
		return e.doubtUncopied(ctx, fmt.Sprintf("column %q cannot be renamed, since %q is here too, so the rows that were loaded before may lack its values", c.name, c.to))
	}
	if c.action == renameTable && c.name == c.to {
		return e.moveTable(ctx, c, func() error { return nil })
	}
	statements, err := e.statements(ctx, c)
	if err == nil && c.action == retire {
		err = e.retireKeys(ctx, c.name)
	}
	if err != nil || len(statements) == 0 {
		return err
	}
	// What is noted comes first: once the statement has run, no later plan has it.
	switch c.action {
	case renameTable:
		return e.moveTable(ctx, c, func() error { return e.alter(ctx, statements) })
	case renameColumn:
		err = e.catalog.schema.Deferred().RenameColumn(ctx, conn, p.table.Name, deferred.Rename{From: c.name, To: c.to, Origin: c.origin})
	case addColumn:
		err = e.doubtUnfilled(ctx, c)
	case widen:
		err = e.prepareWidening(ctx, c)
	}
	if err != nil {
		return err
	}
	return e.alter(ctx, statements)
}

func (e *executor) moveTable(ctx context.Context, c change, rename func() error) error {
	p, conn, s := e.plan, e.catalog.conn, e.catalog.schema
	if err := s.Deferred().RenameTable(ctx, conn, deferred.Rename{From: c.name, To: c.to, Origin: p.layout.Name}); err != nil {
		return err
	}
	move := schema.Move{Origin: p.note.Origin, From: c.name, To: c.to, Source: p.layout.Name}
	if err := s.Move(ctx, conn, move, rename); err != nil {
		return err
	}
	ref, found := e.catalog.ref(c.to)
	if !found {
		return errors.New("it was renamed, but is not listed under that name")
	}
	p.table.Ref = ref
	return nil
}

// prepareWidening drops the load's own foreign keys on a column of MySQL's, which would refuse
// the new type. They are built again after the batch, or once their other ends have it too.
func (e *executor) prepareWidening(ctx context.Context, c change) error {
	p, conn, builder := e.plan, e.catalog.conn, e.catalog.schema.Deferred()
	description, err := ddl.Of(p.layout)
	if err != nil {
		return err
	}
	if description != nil {
		if err := builder.Widen(ctx, conn, p.table.Name, c.name, description.Columns[c.source].Type); err != nil {
			return err
		}
	}
	dialect := e.conn().DDL()
	if dialect.Style().Engine != ddl.MySQL {
		return nil
	}
	keys, err := builder.Reopen(ctx, conn, dialect, p.table.Name, c.name)
	if err != nil {
		return err
	}
	return e.dropKeys(ctx, keys)
}

// retireKeys drops the load's own foreign keys on a column that the source has dropped, or to it.
// They would refuse the delete of a parent, or cascade to rows that the source keeps.
func (e *executor) retireKeys(ctx context.Context, column string) error {
	keys, err := e.catalog.schema.Deferred().Retire(ctx, e.catalog.conn, e.conn().DDL(), e.plan.table.Name, column)
	if err != nil {
		return err
	}
	return e.dropKeys(ctx, keys)
}

func (e *executor) dropKeys(ctx context.Context, keys []design.Object) error {
	style, drop := e.conn().DDL().Style(), " DROP CONSTRAINT "
	if style.Engine == ddl.MySQL {
		drop = " DROP FOREIGN KEY "
	}
	for _, k := range keys {
		child, found := e.catalog.ref(k.Table)
		if !found {
			continue
		}
		if err := e.alter(ctx, []string{"ALTER TABLE " + child.SQL + drop + style.Quote(k.Name)}); err != nil {
			return err
		}
	}
	return nil
}

// conn may be called once some statements have been made, which shows that the session is a [Conn].
func (e *executor) conn() Conn {
	conn, _ := e.catalog.conn.(Conn)
	return conn
}

func (e *executor) alter(ctx context.Context, statements []string) error {
	text := strings.Join(statements, "; ")
	if err := e.conn().Alter(ctx, statements...); err != nil {
		// No row is at fault, so this must not pass for a violation.
		return fmt.Errorf("%.600s: %s; mend the cause, or make that change yourself", text, err.Error())
	}
	e.block.Env.Log.Info("the table has been altered", "table", e.plan.table.Name, "statement", fmt.Sprintf("%.600s", text))
	return e.catalog.reread(ctx)
}

// doubtUnfilled comes before a column is added that the source has had for some time, whose values in earlier rows will not come.
func (e *executor) doubtUnfilled(ctx context.Context, c change) error {
	if e.plan.added(e.plan.layout.Columns[c.source].Name) {
		return nil
	}
	return e.doubtUncopied(ctx, fmt.Sprintf("column %q was missing and has been added, without its values in the rows that were loaded before", c.name))
}

// doubtUncopied raises a doubt about the table's rows, unless it has none or they are about to be copied.
func (e *executor) doubtUncopied(ctx context.Context, reason string) error {
	if e.copies {
		return nil
	}
	filled, err := tables.Exists(ctx, e.catalog.conn, tables.Statement("SELECT 1 FROM ", e.plan.table.SQL))
	if err != nil || !filled {
		return err
	}
	return e.block.Env.Doubt(ctx, sdk.Doubt{Table: e.plan.layout.Name, Reason: reason + "; run xflow verify --repair"})
}
