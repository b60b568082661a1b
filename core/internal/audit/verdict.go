package audit

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// covers reports whether a doubt is about a table, alone or among all.
func covers(d store.Doubt, table string) bool {
	return d.File == "" && (d.Table == "" || d.Table == table)
}

// findings are what a pass has learnt.
type findings struct {
	// listed names all the source's tables, and tables are those that the pass covered.
	listed []string
	tables []*table
	// unfollowed names those that are in doubt for as long as they stay as they are.
	unfollowed []string
}

// A verdict says why a doubt is not disproved. The zero value says that it is.
type verdict struct {
	reason string
	// final is set if another pass would do no better, and copy if a fresh copy is all that can help.
	final, copy bool
}

// urgency puts first the verdict that decides what is done next.
func (v verdict) urgency() int {
	switch {
	case v.reason == "":
		return 0
	case v.copy:
		return 3
	case !v.final:
		return 2
	}
	return 1
}

func (f findings) judge(d store.Doubt) (worst verdict) {
	if d.File != "" {
		return verdict{reason: "it is a file", copy: true}
	}
	if d.Table != "" && !slices.Contains(f.listed, d.Table) {
		return verdict{reason: "the source no longer has the table; check what the target has of it, and dismiss the doubt", final: true}
	}
	judged := 0
	for _, t := range f.tables {
		if !covers(d, t.name) {
			continue
		}
		judged++
		// A table that is not followed has missed no more than before, and has a doubt of its own.
		if d.Table == "" && t.Skipped == verify.NoKey && slices.Contains(f.unfollowed, t.name) {
			continue
		}
		v := t.verdict()
		if v.urgency() > worst.urgency() {
			worst = v
			worst.reason = fmt.Sprintf("table %q: %s", t.name, v.reason)
		}
	}
	if (d.Table == "" && judged < len(f.listed)) || (d.Table != "" && judged == 0) {
		return verdict{reason: "it has not been compared"}
	}
	return worst
}

func (t *table) verdict() verdict {
	left := t.Left.Total()
	switch {
	case t.err != nil:
		return verdict{reason: t.err.Error()}
	case t.Proved():
		return verdict{}
	case t.Skipped != "":
		return verdict{reason: t.Skipped, copy: true}
	case left > t.Kept+t.Deletes:
		return verdict{reason: rows(left-t.Kept-t.Deletes) + " could not be repaired; see what the target has set aside"}
	case t.Unsure > 0:
		return verdict{reason: rows(t.Unsure) + " kept changing at the target"}
	case t.Kept > 0:
		return verdict{final: true, reason: "the source lacks " + rows(t.Kept) +
			" that may have been there before the pipeline; xflow verify --repair --delete-extra deletes such rows"}
	case t.Deletes > 0:
		return verdict{final: true, reason: "the source may have gone back or been replaced, so the target may have the only copy of " + rows(t.Deletes) +
			"; xflow verify lists such rows, and --repair deletes them"}
	}
	return verdict{final: true, reason: "the target has " + rows(t.Others) + " that the source lacks, and that may be another's; check the table, and dismiss the doubt"}
}

func rows(n int64) string { return terminal.Count(n, "row") }

// prove ends, as far as this recipient is concerned, the doubts that a pass has disproved. They were read before it began.
func (s *stream) prove(found findings, past []store.Doubt) error {
	disproved := slices.DeleteFunc(slices.Clone(past), func(d store.Doubt) bool { return found.judge(d).reason != "" })
	return s.doubts.Prove(disproved, s.name, s.to.Peers())
}

// A tally adds up some tables.
type tally struct {
	tables       int
	rows, mended int64
	found, left  verify.Counts
	cost         verify.Cost
}

func sum(tables []*table) (total tally) {
	for _, t := range tables {
		total.tables++
		total.rows += t.Rows
		total.mended += t.mended()
		total.found = total.found.Plus(t.Found)
		total.left = total.left.Plus(t.Left)
		total.cost = total.cost.Plus(t.Cost)
	}
	return total
}

// attrs describes it for the log.
func (t tally) attrs(took time.Duration) []any {
	return []any{
		"tables", t.tables, "rows", t.rows, "differed", t.found.Total(), "left", t.left.Total(),
		"written", t.cost.Written, "deleted", t.cost.Deleted,
		"comparison_bytes", t.cost.MessageBytes, "repair_bytes", t.cost.RepairBytes, "took", terminal.Took(took),
	}
}

// logTables writes a line for each table in which rows were mended.
func logTables(log *slog.Logger, message string, tables []*table) {
	for _, t := range tables {
		if t.mended() > 0 {
			log.Info(message, "table", t.name, "missing", t.Found.Missing, "extra", t.Found.Extra, "different", t.Found.Different, "left", t.Left.Total())
		}
	}
}
