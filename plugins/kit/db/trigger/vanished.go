package trigger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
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
	for _, u := range in.plan.Units {
		tags[buffer.TagOf(u.Sent.Name)] = true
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
		same := marks.SameTable(r.Marks, x.marks)
		alike := r.Layout().Resembles(x.Local)
		if same || (alike && r.Left == "") {
			inheritNames(x.record, r)
			return marks.NewGap(fmt.Sprintf("it may be table %q under a new name, and has been without its triggers", cmp.Or(r.Left, r.Table)))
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
