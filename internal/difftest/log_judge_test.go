package difftest

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestOnlyXflowsRefusalsAreBlamed(t *testing.T) {
	const identity = `cannot update table "t1" because it does not have a replica identity and publishes updates`
	for _, c := range []struct {
		mode    Mode
		action  action
		refusal string
		blamed  bool
	}{
		{logMode, write, identity, true},
		{logMode, alter, "cannot alter type of a column used by a publication WHERE clause", true},
		{logMode, write, "Deadlock found when trying to get lock", true},
		{logMode, write, "duplicate key value violates unique constraint", false},
		{triggerMode, write, "Table 'db1.xflow_buffer_v1_a' doesn't exist", true},
		{triggerMode, write, "Deadlock found when trying to get lock", false},
		{triggerMode, alter, "error in trigger xflow_t1_insert after drop column", false},
	} {
		if err := blame(c.mode, c.action, []attempt{{}, {refusal: errors.New(c.refusal)}}); (err != nil) != c.blamed {
			t.Errorf("in the mode %q, %q gives %v", c.mode.Name, c.refusal, err)
		}
	}
}

func TestDoubtingEverythingDoesNotPass(t *testing.T) {
	tables := []table{{name: "parent"}, {name: "child", reference: reference{parent: "parent", onDelete: "CASCADE"}}}
	raised := map[string]string{"": "why", "parent": "why", "child": "why"}
	for kind, want := range map[Kind][]string{Postgres: {"", "child", "parent"}, MySQL: {"", "parent"}} {
		c := &Case{Pair: Pair{Kinds: [2]Kind{kind, SQLite}}, tables: tables}
		if got := slices.Sorted(maps.Keys(needlessDoubts(c, raised))); !slices.Equal(got, want) {
			t.Errorf("from %s, the needless doubts are %q", kind, got)
		}
	}

	standing := []doubt{{Table: "parent", Heal: true}, {Heal: true}, {Table: "gone", Heal: true}, {Table: "child"}}
	if got := unhealedDoubts(&Case{}, comparison{tables: []string{"parent", "child"}}, standing); !slices.Equal(got, standing[:2]) {
		t.Errorf("the unhealed doubts are %v", got)
	}

	totals := Totals{}
	for range 60 {
		totals.Add(&Result{Case: &Case{Pair: Pairs()[0]}, Announced: map[Announcement]bool{Healed: true}})
	}
	if totals.Check() == nil {
		t.Error("a run passes in which every case was healed")
	}
}

func TestARestoreExcusesOnlyExtraRowsOfItsOwnTables(t *testing.T) {
	swaps := &Case{steps: []step{{statements: []string{"ALTER TABLE spare RENAME TO blue"}}}}
	standing := []doubt{{Table: "other", Heal: true}, {Table: "blue", Heal: true, Reason: "the target may have the only copy"}, {Heal: true}}
	extra := difference{table: "blue", rows: [2]row{target: {}}}
	missing := difference{table: "blue", rows: [2]row{source: {}}}
	for _, c := range []struct {
		c                  *Case
		left               difference
		unhealed, unmended int
	}{{swaps, extra, 1, 0}, {swaps, missing, 3, 1}, {&Case{}, extra, 3, 0}} {
		last := comparison{tables: []string{"blue", "other"}, differences: []difference{c.left}}
		doubts, rows := unhealedDoubts(c.c, last, standing), unmended(c.c, last, standing)
		if !slices.Equal(doubts, standing[:c.unhealed]) || len(rows) != c.unmended {
			t.Errorf("with %v left, %v are unhealed and %v unmended", c.left, doubts, rows)
		}
	}
}

func TestALostLogMayNotPassForARestore(t *testing.T) {
	standing := []doubt{{Reason: "every table is copied again; the target may have the only copy"}}
	restores := &Case{steps: []step{{statements: []string{"DROP PUBLICATION p"}}}}
	for c, want := range map[*Case]int{{steps: []step{{action: loseLog}}}: 1, restores: 0} {
		if got := unhealedDoubts(c, comparison{}, standing); len(got) != want {
			t.Errorf("after %v, %v are unhealed", c.steps, got)
		}
	}
}

func TestLogCasesHaveWhatMakesALogHard(t *testing.T) {
	for kind, wanted := range map[Kind][]string{
		Postgres: {"SET doc", "SAVEPOINT big", "ROLLBACK PREPARED", "REPLICA IDENTITY", "DROP PUBLICATION", "_pkey"},
		MySQL:    {"SET doc", "SAVEPOINT big", "XA ROLLBACK", "ONE PHASE", "= STATEMENT", "= MINIMAL", "log_bin_compress", "DROP PRIMARY KEY"},
	} {
		var text strings.Builder
		actions := map[action]bool{}
		for seed := range uint64(60) {
			for _, s := range Generate(Pair{Kinds: [2]Kind{kind, SQLite}}, seed, logMode, nil).steps {
				text.WriteString(strings.Join(slices.Concat(s.before, s.statements, s.after), "\n"))
				actions[s.action] = true
			}
		}
		for _, part := range wanted {
			if !strings.Contains(text.String(), part) {
				t.Errorf("no case from %s has %q", kind, part)
			}
		}
		if !actions[loseLog] || !actions[switchMode] {
			t.Errorf("the cases from %s have only the actions %v", kind, actions)
		}
	}
}
