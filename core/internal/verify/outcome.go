package verify

import "cmp"

// Counts are the rows that have drifted, by their [Kind].
type Counts struct {
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
}

// Total returns their sum.
func (c Counts) Total() int64 { return c.Missing + c.Extra + c.Different }

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{Missing: c.Missing + d.Missing, Extra: c.Extra + d.Extra, Different: c.Different + d.Different}
}

// Counts divides the rows that differ by their kind.
func (r *Result) Counts() Counts { return r.counts() }

func (r *Result) counts() Counts {
	extra := min(max(r.extra, 0), r.Differing)
	missing := min(max(r.missing, 0), r.Differing-extra)
	return Counts{Missing: missing, Extra: extra, Different: r.Differing - extra - missing}
}

// The reasons for which a table is not compared with a load.
const (
	NoKey    = "it has no key"
	NoTables = "this load has no tables"
	// OfChanges is for a table that is filtered, or keyed, by old or meta.time.
	OfChanges = "its target has its changes, and not its rows"
)

// An Outcome is what has become of one table, in all the loads of a recipient.
type Outcome struct {
	// Compared is set if any load was, and Skipped says why one was not.
	Compared bool
	Skipped  string
	// Rows counts the source's.
	Rows int64
	// Found is the drift that there was, and Left what was last seen of it.
	Found, Left Counts
	// Kept and Others are as in a [Result]. Unsure counts the rows that differed each time
	// that they were compared, and were being written.
	Kept, Others, Unsure int64
	// Deletes counts the rows that a repair may delete, and was not allowed to.
	Deletes int64
	// Behind is set if that is because the source has gone back.
	Behind bool
	Cost
}

// Proved reports whether every load has just the source's rows.
func (o Outcome) Proved() bool {
	return o.Compared && o.Skipped == "" && o.Left.Total()+o.Others+o.Unsure == 0
}

func (o Outcome) plus(p Outcome) Outcome {
	return Outcome{
		Compared: o.Compared || p.Compared, Skipped: cmp.Or(o.Skipped, p.Skipped), Rows: max(o.Rows, p.Rows),
		Found: o.Found.Plus(p.Found), Left: o.Left.Plus(p.Left),
		Kept: o.Kept + p.Kept, Others: o.Others + p.Others, Unsure: o.Unsure + p.Unsure, Deletes: o.Deletes + p.Deletes,
		Behind: o.Behind || p.Behind, Cost: o.Plus(p.Cost),
	}
}

// A Cost is what comparing and repairing have sent.
type Cost struct {
	// MessageBytes is the size of the comparisons' packets, both ways.
	MessageBytes int64
	// Written and Deleted count the repairs' records, and RepairBytes is their size before the wire stages.
	Written, Deleted, RepairBytes int64
}

// Plus returns the sum of two costs.
func (c Cost) Plus(d Cost) Cost {
	return Cost{
		MessageBytes: c.MessageBytes + d.MessageBytes,
		Written:      c.Written + d.Written, Deleted: c.Deleted + d.Deleted, RepairBytes: c.RepairBytes + d.RepairBytes,
	}
}

// Outcomes returns what [Verifier.Run] has left of each table's drift, by the table's name.
func Outcomes(reports []TableReport) map[string]Outcome {
	outcomes := map[string]Outcome{}
	for _, r := range reports {
		outcomes[r.SourceTable()] = outcomes[r.SourceTable()].plus(Outcome{Compared: r.Skipped == "", Skipped: r.Skipped, Left: r.left})
	}
	return outcomes
}
