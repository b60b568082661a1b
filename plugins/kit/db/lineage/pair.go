package lineage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A pairing has the tables and the records that have not been paired yet.
type pairing struct {
	looks   []*look
	records []*record
}

// by pairs each table and record that are the same by some evidence, unless that also fits another table.
func (p *pairing) by(same func(*look, *record) bool) {
	p.records = slices.DeleteFunc(p.records, func(r *record) bool {
		i := slices.IndexFunc(p.looks, func(l *look) bool { return same(l, r) })
		if i < 0 || slices.ContainsFunc(p.looks[i+1:], func(l *look) bool { return same(l, r) }) {
			return false
		}
		p.looks[i].before = r
		p.looks = slices.Delete(p.looks, i, i+1)
		return true
	})
}

// byNames pairs each table with the record of a name that it has had.
func (p *pairing) byNames(former map[string][]string) {
	p.by(func(l *look, r *record) bool {
		return slices.ContainsFunc(former[l.Local.Name], func(name string) bool { return asText(name) == r.Local })
	})
}

// checkPresent fails if an unpaired table has gone since it was looked at. The log then has it under a later name, and its record would be lost.
func (p *pairing) checkPresent(ctx context.Context, conn tables.Conn) error {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	for _, l := range p.looks {
		if _, exists := tables.Named(refs, l.Local.Name); !exists {
			return fmt.Errorf("table %q was renamed or dropped while it was looked at", l.Local.Name)
		}
	}
	return nil
}

// A Witness reads in a database's log the names that tables have had, by their present ones. It leaves out any that it is not sure of.
type Witness func(context.Context) (former map[string][]string, err error)

// pair gives each table the record that it had, by the best evidence first.
// prefix starts the names of the block's triggers, and witness may be nil.
func pair(ctx context.Context, conn tables.Conn, prefix string, witness Witness, records []*record, looks []*look) error {
	p := &pairing{looks: slices.Clone(looks), records: slices.Clone(records)}
	present := map[string]bool{}
	for _, l := range looks {
		present[l.record.Identity] = true
	}
	// A table that has taken the name of one that was dropped is that one rebuilt, as the targets have it under that name.
	p.by(func(l *look, r *record) bool { return r.Local == l.record.Local && !present[r.Identity] })
	p.by(func(l *look, r *record) bool { return r.sameTable(l.record) })
	p.by(func(l *look, r *record) bool { return r.Local == l.record.Local })
	p.by(func(l *look, r *record) bool { return r.Sent == l.record.Sent })
	if len(p.looks) == 0 || len(p.records) == 0 {
		return nil
	}
	// A table that still exists has only left the settings. A view may stand in for one that has been renamed.
	refs, err := conn.Tables(ctx)
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	p.records = slices.DeleteFunc(p.records, func(r *record) bool {
		ref, exists := tables.Named(refs, r.Local)
		standIn := ref.Derived && r.Identity == "" && len(r.Key) > 0
		return exists && !standIn
	})
	if witness != nil && slices.ContainsFunc(p.records, func(r *record) bool { return r.Identity == "" }) {
		former, err := witness(ctx)
		if err != nil {
			return fmt.Errorf("look for renames in the log: %w", err)
		}
		p.byNames(former)
		if err := p.checkPresent(ctx, conn); err != nil {
			return err
		}
	}
	var triggers []buffer.Installed
	if capturer, ok := conn.(buffer.Conn); ok {
		if triggers, err = capturer.Triggers(ctx, prefix); err != nil {
			return err
		}
	}
	// A table's triggers may also be on a parent that cascades to it, so it must have most of the columns too.
	p.by(func(l *look, r *record) bool {
		own := prefix + buffer.TagOf(r.Sent)
		return l.resembles(r) && slices.ContainsFunc(triggers, func(g buffer.Installed) bool { return g.On == l.Local.SQL && strings.HasPrefix(g.Name, own) })
	})
	p.by((*look).holdsRowsOf)
	return nil
}

// resembles reports whether the table has at least half of a record's columns, by name.
func (l *look) resembles(r *record) bool {
	kept := 0
	for _, c := range r.Columns {
		if l.record.index(c.Local) >= 0 {
			kept++
		}
	}
	return 2*kept >= len(r.Columns)
}
