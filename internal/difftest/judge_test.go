package difftest

import (
	"slices"
	"testing"
)

// TestASpoiltTargetFails shows that the comparison can fail: something other
// than xflow changes the target, so xflow has nothing to announce.
func TestASpoiltTargetFails(t *testing.T) {
	lab := newLab(t, *program, Modes["changes"])
	for kind, spoiler := range map[Kind]string{
		SQLite:   "DELETE FROM t1",
		Postgres: "UPDATE t1 SET x = x + 0.01",
		MySQL:    "UPDATE t1 SET s = 'A'",
	} {
		c := &Case{Pair: Pair{Kinds: [2]Kind{SQLite, kind}}, mode: Modes["changes"], tables: []table{{name: "t1", text: "s"}}, steps: []step{
			{statements: []string{"INSERT INTO t1 (id, s, x) VALUES (1, 'a', 1.5)"}},
			{action: catchUp},
			{end: target, statements: []string{spoiler}},
		}}
		result, err := lab.Run(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		if f := result.Failure; f == nil || f.Symptom != Unannounced || f.steps != len(c.steps) {
			t.Errorf("%s: after %q the failure is %v", kind, spoiler, f)
		}
	}
}

func TestARowSetAsideExcusesLittle(t *testing.T) {
	c := &Case{tables: []table{{name: "parent"}, {name: "child", reference: reference{parent: "parent"}}}}
	missing := func(table, id, ref string) difference {
		return difference{table, id, [2]row{{"id": id, "ref": ref}, nil}}
	}
	extra := func(table, id string) difference { return difference{table, id, [2]row{nil, {"id": id}}} }
	differences := []difference{
		missing("child", "1", "1"), missing("child", "2", "2"),
		missing("parent", "1", null), missing("parent", "2", null), extra("parent", "3"), extra("parent", "4"),
	}
	for op, want := range map[string][]string{
		"insert": {"child 2", "parent 2", "parent 3", "parent 4"},
		"update": {"child 2", "parent 2", "parent 4"},
	} {
		var got []string
		for _, d := range withoutAside(c, differences, []asideRow{{table: "parent", op: op, values: row{"id": "1"}}}) {
			got = append(got, d.table+" "+d.key)
		}
		if !slices.Equal(got, want) {
			t.Errorf("an %s of parent 1 leaves %q, want %q", op, got, want)
		}
	}
}
