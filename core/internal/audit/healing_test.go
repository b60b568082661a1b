package audit_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/sdk"
)

// missed makes a target as if it had missed the insert of a parent and its child, the delete of another pair, and an update.
const missed = `
	DELETE FROM children WHERE id = 3; DELETE FROM parents WHERE id = 3;
	INSERT INTO parents VALUES (4, 'four'); INSERT INTO children VALUES (4, 4);
	UPDATE notes SET note = 'stale'`

func TestHealingSendsOnlyWhatDiffersInTheTablesAskedFor(t *testing.T) {
	w := newWorld(t, files)
	w.once()
	w.exec("b", missed)
	w.ask(".ask", sdk.Doubt{Table: "parents"}, sdk.Doubt{Table: "children"})
	log := w.once()
	w.contains(log, "peer=b tables=2 rows=6 differed=4 left=0 written=2 deleted=2", "peer=c tables=2 rows=6 differed=0 left=0 written=0 deleted=0")
	w.lacks(log, "set aside")
	w.wantDoubts(0)
	if note := w.text("b", `SELECT note FROM notes`); note != "stale" {
		t.Fatalf("a table that was not asked for has %q", note)
	}

	w.ask(".ask", sdk.Doubt{})
	w.once()
	w.wantRight("b", "c")
	w.wantDoubts(0)
	if healed := w.summary("b").Healed; healed != 5 {
		t.Errorf("%d rows are counted as healed", healed)
	}
}

func TestHealingFreesAUniqueValueThatAMissingParentNeeds(t *testing.T) {
	w := newWorld(t, files)
	w.once()
	w.exec("b", `UPDATE parents SET id = 9 WHERE id = 3; UPDATE children SET id = 9, parent = 9 WHERE id = 3`)
	w.ask(".ask", sdk.Doubt{})
	w.once()
	w.wantRight("b")
	w.wantDoubts(0)
}

func TestRecipientThatIsAwayIsHealedLaterAndDelaysNoOther(t *testing.T) {
	w := newWorld(t, files)
	w.once()
	w.exec("b", missed)
	w.exec("c", missed)
	w.ask(".ask", sdk.Doubt{})
	w.once("a", "b")
	w.wantRight("b")
	w.wantDoubts(1)

	// The ask and the proof so far have outlasted the run.
	before := len(w.Logged())
	w.Transport = &embedded.Transport{}
	back := w.away("c")
	w.start("a", "b")
	w.exec("a", `INSERT INTO notes VALUES (2, 'later')`)
	w.Await("the stream to flow", func() bool { return w.isRight("b") })
	back()
	w.start("c")
	w.Await("the doubt to end", func() bool { return len(w.doubts()) == 0 })
	w.wantRight("c")
	w.lacks(w.Logged()[before:], "peer=b tables=")
}

func TestRetiringTheLastRecipientThatIsOwedEndsTheDoubt(t *testing.T) {
	w := newWorld(t, files)
	w.once()
	w.ask(".ask", sdk.Doubt{Table: "notes"})
	w.away("c")
	w.start("a", "b")
	w.Await("b to be proved", func() bool { return len(w.doubts()) == 1 && w.doubts()[0].ProvedAt("b") })
	_, err := w.Store("a").Ask([]byte(`{"action": "` + node.Retire + `", "recipient": "c"}`))
	w.Check(err)
	w.Await("the doubt to end", func() bool { return len(w.doubts()) == 0 })
}

func TestAskDuringAComparisonIsNotEndedByIt(t *testing.T) {
	w := newWorld(t, files)
	w.once()
	w.exec("b", `UPDATE notes SET note = 'stale'`)
	w.ask(".nag", sdk.Doubt{Table: "notes"})
	if passes := strings.Count(w.once(), "peer=b tables="); passes > 4 {
		t.Errorf("a single run made %d passes", passes)
	}
	w.wantRight("b")
	w.wantDoubts(1)

	w.Remove("a.db.nag")
	w.once()
	w.wantDoubts(0)
}

func TestStreamThatCannotBeComparedGetsOneFreshCopy(t *testing.T) {
	w := newWorld(t, strings.Replace(files, `"asking"`, `"opaque"`, 1))
	w.once()
	w.exec("b", `UPDATE notes SET note = 'stale'`)
	w.ask(".ask", sdk.Doubt{Table: "notes"})
	w.contains(w.once(), "sending a fresh copy")
	w.wantRight("b")
	w.lacks(w.once(), "sending a fresh copy")
	w.wantDoubts(1)
	w.contains(w.doubts()[0].Unhealed, "b: it was sent a fresh copy")
}

func TestTableThatIsNotFollowedCostsNoFreshCopy(t *testing.T) {
	w := newWorld(t, files)
	w.exec("a", `CREATE TABLE scrap (n INTEGER)`)
	w.once()
	w.ask(".ask", sdk.Doubt{})
	w.lacks(w.once(), "sending a fresh copy")
	if list := w.doubts(); len(list) != 1 || list[0].Table != "scrap" {
		t.Fatalf("the doubts are %+v", list)
	}
}

func TestHealingDeletesNothingThatMayBeTheOnlyCopy(t *testing.T) {
	const theirs = `INSERT INTO notes VALUES (7, 'theirs')`
	for name, c := range map[string]struct {
		before, after string
		behind        bool
		reason        string
	}{
		"there before the pipeline": {before: theirs, reason: "--delete-extra"},
		"lost by the source":        {after: theirs, behind: true, reason: "the only copy of 1 row"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, files)
			w.exec("b", "SELECT 1;"+c.before)
			w.once()
			w.exec("b", `UPDATE notes SET note = 'stale' WHERE id = 1;`+c.after)
			w.ask(".ask", sdk.Doubt{Table: "notes", Behind: c.behind})
			w.once()
			if notes := w.text("b", `SELECT note FROM notes ORDER BY id`); notes != "right theirs" {
				t.Fatalf("the notes are %q", notes)
			}
			w.wantDoubts(1)
			w.contains(w.doubts()[0].Unhealed, c.reason)
			w.lacks(w.once(), "a healing has ended")
		})
	}
}
