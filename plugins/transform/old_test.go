package transform

import (
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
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
	h := sdktest.NewHost(t)
	h.Env.Timed = true
	transform, err := sdktest.Open[sdk.Transform](h, Map(), given{"set": exprs("at", `meta.time`, "op", `meta.op`, "twice", `row.n * 2`)})
	if err != nil {
		t.Fatal(err)
	}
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

func TestOnlyNewExpressionsEscapeVerify(t *testing.T) {
	mapper, _ := start(t, Map(), given{"set": exprs("op", `meta.op`, "was", `old.n`)})
	mapped := apply(t, mapper, sales("insert 1 east 5"))
	if op, was := mapped.Table.Columns[3], mapped.Table.Columns[4]; op.OfChange() || !was.OfChange() {
		t.Errorf("of the change: op %t, was %t", op.OfChange(), was.OfChange())
	}
	for condition, want := range map[string]bool{
		`row.n > 0`: false, `meta.op != "delete"`: false, `old.n != row.n`: true, `row.was > 0`: true, `meta.time != null`: true,
	} {
		filter, _ := start(t, Filter(), where(condition))
		if got := apply(t, filter, mapped).Table.OfChanges(); got != want {
			t.Errorf("%s picks changes: %t", condition, got)
		}
	}
}

func TestOldIsMaskedForLaterBlocks(t *testing.T) {
	mask, _ := start(t, Map(), given{"set": exprs("shop", `mask(row.shop)`), "drop": []string{"n"}})
	later, _ := start(t, Map(), given{"set": exprs("before", `jsonencode(old)`)})
	for _, change := range []string{"update 1 west 7 was 1 east 5", "delete 1 east 5"} {
		out := apply(t, later, apply(t, mask, sales(change)))
		if got := out.Collect()[0].Values[2].String(); got != `{"id":1,"shop":"****"}` {
			t.Errorf("%s has the old row %s", change, got)
		}
	}
}
