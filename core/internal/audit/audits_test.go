package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
)

func audited(settings string) string {
	return strings.Replace(files, "# AUDIT", "audit {\n"+settings+"\n}", 1)
}

// makeDue moves the last audit of each stream a day into the past.
func (w world) makeDue() {
	for _, recipient := range []string{"b", "c"} {
		audits := w.Store("a").Audits(w.Route().Task, recipient)
		run, err := audits.Run()
		w.Check(err)
		run.Began -= 24 * 3600e6
		w.Check(audits.Save(run))
	}
}

func drift(s store.AuditSummary) (text string) {
	for _, f := range s.Notable {
		text += fmt.Sprintf("%s %d %d %d; ", f.Table, f.Missing, f.Extra, f.Different)
	}
	return text
}

func TestAuditRunsWhenDueAndItsDriftStandsUntilTheNext(t *testing.T) {
	w := newWorld(t, audited(`every = "6h"`))
	w.contains(w.once(), `msg="an audit has ended"`)
	w.exec("b", missed)
	w.lacks(w.once(), "audit")

	w.makeDue()
	w.once()
	if got := drift(w.summary("b")); got != "children 1 1 0; notes 0 0 1; parents 1 1 0; " || drift(w.summary("c")) != "" || w.isRight("b") {
		t.Fatalf("the drift is %q", got)
	}

	w.Configure(audited("every = \"6h\"\nrepair = true"))
	w.makeDue()
	w.contains(w.once(), `msg="an audit has repaired a table" node=a task=p/asking peer=b table=notes missing=0 extra=0 different=1 left=0`)
	w.wantRight("b")
	if s := w.summary("b"); drift(s) != "" || s.Audited != 5 {
		t.Fatalf("got %+v", s)
	}
}

func TestCalendarCountsFromTheFirstRun(t *testing.T) {
	w := newWorld(t, audited("schedule = \"0 2 29 2 *\"\nzone = \"Asia/Shanghai\""))
	w.lacks(w.once(), "audit")
	audits := w.Store("a").Audits(w.Route().Task, "b")
	w.Check(audits.Save(store.AuditRun{Began: w.summary("b").Began - 9*366*24*3600e6}))
	log := w.once()
	w.contains(log, "peer=b tables=3")
	w.lacks(log, "peer=c tables=")
}

func TestTableThatFailsKeepsNoOtherFromItsAudit(t *testing.T) {
	w := newWorld(t, audited(`every = "6h"`))
	w.once()
	w.exec("b", `ALTER TABLE parents RENAME COLUMN name TO title; UPDATE notes SET note = 'stale'`)
	w.makeDue()
	w.once()
	s := w.summary("b")
	w.contains(s.Failure, `table "parents"`)
	w.contains(drift(s), "notes 0 0 1")

	// Only that table is tried again.
	w.exec("b", `ALTER TABLE parents RENAME COLUMN title TO name`)
	w.contains(w.once(), "peer=b tables=1 ")
	if later := w.summary("b"); later.Failure != "" || later.Ended <= s.Ended {
		t.Fatalf("got %+v", later)
	}
}

func TestAuditOfARecipientThatIsAwayIsShownAndResumed(t *testing.T) {
	w := newWorld(t, audited(`every = "6h"`))
	w.once("a", "b")
	w.contains(w.summary("c").Failure, "c does not answer")
	w.contains(w.once(), "peer=c tables=3")
	if s := w.summary("c"); s.Failure != "" || s.Underway {
		t.Fatalf("got %+v", s)
	}
}

func TestEditedAuditIsTakenUpWithNoRestart(t *testing.T) {
	w := newSmallWorld(t, files)
	isRight := func() bool { return w.text("b", `SELECT note FROM notes`) == "right" }
	nodes := w.start("a", "b")
	w.Await("the first copy", isRight)
	w.exec("b", `UPDATE notes SET note = 'stale'`)
	reload := func(hcl string) {
		w.Configure(onlyToB(hcl))
		for _, n := range nodes {
			w.Check(n.Reload(t.Context(), w.options(n.Name())))
		}
	}
	reload(audited(`every = "6h"`))
	w.Await("the drift", func() bool { return drift(w.summary("b")) == "notes 0 0 1; " })
	reload(audited("every = \"10ms\"\nrepair = true"))
	w.Await("its repair", func() bool { return drift(w.summary("b")) == "" })
	if !isRight() {
		t.Error("the drift has ended, and the row is not repaired")
	}
	w.lacks(w.Logged(), "stopping a pipeline")
}
