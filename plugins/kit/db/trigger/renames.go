package trigger

import (
	"cmp"
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
)

// A transform that names a table, as a mask does, no longer applies once that is renamed.
// So a table's runs carry the names that its rows had before, for xflow to check.

// noteRenames stores the former names of each table that has another's triggers. It comes before
// any triggers are replaced, since a new table of the old name takes these away.
func (in *installer) noteRenames(ctx context.Context) error {
	owners := map[string]buffer.Record{}
	for _, r := range in.records {
		for _, name := range r.Triggers {
			owners[name] = *r
		}
	}
	tags := map[string]string{}
	for _, u := range in.plan.Units {
		tags[u.Local.SQL] = buffer.TagOf(u.Sent.Name)
	}
	for _, t := range in.installed {
		owner, owned := owners[t.Name]
		tag, planned := tags[t.On]
		if !owned || !planned || owner.Tag == tag {
			continue
		}
		if in.records[tag] == nil {
			in.records[tag] = in.at.block.newRecord(tag)
		}
		if r := in.records[tag]; inheritNames(r, owner) {
			if err := in.at.register.Put(ctx, in.at.conn, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// inheritNames adds to r's former names all those of another record, and reports whether any was new.
func inheritNames(r *buffer.Record, from buffer.Record) bool {
	names := capture.MergeNames(r.FormerNames, from.FormerNames, []string{cmp.Or(from.SentAs, from.Table, from.Left)})
	grown := len(names) > len(r.FormerNames)
	r.FormerNames = names
	return grown
}
