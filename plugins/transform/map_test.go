package transform

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

type names = map[string]string

func TestMapLayouts(t *testing.T) {
	for want, settings := range map[string]given{
		`no:int shop:text(8) n:int, key [no], insert 1 east 5`:                         {"rename": names{"id": "no"}},
		`n:int shop:text(8) id:int, key [n], insert 1 east 5`:                          {"rename": names{"id": "n", "n": "id"}},
		`shop:text(8) n:int, key [], insert east 5`:                                    {"drop": []string{"ID"}},
		`id:int n:text(8), key [id], insert 1 east`:                                    {"drop": []string{"n"}, "rename": names{"shop": "n"}},
		`id:int shop:text(8) n:int twice:decimal, key [id], insert 1 east 6 10.0`:      {"set": exprs("n", "row.n + 1", "twice", "row.n * 2.0")},
		`id:int store:text n:int, key [id], insert 1 **** 5`:                           {"set": exprs("shop", "mask(row.shop)"), "rename": names{"shop": "store"}},
		`id:int store:text n:int, key [id], insert 1 EAST 5`:                           {"set": exprs("store", "upper(row.shop)"), "rename": names{"shop": "store"}},
		`id:int Shop:text n:int, key [id], insert 1 **** 5`:                            {"set": exprs("Shop", "mask(row.shop)")},
		`id:int n:int copy:text(8), key [id], insert 1 5 east`:                         {"set": exprs("copy", "row.shop"), "drop": []string{"shop"}},
		`id:text shop:text(8) count:decimal, key [id], insert 1 east 5`:                {"types": names{"id": "text", "count": "decimal"}, "rename": names{"n": "count"}},
		`id:int shop:text(8) n:int day:date, key [id], insert 1 east 5 2026-02-05`:     {"set": exprs("day", `"${row.n}/2/2026"`), "types": names{"day": "date"}, "date_order": "dmy"},
		`id:int shop:text(8) n:decimal any:absent, key [id], insert 1 east 5 positive`: {"set": exprs("n", "row.n > 0 ? row.n : 0.5", "any", `row.n > 0 ? "positive" : 0`)},
	} {
		transform, _ := start(t, Map(), settings)
		out := apply(t, transform, sales("insert 1 east 5"))
		var columns []string
		for i, c := range out.Table.Columns {
			columns = append(columns, strings.TrimSuffix(fmt.Sprintf("%s:%s(%d)", c.Name, c.Type, c.Precision), "(0)"))
			if v := out.Collect()[0].Values[i]; c.Type != sdk.TypeAbsent && v.Type() != c.Type {
				t.Errorf("%v: column %s of type %s holds %s", settings, c.Name, c.Type, v.Type())
			}
		}
		if got := fmt.Sprintf("%s, key %v, %s", strings.Join(columns, " "), out.Table.Key, lines(out)[0]); got != want {
			t.Errorf("%v:\n got %s\nwant %s", settings, got, want)
		}
		if empty := apply(t, transform, sales()); !sameLayout(empty.Table, out.Table) {
			t.Errorf("%v: an empty run has the layout %v", settings, empty.Table)
		}
	}
}

func TestMapRefusesTwoColumnsOfOneName(t *testing.T) {
	transform, _ := start(t, Map(), given{"rename": names{"shop": "n"}})
	if _, err := transform.Apply(t.Context(), &sdk.Batch{Rows: []*sdk.Rows{sales("insert 1 east 5")}}); err == nil || !strings.Contains(err.Error(), `two columns would be named "n"`) {
		t.Errorf("got %v", err)
	}
}

func TestMapChanges(t *testing.T) {
	outcomes(t, Map(), given{"set": exprs("id", "row.id + 100", "n", "row.n * 2", "tag", `"${row.shop}/${row.n}"`)}, `
		insert 1 east 5 => insert 101 east 10 east/5
		insert 1 east - => insert 101 east - -
		insert 1 east ? => insert 101 east ? -
		insert 1 east x => aside n: set "n": text "x" is not a number
		insert 1 east 9223372036854775807 => aside n: set "n": "18446744073709551614" is too large for an int
		update 2 east 5 was 1 west 4 => update 102 east 10 east/5 was 101 west 8 west/4
		update 2 east 5 was 1 ? ? => update 102 east 10 east/5 was 101 ? ? ?
		update 1 east 5 was 1 east x => update 101 east 10 east/5 was 101 east ? east/x
		update 1 east 5 was x east 5 => update 101 east 10 east/5
		update 1 ? ? => update 101 ? ? ?
		update 1 ? 5 was 1 east 4 => update 101 ? 10 east/5 was 101 east 8 east/4
		update 1 ? 5 => aside shop: set "tag": the change does not carry
		delete 1 ? ? => delete 101 ? ? ?
		delete 1 east x => delete 101 east ? east/x
		delete x east 5 => aside id: set "id"
		truncate ? ? ? => truncate ? ? ? ?`)
	outcomes(t, Map(), given{"set": exprs("id", `"${row.shop}-${row.id}"`), "types": names{"n": "bool"}}, `
		insert 1 east 1 => insert east-1 east true
		insert 1 east 5 => aside n: "5" is not a bool
		update 2 east 1 was 1 ? ? => aside shop: set "id": the old key
		delete 1 ? ? => aside shop: set "id"`)
}

func TestMapBoundsARow(t *testing.T) {
	outcomes(t, Map(), given{"set": exprs("a", `padleft("", row.n)`, "b", `padleft("", row.n)`)}, `
		insert 1 east 34000000 => aside : the row grows past the 64 MiB`)
}

func TestMapLeavesOtherColumnsAlone(t *testing.T) {
	const added = "an added column"
	transform, _ := start(t, Map(), given{"set": exprs(added, "meta.line")})
	remover, _ := start(t, Map(), given{"drop": []string{added}})
	rapid.Check(t, func(r *rapid.T) {
		in := sdktest.Batches().Draw(r, "batch")
		in.Rows = slices.DeleteFunc(in.Rows, func(run *sdk.Rows) bool { return len(run.Table.Columns) == 0 })
		out, err := transform.Apply(t.Context(), in)
		if err == nil {
			out, err = remover.Apply(t.Context(), out)
		}
		if err != nil {
			r.Fatal(err)
		}
		if got, want := sdktest.Dump(out), sdktest.Dump(in); got != want {
			r.Fatalf("got\n%swant\n%s", got, want)
		}
	})
}
