package logfeed

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// An examiner finds what has happened to a site's tables that the log does not carry, and gives each its record.
type examiner struct {
	site   *site
	ledger *ledger
	// begun is set if the first copy is whole, so that any other comes after a read of the log.
	begun  bool
	dating dating
}

// An inspection is a table as it is, and as it was.
type inspection struct {
	*followed
	marks *marks.Marks
	// before is the record of its name, or else that of the same table under another name, or nil.
	before *record
	found  marks.Finding
	// unfamiliar is set if the log's earlier changes under its name may be another table's, or have another key.
	unfamiliar  bool
	formerNames []string
	// behind is set if a target may have rows of it from before its database went back.
	behind bool
	// vouched is set if the log shows it to be a table that has just left another name, so that the rows which it lacks were deleted.
	vouched bool
}

func (x *examiner) examineAll(ctx context.Context) error {
	at := x.site
	list := make([]*inspection, len(at.followed))
	for i, t := range at.followed {
		now, err := readMarks(ctx, at.log, t.Local)
		if err != nil {
			return fmt.Errorf("capture table %q: %w", t.Local.Name, err)
		}
		list[i] = &inspection{followed: t, marks: now, before: x.ledger.records[recordKey(t.Sent.Name)]}
	}
	vanished := x.vanished(list)
	for _, in := range list {
		x.trace(in, vanished)
		if err := x.examine(ctx, in); err != nil {
			return fmt.Errorf("capture table %q: %w", in.Local.Name, err)
		}
	}
	// Whatever the marks have shown was committed before this.
	end, err := at.log.End(ctx)
	if err != nil {
		return err
	}
	at.surveyed = end
	if err := x.vouch(ctx, list, vanished); err != nil {
		return err
	}
	if x.dating, err = readDates(ctx, at.log); err != nil {
		return err
	}
	// The ledger changes only once nothing can fail, so that another survey would find the same.
	for _, r := range vanished {
		x.leave(r)
	}
	for _, in := range list {
		x.update(in, end)
	}
	x.ledger.restart = continued
	if c := x.ledger.catalog; c.Shape != at.shape {
		c.Shape = at.shape
		x.ledger.putCatalog(c)
	}
	return nil
}

// vanished returns the records whose names no table has now, or another table has taken.
func (x *examiner) vanished(list []*inspection) []*record {
	kept := map[*record]bool{}
	for _, in := range list {
		kept[in.before] = in.before != nil && !marks.Replaced(in.before.Marks, in.marks)
	}
	return slices.DeleteFunc(x.ledger.sorted(), func(r *record) bool { return kept[r] })
}

// trace finds the other names under which a table's rows may have travelled. Likeness to a table
// that left at an earlier survey is weak evidence, and only warned of.
func (x *examiner) trace(in *inspection, vanished []*record) {
	own := in.before
	in.formerNames = x.ledger.catalog.Renamed[in.Local.Name]
	if own != nil {
		in.formerNames = capture.MergeNames(in.formerNames, own.FormerNames)
		in.behind = own.Behind
	} else if len(x.ledger.records) > 0 {
		// Targets go by these, even where the record of such a name is now another table's.
		in.formerNames = capture.MergeNames(in.formerNames, in.FormerNames())
	}
	if own != nil && !own.Left && !marks.Replaced(own.Marks, in.marks) {
		return
	}
	for _, r := range vanished {
		// In another database the same identity may be a coincidence.
		alike := r.Resembles(in.Local)
		same := marks.SameTable(r.Marks, in.marks) && (alike || x.ledger.restart != otherLog)
		successor := own == nil && (slices.Contains(in.FormerNames(), r.Sent) || (alike && !r.Left && !x.succeeded(r)))
		switch {
		case r == own:
			continue
		case same && own == nil && !r.Left:
			in.before = r
			in.found = marks.NewStale(fmt.Sprintf("it used to travel under another name, as table %q", r.Sent))
		case same, successor:
			in.found = marks.NewGap(fmt.Sprintf("it may be table %q under a new name", r.Table))
		case alike && own == nil && r.Left:
			x.site.block.env.Log.Warn("the table is like one that is no longer captured; if its target has that one's rows, run xflow verify", "table", in.Local.Name, "like", r.Table)
			continue
		default:
			continue
		}
		in.formerNames = capture.MergeNames(in.formerNames, r.names())
		in.behind = in.behind || r.Behind
	}
}

// succeeded reports whether the log has shown what became of a record's table.
func (x *examiner) succeeded(r *record) bool {
	for name, former := range x.ledger.catalog.Renamed {
		if slices.Contains(former, r.Sent) && slices.ContainsFunc(x.site.followed, func(t *followed) bool { return t.Local.Name == name }) {
			return true
		}
	}
	return false
}

// vouch asks the log about the tables that have come with a past. It is called once the end of the
// log has been taken, since a reader passes over all that happened to a new table before that.
func (x *examiner) vouch(ctx context.Context, list []*inspection, vanished []*record) error {
	var unproven []string
	for _, in := range list {
		if in.inherits() && in.marks.Identity == "" {
			unproven = append(unproven, in.Local.Name)
		}
	}
	if unproven == nil {
		return nil
	}
	former, err := x.ledger.formerNames(ctx, x.site.log)
	if err != nil {
		return err
	}
	for _, in := range list {
		// One with a date that is not yet explained may have been restored.
		shown := func(r *record) bool {
			return !r.Left && !r.Making.Unexplained && slices.Contains(former[in.Local.Name], r.Table)
		}
		// A target goes by the lineage, and so may have given it the rows of some other table than the log names.
		guessed := func(r *record) bool { return !r.Left && slices.Contains(in.FormerNames(), r.Sent) && !shown(r) }
		in.vouched = slices.ContainsFunc(vanished, shown) && !slices.ContainsFunc(vanished, guessed)
	}
	// The log has one that was renamed again meanwhile only under its later name.
	return x.site.checkPresent(ctx, unproven)
}

// inherits reports whether the table is new under its name, and a target may have given it another's rows.
func (in *inspection) inherits() bool { return in.before == nil && len(in.formerNames) > 0 }

// replaced reports whether a target may have, under its name, the rows of a table that was dropped.
// A mere change of its columns or key leaves it the same table.
func (in *inspection) replaced() bool {
	r := in.before
	if r == nil {
		return in.inherits() && !in.vouched
	}
	if marks.SameTable(r.Marks, in.marks) {
		return false
	}
	return r.Left || r.Table != in.Local.Name || marks.Replaced(r.Marks, in.marks)
}

// examine finds whether a table's rows may have changed with no event to say so.
func (x *examiner) examine(ctx context.Context, in *inspection) error {
	r, t := in.before, in.Local
	switch {
	case in.inherits():
		in.found = marks.Worse(in.found, marks.NewGap("it has been renamed"))
	case r == nil:
	case r.Left:
		in.found = marks.NewGap("it was not captured under this name for a while")
	case r.Rekeyed(t):
		in.found = marks.NewGap("it has another key")
	case marks.Replaced(r.Marks, in.marks), r.Table != t.Name && !marks.SameTable(r.Marks, in.marks):
		in.found = marks.NewGap("another table has taken its place")
	default:
		return x.compare(ctx, in)
	}
	in.unfamiliar = true
	return nil
}

// compare is for a table that is the one that its record describes.
func (x *examiner) compare(ctx context.Context, in *inspection) error {
	judge := marks.Judge{
		Lapse: "the log has not recorded it all along",
		Explain: func(before, after *marks.Marks) (marks.Finding, error) {
			return x.site.log.Explain(ctx, in.Local, before, after)
		},
	}
	marked, err := judge.Compare(in.before.Marks, in.marks, in.Local)
	in.found = marks.Worse(marks.Worse(in.found, in.before.Compare(in.Local)), marked)
	return err
}

// leave notes that a record's table is no longer followed. If another has its name, update then replaces the record.
func (x *examiner) leave(r *record) {
	taken := slices.ContainsFunc(x.site.followed, func(t *followed) bool { return t.Sent.Name == r.Sent })
	if r.Left || taken {
		return
	}
	x.site.block.env.Log.Warn("the table is no longer captured under this name, and a target keeps the rows that it has", "table", r.Table)
	left := *r
	left.Left = true
	x.ledger.put(&left)
}

// update gives a table its record, and orders the copy or the healing that it needs.
func (x *examiner) update(in *inspection, end uint64) {
	var r record
	if in.before != nil {
		r = *in.before
	}
	distrusted := in.found.Effect != marks.Harmless || !keepsColumns(r.Layout, in.Local)
	if x.mend(in) {
		r.Recopied = r.Copy != 0
		r.Copy = max(time.Now().UnixMicro(), r.Copy+1)
	}
	switch {
	case in.unfamiliar && x.begun:
		r.Void = end
	case distrusted:
		r.Outdated = end
	}
	r.Sent, r.Table = in.Sent.Name, in.Local.Name
	r.Layout = r.Next(in.Local)
	r.Marks, r.FormerNames = in.marks, in.formerNames
	r.Making = x.date(in)
	r.Left, r.Behind = false, false
	in.record = in.before
	if sameRecord(in.before, &r) {
		return
	}
	in.record = &r
	x.ledger.put(&r)
	// Its changes in a transaction that was split may not be the ones that were counted.
	if s := x.ledger.position.Split; s != nil {
		delete(s.Rows, r.Sent)
	}
}

// sameRecord compares two as they would be stored. The first may be nil.
func sameRecord(a, b *record) bool {
	stored := func(r record) record {
		if len(r.Dropped) == 0 {
			r.Dropped = nil
		}
		return r
	}
	return a != nil && reflect.DeepEqual(stored(*a), stored(*b))
}

// mend asks for the healing that a table needs, and reports whether it needs a whole copy. Healing sends only
// the rows that differ, but it needs a target that has the table as it is now.
func (x *examiner) mend(in *inspection) (copies bool) {
	log := x.site.block.env.Log.With("table", in.Local.Name)
	r := in.before
	if in.behind {
		// Every table is in doubt already.
		return true
	}
	if in.found.Effect == marks.Harmless {
		if r == nil {
			log.Info("capturing changes")
		}
		return r == nil
	}
	comparable := r != nil && !r.Left && r.Sent == in.Sent.Name && r.Describes(in.Local)
	// After a restart every table is being healed.
	healed := x.ledger.restart != continued
	switch {
	case in.found.Effect != marks.Gap:
	case in.replaced():
		x.ledger.healSparing(in.Sent.Name, in.found.Cause)
		healed = true
	case !healed || !comparable:
		x.ledger.heal(in.Sent.Name, in.found.Cause)
		healed = true
	}
	if healed && comparable {
		return false
	}
	log.Info("the table is copied again", "cause", in.found.Cause)
	return true
}

// keepsColumns reports whether a table still has each column of a layout, just as it was.
func keepsColumns(l marks.Layout, t *tables.Table) bool {
	for _, was := range l.Columns {
		if c := t.Column(was.Name); c == nil || c.Column != was {
			return false
		}
	}
	return true
}
