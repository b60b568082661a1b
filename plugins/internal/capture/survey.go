package capture

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/snapshot"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/plugins/internal/versions"
	"github.com/xflow-etl/xflow/sdk"
)

// A site is the database as the last survey left it.
type site struct {
	buffer   tables.Ref
	register buffer.Register
	// store is nil unless the pipeline has versions.
	store *versions.Store
	// watched holds the tables by their tags.
	watched map[string]*watched
	shape   string
	checked time.Time
	// copied is set once every table has had the copy that its record asks for.
	copied bool
}

// A watched is a table that has its triggers.
type watched struct {
	*snapshot.Unit
	record *buffer.Record
	index  *versions.Index
}

func tagOf(sent string) string { return tables.ID(sent)[:12] }

// checkShape drops the site if the database's tables or triggers have changed.
func (s *source) checkShape(ctx context.Context, conn buffer.Conn) error {
	shape, err := conn.Shape(ctx)
	if s.site.checked = time.Now(); shape != s.site.shape {
		s.site = nil
	}
	return err
}

// survey gives each table the triggers that it should have, unless there is a site.
func (s *source) survey(ctx context.Context, conn buffer.Conn) (err error) {
	if s.site != nil {
		return nil
	}
	at := &site{watched: map[string]*watched{}, checked: time.Now()}
	// It is taken first, so that no change can slip between it and the survey.
	if at.shape, err = conn.Shape(ctx); err != nil {
		return err
	}
	units, err := s.plan(ctx, conn)
	if err != nil {
		return err
	}
	fresh, err := s.furnish(ctx, conn, at)
	if err != nil {
		return err
	}
	records, err := at.register.Records(ctx, conn)
	if err != nil {
		return err
	}
	in := &installer{source: s, conn: conn, at: at, author: s.author(records), fresh: fresh}
	if in.installed, err = conn.Triggers(ctx, s.prefix); err != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(r *buffer.Record) bool { return r.Buffer != s.name })
	for _, u := range units {
		w := &watched{Unit: u, index: versions.NewIndex(u.Local, u.Local.Key())}
		w.record = &buffer.Record{Node: s.env.Node, Pipeline: s.env.Pipeline, Buffer: s.name, Tag: tagOf(u.Sent.Name)}
		if i := slices.IndexFunc(records, func(r *buffer.Record) bool { return r.Tag == w.record.Tag }); i >= 0 {
			w.record = records[i]
			records = slices.Delete(records, i, i+1)
		}
		if err := in.watch(ctx, w); err != nil {
			return fmt.Errorf("capture table %q: %w", u.Local.Name, err)
		}
		u.ID, at.watched[w.record.Tag] = tables.ID(u.ID, strconv.FormatInt(w.record.Copy, 10)), w
	}
	if err := s.forget(ctx, conn, at.register, in.installed, records); err != nil {
		return err
	}
	s.site, s.copier.Units, s.busy = at, append([]*snapshot.Unit{}, units...), time.Now()
	return nil
}

// plan returns the tables, or says why one cannot be captured.
func (s *source) plan(ctx context.Context, conn buffer.Conn) (units []*snapshot.Unit, err error) {
	err = reading(ctx, conn, func() (err error) {
		units, err = s.copier.Plan(ctx, conn)
		return err
	})
	for _, u := range units {
		switch t := u.Local; {
		case t.Key() == nil:
			return nil, fmt.Errorf(`table %q has no primary key, nor a unique index on NOT NULL columns, so its changes cannot be followed; `+
				`give it one, name the other tables in tables, or set mode = "copy"`, t.Name)
		case t.Unsafe != "":
			return nil, fmt.Errorf("table %q %s", t.Name, t.Unsafe)
		}
	}
	return units, err
}

// reading runs f in a transaction, at whose end a session forgets what it has described.
func reading(ctx context.Context, conn buffer.Conn, f func() error) error {
	if err := conn.Begin(ctx, tables.ReadOnly); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return conn.Commit(ctx)
}

// furnish makes xflow's tables where they are missing, and reports whether the buffer was.
func (s *source) furnish(ctx context.Context, conn buffer.Conn, at *site) (fresh bool, err error) {
	for range 2 {
		refs, err := conn.Tables(ctx)
		if err != nil {
			return false, err
		}
		if at.buffer, _ = tables.Named(refs, s.name); at.buffer.SQL != "" || fresh {
			break
		}
		if fresh, err = true, conn.CreateBuffer(ctx, s.name); err != nil {
			return false, fmt.Errorf("create table %s, where changes wait: %w", s.name, err)
		}
	}
	if at.register.Table, err = tables.Ensure(ctx, conn, buffer.RegisterLayout); err == nil && s.env.Versioned {
		at.store, err = versions.Open(ctx, conn)
	}
	return fresh, err
}

// author returns this database's name in versions. A node may have several databases,
// and the blocks that capture one must agree.
func (s *source) author(records []*buffer.Record) string {
	if !s.env.Versioned {
		return ""
	}
	for _, r := range records {
		if r.Node == s.env.Node && r.Author != "" {
			return r.Author
		}
	}
	return s.env.Node + "/" + s.id[:4]
}

// forget removes the triggers and records of tables that are no longer captured.
func (s *source) forget(ctx context.Context, conn buffer.Conn, register buffer.Register, triggers []buffer.Installed, records []*buffer.Record) error {
	for _, t := range triggers {
		if err := conn.Alter(ctx, t.Drop); err != nil {
			return fmt.Errorf("drop trigger %s: %w", t.Name, err)
		}
	}
	for _, r := range records {
		if err := register.Remove(ctx, conn, r); err != nil {
			return err
		}
		s.env.Log.Info("a table is no longer captured", "table", r.Table)
	}
	return nil
}

// Detach implements [sdk.Detacher].
func (s *source) Detach(ctx context.Context, force bool) error {
	if s.link.Absent() {
		return nil
	}
	return s.use(ctx, func(conn buffer.Conn) error {
		s.site = nil
		refs, err := conn.Tables(ctx)
		if err != nil {
			return err
		}
		ref, found := tables.Named(refs, s.name)
		if found && !force {
			if list, err := buffer.List(ctx, conn, ref, "", 1); err != nil {
				return err
			} else if len(list) > 0 {
				return fmt.Errorf("%s holds changes that have not been sent; send them with xflow run --once, or give them up with --force", s.name)
			}
		}
		if err := s.forgetAll(ctx, conn); err != nil {
			return err
		}
		if found {
			if err := conn.DropBuffer(ctx, ref); err != nil {
				return fmt.Errorf("drop table %s: %w", s.name, err)
			}
		}
		return tables.Tidy(ctx, conn)
	})
}

func (s *source) forgetAll(ctx context.Context, conn buffer.Conn) error {
	triggers, err := conn.Triggers(ctx, s.prefix)
	if err != nil {
		return err
	}
	var register buffer.Register
	if register.Table, err = tables.Existing(ctx, conn, buffer.RegisterLayout); err != nil {
		return err
	}
	records, err := register.Records(ctx, conn)
	if err != nil {
		return err
	}
	return s.forget(ctx, conn, register, triggers, slices.DeleteFunc(records, func(r *buffer.Record) bool { return r.Buffer != s.name }))
}

// layoutOf returns what a record keeps of a table.
func layoutOf(t *tables.Table) (columns []sdk.Column, key []string) {
	for _, c := range t.Columns {
		columns = append(columns, c.Column)
	}
	for _, c := range t.Key() {
		key = append(key, c.Name)
	}
	return columns, key
}

func describes(r *buffer.Record, t *tables.Table) bool {
	columns, key := layoutOf(t)
	return r.Table == t.Name && slices.Equal(r.Columns, columns) && slices.Equal(r.Key, key)
}
