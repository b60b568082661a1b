package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/deferred"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A resolver finds the tables for one batch.
type resolver struct {
	mapping   *mapping
	register  *register
	triggers  triggerWrites
	builder   *deferred.Builder
	block     *load.Block
	conn      load.Conn
	origin    string
	refs      []tables.Ref
	described map[string]*tables.Table
	inspected map[string]*Target
	// sources holds the source table that each local one has had, by its ID.
	sources map[string]string
}

func (r *resolver) bind(ctx context.Context, b *sdk.Batch) ([]*Binding, error) {
	bindings := make([]*Binding, len(b.Rows))
	shared := map[string]*Binding{}
	for i, run := range b.Rows {
		d := r.mapping.destination(run.Table, r.refs)
		if run.Len() == 0 && (!r.mapping.Create || len(run.Table.Columns) == 0) {
			if err := r.inspectEmpty(ctx, run, d); err != nil {
				return nil, err
			}
			continue
		}
		// Many small files of one layout share a binding, and so their sets.
		layout := fmt.Sprintf("%#v %#v %q %t", d, run.Table.Columns, run.Table.Key, run.Table.Captured())
		if shared[layout] == nil {
			var err error
			if shared[layout], err = r.bindRun(ctx, run, d); err != nil {
				return nil, err
			}
		}
		bindings[i] = shared[layout]
	}
	r.markExposed()
	return bindings, r.warnOfTriggers(ctx)
}

// inspectEmpty looks at the table of an empty copy, if it is there, so that its rows and
// its triggers are warned of although no record comes for it.
func (r *resolver) inspectEmpty(ctx context.Context, run *sdk.Rows, d destination) error {
	i, _ := tables.Find(d.table, r.refs)
	if i < 0 || !run.First || !run.Table.Captured() || tables.Own(d.table) {
		return nil
	}
	if err := r.noteTenancy(ctx, r.refs[i], run); err != nil {
		return err
	}
	table, err := r.conn.Describe(ctx, r.refs[i])
	if err != nil {
		return fmt.Errorf("describe table %q: %w", r.refs[i].Name, err)
	}
	if r.described[table.Name] == nil && table.Unsafe == "" {
		r.described[table.Name] = table
		_, err = r.target(ctx, table)
	}
	return err
}

// bindRun returns nil for a run that has no rows.
func (r *resolver) bindRun(ctx context.Context, run *sdk.Rows, d destination) (*Binding, error) {
	if tables.Own(d.table) {
		return &Binding{Refusal: "its table is refused: " + ErrOwn.Error()}, nil
	}
	b, err := r.bindTable(ctx, run, d)
	if _, odd := errors.AsType[oddHeader](err); odd && run.File != nil && !run.Table.Captured() {
		return &Binding{Refusal: err.Error()}, nil
	}
	// A row may have been set aside before a rename. To hold for it would stop all that came since.
	if _, outdated := errors.AsType[unknownName](err); outdated && run.Retried {
		return &Binding{Refusal: err.Error(), KeyNames: run.Table.Key}, nil
	}
	return b, err
}

func (r *resolver) bindTable(ctx context.Context, run *sdk.Rows, d destination) (*Binding, error) {
	if err := r.doubtRemade(ctx, run, d); err != nil {
		return nil, err
	}
	table, err := r.table(ctx, run, d)
	if err != nil {
		return nil, err
	}
	found, err := r.target(ctx, table)
	if err != nil || run.Len() == 0 {
		return nil, err
	}
	b, err := r.mapping.newBinding(run.Table, d, table)
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", table.Name, r.blameHeader(run.Table, d, err))
	}
	b.Target = found
	b.selectCurrent(r.conn)
	if found.Resolves && b.Key == nil && !b.Captured {
		// Appended records have no row of their own, so the table's clause says what a repeat means.
		lenient := *found.Target
		lenient.Resolves = false
		b.Target = &Target{Target: &lenient, writes: found.writes}
	}
	return b, nil
}

func (r *resolver) table(ctx context.Context, run *sdk.Rows, d destination) (*tables.Table, error) {
	source := run.Table
	i, err := tables.Find(d.table, r.refs)
	if err != nil {
		return nil, fmt.Errorf("table %w", err)
	}
	// Two tables of one database, such as "Stock" and stock, must not meet in one here.
	exclusive := !d.chosen && source.Captured()
	if exclusive && i >= 0 {
		other, err := r.sourceOf(ctx, r.refs[i].Name)
		if err != nil {
			return nil, err
		}
		if other != "" && other != source.Name && r.mapping.Aliases[other].Table == "" {
			if r.refs[i].Name == d.table || !r.mapping.Create {
				return nil, fmt.Errorf("table %q holds the source's %q; give %q a table with an alias block", r.refs[i].Name, other, source.Name)
			}
			i = -1
		}
	}
	if i < 0 && !r.mapping.Create {
		return nil, unknownName{fmt.Errorf("table %q does not exist; make it, set create = true, or name another with an alias block", d.table)}
	}
	if i < 0 {
		if i, err = r.createFor(ctx, run, d); err != nil {
			return nil, fmt.Errorf("create table %q: %w", d.table, err)
		}
	}
	if err := r.noteTenancy(ctx, r.refs[i], run); err != nil {
		return nil, err
	}
	if exclusive {
		if err := r.assign(ctx, r.refs[i].Name, source.Name); err != nil {
			return nil, err
		}
	}
	return r.describe(ctx, r.refs[i])
}

func (r *resolver) describe(ctx context.Context, ref tables.Ref) (*tables.Table, error) {
	if t := r.described[ref.Name]; t != nil {
		return t, nil
	}
	t, err := r.conn.Describe(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("describe table %q: %w", ref.Name, err)
	}
	if t.Unsafe != "" {
		return nil, fmt.Errorf("table %q %s", ref.Name, t.Unsafe)
	}
	r.described[ref.Name] = t
	return t, nil
}

// noteTenancy records that the block loads a table, and warns if a mirror finds rows there.
func (r *resolver) noteTenancy(ctx context.Context, local tables.Ref, run *sdk.Rows) error {
	hadRows, err := r.register.note(ctx, r.conn, local, run.Table)
	if hadRows && r.mapping.Mirror && run.First && run.Table.Captured() {
		r.block.Env.Log.Warn("the table had rows before its first copy, and keeps any that the source does not have; "+
			"xflow verify lists them, and with --repair --delete-extra it removes them", "table", local.Name)
	}
	return err
}

// sourceOf returns the table of this origin's that a local one has had, or "".
func (r *resolver) sourceOf(ctx context.Context, local string) (string, error) {
	if r.sources == nil {
		var err error
		if r.sources, err = r.register.sources(ctx, r.conn, r.origin); err != nil {
			return "", err
		}
	}
	return r.sources[tables.ID(local)], nil
}

// assign records that a local table holds one of this origin's.
func (r *resolver) assign(ctx context.Context, local, source string) error {
	if other, err := r.sourceOf(ctx, local); err != nil || other == source {
		return err
	}
	r.sources[tables.ID(local)] = source
	return r.register.setSource(ctx, r.conn, r.origin, local, source)
}
