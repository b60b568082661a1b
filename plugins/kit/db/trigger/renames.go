package trigger

import (
	"cmp"
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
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
	for _, u := range in.plan.units {
		tags[u.Local.SQL] = tagOf(u.Sent.Name)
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
	names := slices.Concat(r.FormerNames, from.FormerNames, []string{cmp.Or(from.SentAs, from.Table, from.Left)})
	slices.Sort(names)
	names = slices.Compact(names)
	grown := len(names) > len(r.FormerNames)
	r.FormerNames = names
	return grown
}

// declareFormerNames puts them in what describes the table's runs, unless the settings ask for it by its present name.
func (w *watched) declareFormerNames() {
	names := slices.DeleteFunc(slices.Clone(w.record.FormerNames), func(name string) bool { return name == w.Sent.Name })
	if len(names) > 0 && !w.Listed {
		w.Sent.SetFormerNames(names)
	}
}
