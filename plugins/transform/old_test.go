package transform

import (
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

func TestMapReadsTheOldRow(t *testing.T) {
	outcomes(t, Map(), given{"set": exprs("n", `row.n - old["N"]`)}, `
		insert 1 east 5 => insert 1 east -
		update 1 east 7 was 1 east 5 => update 1 east 2 was 1 east ?
		update 1 east 7 was 1 ? ? => aside n: set "n": the change does not say what this value was before
		update 1 east ? => update 1 east ?
		update 1 east 7 => aside n: set "n": the change does not say
		delete 1 east 5 => delete 1 east 0
		delete 1 ? ? => delete 1 ? ?
		truncate ? ? ? => truncate ? ? ?`)
	outcomes(t, Map(), given{"set": exprs("shop", `old == null ? "new" : jsonencode(old)`, "n", `try(old.n, old.id, -1) + lookup(old, "none", 0)`)}, `
		insert 1 east 5 => insert 1 new -
		update 2 west 7 was 1 east 5 => update 2 {"id":1,"shop":"east","n":5} 5 was 1 ? ?`)
	outcomes(t, Map(), given{"set": exprs("n", `try(old.n, old.id)`)}, `update 3 east 7 => update 3 east 3`)
}

func TestConditionsOnTheOldRow(t *testing.T) {
	outcomes(t, Filter(), where(`meta.op != "update" || old.n != row.n`), `
		insert 1 east 5 => insert 1 east 5
		update 1 east 6 was 1 east 5 => update 1 east 6 was 1 east 5
		update 1 west 5 was 1 east 5 => none
		update 1 west 5 => aside n: the change does not say
		delete 1 east 5 => delete 1 east 5`)
	outcomes(t, Validate(), given{"rules": exprs("n fell", `row.n >= old.n`)}, `
		insert 1 east 5 => insert 1 east 5
		update 1 east 6 was 1 east 5 => update 1 east 6 was 1 east 5
		update 1 east 4 was 1 east 5 => aside n: n fell
		update 1 east 4 => aside n: rule "n fell": the change does not say`)
}

func TestMapReadsTheTimeOfAChange(t *testing.T) {
	transform, _ := start(t, Map(), given{"set": exprs("at", `meta.time`, "op", `meta.op`, "twice", `row.n * 2`)})
	run := sales("insert 1 east 5")
	run.Table.SetCaptured(true)
	row := run.Collect()[0].Clone()
	row.Version.Clock = time.Date(2026, 1, 5, 8, 30, 0, 250_000_000, time.UTC).UnixMicro()
	run.Append(row)
	out := apply(t, transform, run)
	if got := lines(out); got[0] != "insert 1 east 5 ? insert 10" || got[1] != "insert 1 east 5 2026-01-05T08:30:00.25Z insert 10" {
		t.Errorf("a copied row and a change become %q", got)
	}

	later, _ := start(t, Map(), given{"set": exprs("day", `dateof(row.at)`)})
	columns := apply(t, later, out).Table.Columns
	for _, c := range columns {
		if want := c.Name == "at" || c.Name == "op" || c.Name == "day"; c.OfChange() != want {
			t.Errorf("column %q is of the change: %t", c.Name, c.OfChange())
		}
	}
	if columns[3].Type != sdk.TypeTimestampTZ {
		t.Errorf("meta.time is of type %s", columns[3].Type)
	}
}
