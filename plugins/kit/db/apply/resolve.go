package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A resolver finds the tables for one batch. They are described afresh for each,
// since a column that was narrowed meanwhile would round without a word.
type resolver struct {
	*sink
	conn      tables.Conn
	origin    string
	refs      []tables.Ref
	described map[string]*tables.Table
	inspected map[string]*target
	// claims holds the source table that each local one has had, by its ID.
	claims map[string]string
}

// bind finds or makes the table of each run. It comes before the transaction,
// which MySQL would commit to make a table.
func (s *sink) bind(ctx context.Context, conn tables.Conn, b *sdk.Batch) (bindings []*binding, err error) {
	r := &resolver{sink: s, conn: conn, origin: b.Origin, described: map[string]*tables.Table{}, inspected: map[string]*target{}}
	if r.refs, err = conn.Tables(ctx); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	if err := r.ensureOwn(ctx); err != nil {
		return nil, err
	}
	bindings, shared := make([]*binding, len(b.Rows)), map[string]*binding{}
	for i, run := range b.Rows {
		d := s.destination(run.Table, r.refs)
		if run.Len() == 0 && (!s.Create || len(run.Table.Columns) == 0) {
			if err := r.glance(ctx, run, d); err != nil {
				return nil, err
			}
			continue
		}
		// Many small files of one layout share a binding, and so their sets.
		layout := fmt.Sprintf("%#v %#v %q", d, run.Table.Columns, run.Table.Key)
		if shared[layout] == nil {
			if shared[layout], err = r.bindRun(ctx, run, d); err != nil {
				return nil, err
			}
		}
		bindings[i] = shared[layout]
	}
	r.markExposed()
	return bindings, r.warnOfTriggers(ctx)
}

// glance inspects the table of an empty copy, if it is there, so that its triggers are
// warned of before any row fires them.
func (r *resolver) glance(ctx context.Context, run *sdk.Rows, d destination) error {
	i, _ := tables.Find(d.table, r.refs)
	if i < 0 || !run.First || !run.Table.Captured() || tables.Own(d.table) {
		return nil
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
func (r *resolver) bindRun(ctx context.Context, run *sdk.Rows, d destination) (*binding, error) {
	if tables.Own(d.table) {
		return &binding{refusal: "its table is refused: " + errOwn.Error()}, nil
	}
	b, err := r.bindTable(ctx, run, d)
	if _, odd := errors.AsType[oddHeader](err); odd && run.File != nil && !run.Table.Captured() {
		return &binding{refusal: err.Error()}, nil
	}
	// A row may have been set aside before a rename. To hold for it would stop all that came since.
	if _, outdated := errors.AsType[unknownName](err); outdated && run.Retried {
		return &binding{refusal: err.Error(), keyNames: run.Table.Key}, nil
	}
	return b, err
}

func (r *resolver) bindTable(ctx context.Context, run *sdk.Rows, d destination) (*binding, error) {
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
	b, err := r.newBinding(run.Table, d, table)
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", table.Name, r.blameHeader(run.Table, d, err))
	}
	b.target = found
	if found.Resolves && b.key == nil && !b.captured {
		// Appended records have no row of their own, so the table's clause says what a repeat means.
		lenient := *found.Target
		lenient.Resolves = false
		b.target = &target{Target: &lenient, writes: found.writes}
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
		other, err := r.claimant(ctx, r.refs[i].Name)
		if err != nil {
			return nil, err
		}
		if other != "" && other != source.Name && r.Aliases[other].Table == "" {
			if r.refs[i].Name == d.table || !r.Create {
				return nil, fmt.Errorf("table %q holds the source's %q; give %q a table with an alias block", r.refs[i].Name, other, source.Name)
			}
			i = -1
		}
	}
	if i < 0 && !r.Create {
		return nil, unknownName{fmt.Errorf("table %q does not exist; make it, set create = true, or name another with an alias block", d.table)}
	} else if i < 0 {
		if i, err = r.createFor(ctx, run, d); err != nil {
			return nil, fmt.Errorf("create table %q: %w", d.table, err)
		}
	}
	if err := r.noteTenancy(ctx, r.refs[i], run); err != nil {
		return nil, err
	}
	if exclusive {
		if err := r.claim(ctx, r.refs[i].Name, source.Name); err != nil {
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
	} else if t.Unsafe != "" {
		return nil, fmt.Errorf("table %q %s", ref.Name, t.Unsafe)
	}
	r.described[ref.Name] = t
	return t, nil
}

// claimant returns the table of this origin's that a local one has had, or "".
func (r *resolver) claimant(ctx context.Context, local string) (string, error) {
	if own := r.own.names; r.claims == nil {
		r.claims = map[string]string{}
		query := tables.Statement(own.Select, " WHERE feed = ").Value(nil, r.id(r.origin))
		err := r.conn.Query(ctx, query, own.Columns, func(row []sdk.Value) error {
			r.claims[row[1].String()] = row[2].String()
			return nil
		})
		if err != nil {
			return "", fmt.Errorf("read %s: %w", own.Name, err)
		}
	}
	return r.claims[tables.ID(local)], nil
}

func (r *resolver) claim(ctx context.Context, local, source string) error {
	if other, err := r.claimant(ctx, local); err != nil || other == source {
		return err
	}
	r.claims[tables.ID(local)] = source
	return putOwn(ctx, r.conn, r.own.names, []sdk.Value{r.id(r.origin), sdk.Text(tables.ID(local)), sdk.Raw(sdk.TypeBytes, []byte(source))})
}
