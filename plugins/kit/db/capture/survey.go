package capture

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A site is the database as the last survey left it.
type site struct {
	buffer   tables.Ref
	register buffer.Register
	// store is nil unless the pipeline has versions.
	store *conflict.Store
	// watched holds the tables by their tags.
	watched map[string]*watched
	// renamed holds those that have had other tags, by these.
	renamed map[string][]*watched
	// spans is nil unless there is a backlog.
	spans   *buffer.Spans
	shape   string
	checked time.Time
	// copied is set once every table has had the copy that its record asks for.
	copied    bool
	witnesses witnessCheck
}

// A watched is a table that has its triggers.
type watched struct {
	*snapshot.Unit
	watch  *buffer.Watch
	record *buffer.Record
	index  *rowkey.Index
}

// tableOf returns the table that an entry is about, or nil if that is not captured.
func (at *site) tableOf(e *buffer.Entry) *watched {
	for _, w := range at.renamed[e.Tag] {
		if e.Seq <= w.record.Former[e.Tag] {
			return w
		}
	}
	return at.watched[e.Tag]
}

func (at *site) add(w *watched) {
	at.watched[w.record.Tag] = w
	for tag := range w.record.Former {
		at.renamed[tag] = append(at.renamed[tag], w)
	}
}

func tagOf(sent string) string { return tables.ID(sent)[:12] }

// checkShape drops the site if the database's tables or triggers have changed.
func (s *source) checkShape(ctx context.Context, conn buffer.Conn) error {
	shape, err := conn.Shape(ctx)
	s.site.checked = time.Now()
	if shape != s.site.shape {
		s.site = nil
	}
	return err
}

// survey gives each table the triggers that it should have, unless there is a site.
func (s *source) survey(ctx context.Context, conn buffer.Conn) (err error) {
	if s.site != nil {
		return nil
	}
	at := &site{watched: map[string]*watched{}, renamed: map[string][]*watched{}, checked: time.Now()}
	// It is taken first, so that no change can slip between it and the survey.
	if at.shape, err = conn.Shape(ctx); err != nil {
		return err
	}
	p, err := s.plan(ctx, conn)
	if err != nil {
		return err
	}
	in, err := s.newInstaller(ctx, conn, at, p)
	if err != nil {
		return err
	}
	units := []*snapshot.Unit{}
	for _, u := range p.units {
		w, err := in.watch(ctx, u)
		if err != nil {
			return fmt.Errorf("capture table %q: %w", u.Local.Name, err)
		} else if w == nil {
			continue
		}
		u.ID = tables.ID(u.ID, strconv.FormatInt(w.record.Copy, 10))
		if w.record.Recopied {
			u.RecopiedAt = w.record.Copy
		}
		units = append(units, u)
		at.add(w)
	}
	if err := in.finish(ctx); err != nil {
		return err
	}
	if len(units) == 0 && p.refusal != nil {
		return p.refusal
	}
	if err := s.env.Review(ctx, tablesTopic, p.doubts); err != nil {
		return err
	}
	s.site, s.busy = at, time.Now()
	s.copier.Units = units
	return nil
}

// own returns the records of this block.
func (s *source) own(records []*buffer.Record) []*buffer.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *buffer.Record) bool { return r.Buffer != s.name })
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
