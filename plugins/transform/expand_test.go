package transform

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestUnpivot(t *testing.T) {
	outcomes(t, Unpivot(), given{"keep": []string{"ID"}}, `
		insert 1 east 5 => insert 1 shop east; insert 1 n 5
		insert 1 - ? => insert 1 shop -
		update 1 ? 6 => update 1 n 6
		update 2 east 6 was 1 ? ? => delete 1 shop ?; delete 1 n ?; update 2 shop east; update 2 n 6
		update 2 ? 6 was 1 ? ? => aside shop: the change does not carry this value
		delete 1 ? ? => delete 1 shop ?; delete 1 n ?
		delete ? east 5 => aside id: the change does not carry this value
		truncate ? ? ? => truncate ? ? ?`)
	outcomes(t, Unpivot(), given{"keep": []string{"id"}, "skip_nulls": true, "type": "decimal"}, `
		insert 1 - 5 => insert 1 n 5
		update 1 7.10 - => update 1 shop 7.10; delete 1 n ?
		insert 1 5 x => aside n: "x" is not a decimal`)
}

func TestUnpivotedColumnTakesEveryValue(t *testing.T) {
	money := sdk.Column{Type: sdk.TypeDecimal, Precision: 9, Scale: 2, Native: "mysql:decimal(9,2)"}
	for _, c := range []struct{ other, want sdk.Column }{
		{money, money},
		{sdk.Column{Type: sdk.TypeDecimal, Precision: 9, Scale: 4}, sdk.Column{Type: sdk.TypeDecimal}},
		{sdk.Column{Type: sdk.TypeInt}, sdk.Column{Type: sdk.TypeDecimal}},
		{sdk.Column{Type: sdk.TypeFloat}, sdk.Column{}},
		{sdk.Column{Type: sdk.TypeDate}, sdk.Column{}},
	} {
		if got, _ := valueColumn([]sdk.Column{money, c.other}, sdk.TypeAbsent); got != c.want {
			t.Errorf("with %+v: got %+v, want %+v", c.other, got, c.want)
		}
	}
}

func TestExplode(t *testing.T) {
	outcomes(t, Explode(), given{"column": "shop", "max_elements": 2}, `
		insert 1 [7.10,"a"] 5 => insert 1 5 1 7.10; insert 1 5 2 a
		insert 1 [[1],null] 5 => insert 1 5 1 [1]; insert 1 5 2 -
		insert 1 [123456789012345678901234567890] 5 => insert 1 5 1 123456789012345678901234567890
		insert 1 [] 5 => none
		insert 1 - 5 => none
		insert 1 ? 5 => none
		insert 1 [1,2,3] 5 => aside shop: the array has more than 2 elements; raise max_elements
		insert 1 [1,2 5 => aside shop: "[1,2" is not a JSON array
		insert 1 [1]] 5 => aside shop: "[1]]" is not a JSON array
		insert 1 {} 5 => aside shop: "{}" is not a JSON array
		insert 1 7 5 => aside shop: "7" is of type int
		update 1 [7] 5 => update 1 5 1 7; delete 1 ? 2 ?
		update 1 - 5 => delete 1 ? 1 ?; delete 1 ? 2 ?
		update 1 [7] ? => aside n: the change does not carry this value
		update 1 ? 6 was 1 ? 5 => aside shop: the change does not carry this value
		update 1 ? 5 was 1 ? 5 => none
		update 2 [7,8] 5 was 1 ? ? => delete 1 ? 1 ?; delete 1 ? 2 ?; update 2 5 1 7; update 2 5 2 8
		delete 1 ? ? => delete 1 ? 1 ?; delete 1 ? 2 ?
		truncate ? ? ? => truncate ? ? ? ?`)
	outcomes(t, Explode(), given{"column": "shop", "keep": []string{"id"}, "fields": []string{"sku", "unit_price"}, "types": names{"sku": "text", "unit_price": "decimal"}}, `
		insert 1 [{"sku":1e3,"UnitPrice":"7.10","x":1},{},null] 5 => insert 1 1 1e3 7.10; insert 1 2 - -; insert 1 3 - -
		insert 1 [{},{"unit_price":"x"}] 5 => aside shop: element 2: "unit_price": "x" is not a decimal
		insert 1 [{"sku":1,"sku":2}] 5 => aside shop: element 1: it has "sku" twice
		insert 1 [3] 5 => aside shop: element 1: "3" is not an object`)
}

func TestChangesNeedAKey(t *testing.T) {
	transform, h := start(t, Explode(), given{"column": "shop"})
	run := sales("insert 1 [1] 5", "update 1 [] 5", "delete 1 [] 5")
	run.Table.Key = nil
	if got := lines(apply(t, transform, run)); len(got) != 1 || len(h.Aside) != 2 {
		t.Errorf("got %q, and %d set aside", got, len(h.Aside))
	}
}

func TestSettingsThatDoNotFitATableHoldIt(t *testing.T) {
	for want, c := range map[string]struct {
		service  sdk.Service
		settings given
	}{
		`keep: it lacks "id"`:           {Unpivot(), given{"keep": []string{"shop"}}},
		`keep: there is no column "x"`:  {Unpivot(), given{"keep": []string{"id", "x"}}},
		`none is left`:                  {Unpivot(), given{"keep": []string{"id", "shop", "n"}}},
		`there is a column "shop"`:      {Unpivot(), given{"keep": []string{"id", "shop"}, "name": "Shop"}},
		`there is a column "n"`:         {Explode(), given{"column": "shop", "fields": []string{"n"}}},
		`is in the table's key`:         {Explode(), given{"column": "id"}},
		`is the records' own`:           {Explode(), given{"column": "shop", "table": "Sales"}},
		`the records have their own, w`: {Explode(), given{"column": "shop", "key": []string{"n"}}},
	} {
		transform, _ := start(t, c.service, c.settings)
		_, err := transform.Apply(t.Context(), &sdk.Batch{Rows: []*sdk.Rows{sales("insert 1 [] 5")}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFieldThatMatchesNothingIsWarnedOfOnce(t *testing.T) {
	transform, h := start(t, Explode(), given{"column": "shop", "fields": []string{"sku", "qyt"}})
	var log strings.Builder
	h.Env.Log = slog.New(slog.NewTextHandler(&log, nil))
	for range 2 {
		apply(t, transform, sales(`insert 1 [{"sku":1,"qty":2}] 5`))
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "field=qyt") {
		t.Errorf("the log has %q", log.String())
	}
}

func TestTwoTablesShareTheirFile(t *testing.T) {
	for captured, want := range map[bool]string{
		false: "sales of sales true false [262144 524288]; lines of sales false true [262145 262146 524289]",
		true:  "sales of sales true true [262144 524288]; lines of lines true true [262145 262146 524289]",
	} {
		source := sales("insert 1 [1,2] 5", "insert 2 [3] 5")
		run := source.Like()
		run.Table.SetCaptured(captured)
		run.File, run.First, run.Last = &sdk.File{ID: "f", Name: "sales"}, true, true
		for i, row := range source.All() {
			row.Number, row.Line = int64(i+1), 9
			run.Append(row)
		}
		transform, _ := start(t, Explode(), given{"column": "shop", "table": "lines"})
		out, err := transform.Apply(t.Context(), &sdk.Batch{Rows: []*sdk.Rows{run}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, r := range out.Rows {
			var numbers []int64
			for _, row := range r.All() {
				numbers = append(numbers, row.Number)
				if row.Line != 9 {
					t.Errorf("a row is of line %d", row.Line)
				}
			}
			got = append(got, fmt.Sprint(r.Table.Name, " of ", r.File.Name, " ", r.First, r.Last, numbers))
		}
		if strings.Join(got, "; ") != want || (out.Rows[0].File.ID != out.Rows[1].File.ID) != captured {
			t.Errorf("captured %t: got %q", captured, got)
		}
	}
}

// A keyedTarget has rows by the text of their key.
type keyedTarget map[string]string

func (target keyedTarget) write(run *sdk.Rows) {
	for _, row := range run.All() {
		var key []sdk.Value
		for _, name := range run.Table.Key {
			key = append(key, row.Values[run.Table.Index(name)])
		}
		switch row.Op {
		case sdk.OpTruncate:
			clear(target)
		case sdk.OpDelete:
			delete(target, sdktest.Show(key))
		default:
			target[sdktest.Show(key)] = sdktest.Show(row.Values)
		}
	}
}

// Changes carry only their old key, and an update may be lost if a later one supersedes it.
func TestRowsFollowTheirRecords(outer *testing.T) {
	explode, _ := start(outer, Explode(), given{"column": "shop", "max_elements": 3})
	unpivot, _ := start(outer, Unpivot(), given{"keep": []string{"id"}, "skip_nulls": true})
	rapid.Check(outer, func(t *rapid.T) {
		transform := rapid.SampledFrom([]sdk.Transform{explode, unpivot}).Draw(t, "transform")
		source, got, want := map[int]string{}, keyedTarget{}, keyedTarget{}
		send := func(to keyedTarget, line string) {
			run := sales(line)
			run.Table.Columns[1].Native = "sqlite:TEXT"
			to.write(apply(outer, transform, run))
		}
		for range rapid.IntRange(1, 30).Draw(t, "changes") {
			id, to := rapid.IntRange(1, 3).Draw(t, "id"), rapid.IntRange(1, 3).Draw(t, "to")
			values := rapid.SampledFrom([]string{"-", "[]", "[1]", "[2,3]", "[4,5,6]"}).Draw(t, "array") + " " + rapid.SampledFrom([]string{"-", "1", "2"}).Draw(t, "n")
			switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
			case kind == 0:
				clear(source)
				send(got, "truncate ? ? ?")
			case kind < 3:
				delete(source, id)
				send(got, fmt.Sprint("delete ", id, " ? ?"))
			case kind < 6 || source[id] == "":
				source[id] = values
				send(got, fmt.Sprint("insert ", id, " ", values))
			default:
				delete(source, id)
				source[to] = values
				send(got, fmt.Sprint("update ", to, " ", values, " was ", id, " [] ?"))
			}
		}
		for _, id := range slices.Sorted(maps.Keys(source)) {
			send(want, "insert "+strconv.Itoa(id)+" "+source[id])
		}
		if !maps.Equal(got, want) {
			t.Fatalf("the changes left %v, and a copy gives %v", got, want)
		}
	})
}
