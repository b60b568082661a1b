package trigger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// findVanished returns the records of the tables that can no longer be told by their triggers.
// Any table that appears may be one of them, renamed or rebuilt, and a target may have followed
// the rename with rows that have since been deleted. It is called before any record is claimed.
func (in *installer) findVanished(ctx context.Context) (vanished []buffer.Record, err error) {
	refs, err := in.at.conn.Tables(ctx)
	if err != nil {
		return nil, err
	}
	places := map[string]string{}
	for _, t := range in.installed {
		places[t.Name] = t.On
	}
	tags, planned := map[string]bool{}, map[string]bool{}
	for _, u := range in.plan.units {
		tags[tagOf(u.Sent.Name)] = true
		planned[u.Local.SQL] = true
	}
	for _, r := range in.records {
		own, _ := tables.Named(refs, r.Table)
		followed := slices.ContainsFunc(r.Triggers, func(name string) bool {
			on, installed := places[name]
			return installed && (on == own.SQL || (planned[on] && !tags[r.Tag]))
		})
		if !followed && len(r.Columns) > 0 {
			vanished = append(vanished, *r)
		}
	}
	slices.SortFunc(vanished, func(a, b buffer.Record) int { return cmp.Compare(a.Tag, b.Tag) })
	return vanished, nil
}

// examineNew finds whether a table that has no record may have been captured under another name.
// Likeness to one that left at an earlier survey is weak evidence, and only warned of.
func (in *installer) examineNew(x *inspection) buffer.Finding {
	earlier := ""
	for _, r := range in.vanished {
		same := r.Marks != nil && x.marks != nil && r.Marks.Identity != "" && r.Marks.Identity == x.marks.Identity
		alike := resembles(&r, x.Local)
		if same || (alike && r.Left == "") {
			inheritNames(x.record, r)
			return gap(fmt.Sprintf("it may be table %q under a new name, and has been without its triggers", cmp.Or(r.Left, r.Table)))
		}
		if alike {
			earlier = r.Left
		}
	}
	if earlier != "" {
		in.at.block.env.Log.Warn("the table is like one that is no longer captured; if its target has that one's rows, run xflow verify", "table", x.Local.Name, "like", earlier)
	}
	return buffer.Finding{}
}

// resembles reports whether a table has most of a record's columns, by name. A rebuild
// often adds, drops or retypes a few.
func resembles(r *buffer.Record, t *tables.Table) bool {
	kept := 0
	for _, c := range r.Columns {
		if t.Column(c.Name) != nil {
			kept++
		}
	}
	return 2*kept > len(r.Columns)
}
