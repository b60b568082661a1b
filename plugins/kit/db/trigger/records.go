package trigger

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
)

// claimRecord gives a table its record and its triggers. One that has been renamed takes
// over those of its old name, so that its waiting changes are sent under the new one.
func (in *installer) claimRecord(x *inspection) {
	tag := x.watch.Tag
	x.record = in.records[tag]
	x.triggers = in.claim(tag)
	delete(in.records, tag)
	if x.record == nil {
		x.record = in.at.block.newRecord(tag)
	} else if x.record.Table != "" {
		return
	}
	old := in.formerRecord(x)
	if old == nil {
		return
	}
	r := *old
	r.Tag, r.Left = tag, x.record.Left
	r.FormerNames = x.record.FormerNames
	r.Former = map[string]int64{}
	maps.Copy(r.Former, old.Former)
	x.record, x.renamedFrom = &r, old.Tag
	in.succeeded = append(in.succeeded, old.Tag)
	x.triggers = append(x.triggers, in.claim(old.Tag)...)
}

// formerRecord returns the record whose triggers are on a table, if no table has its name now.
func (in *installer) formerRecord(x *inspection) *buffer.Record {
	for _, t := range in.installed {
		if t.On != x.Local.SQL {
			continue
		}
		tag, _, _ := strings.Cut(strings.TrimPrefix(t.Name, in.at.block.prefix), "_")
		r := in.records[tag]
		taken := slices.ContainsFunc(in.plan.Units, func(u *snapshot.Unit) bool { return buffer.TagOf(u.Sent.Name) == tag })
		if r != nil && !taken && slices.Contains(r.Triggers, t.Name) {
			return r
		}
	}
	return nil
}

// finish removes the triggers of the tables that are no longer captured. Their records stay,
// with only what tells the table again, since one that returns has missed changes meanwhile.
func (in *installer) finish(ctx context.Context) error {
	if err := in.guard(ctx); err != nil {
		return err
	}
	if err := dropTriggers(ctx, in.at.conn, slices.DeleteFunc(in.installed, func(t buffer.Installed) bool { return t.Foreign })); err != nil {
		return err
	}
	if err := in.retireInlets(ctx); err != nil {
		return err
	}
	for _, tag := range slices.Sorted(maps.Keys(in.records)) {
		r := in.records[tag]
		name := r.Table
		if name == "" {
			continue
		}
		in.at.block.env.Log.Warn("the table is no longer captured under this name, and a target keeps the rows that it has", "table", name)
		left := in.at.block.newRecord(tag)
		left.Left = name
		left.SentAs, left.FormerNames = r.SentAs, r.FormerNames
		if !slices.Contains(in.succeeded, tag) {
			left.Columns = r.Columns
			if r.Marks != nil {
				left.Marks = &buffer.Marks{Identity: r.Marks.Identity}
			}
		}
		if err := in.at.register.Put(ctx, in.at.conn, left); err != nil {
			return err
		}
	}
	return nil
}

// retireInlets empties and drops those that no trigger writes to any more.
func (in *installer) retireInlets(ctx context.Context) error {
	var keep []string
	if in.at.block.options.Inlets {
		keep = slices.Collect(maps.Keys(in.at.watched))
	}
	if err := in.at.queue.gather(ctx); err != nil {
		return err
	}
	return dropInlets(ctx, in.at.conn, in.at.block.name, keep)
}
