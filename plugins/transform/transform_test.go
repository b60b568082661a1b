package transform

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

type given = sdktest.Settings

// exprs takes names and sources in turn.
func exprs(pairs ...string) (list []sdk.Expr) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, sdk.Expr{Name: pairs[i], Source: pairs[i+1]})
	}
	return list
}

func where(source string) given {
	return given{"where": sdk.Expr{Source: source, Scope: map[string]json.RawMessage{"to.name": []byte(`"east"`)}}}
}

// sales returns a run from lines such as "update 1 east 5 was 1 west ?", in which
// ? is absent, - is null, and what is not a number is text in any column.
func sales(lines ...string) *sdk.Rows {
	run := &sdk.Rows{Table: sdk.Table{Name: "sales", Key: []string{"id"}, Columns: []sdk.Column{
		{Name: "id", Type: sdk.TypeInt, NotNull: true}, {Name: "shop", Type: sdk.TypeText, Precision: 8, Native: "mysql:varchar(8)"}, {Name: "n", Type: sdk.TypeInt},
	}}}
	values := func(words []string) (list []sdk.Value) {
		for _, word := range words {
			v, special := map[string]sdk.Value{"?": {}, "-": sdk.Null()}[word]
			if n, err := strconv.ParseInt(word, 10, 64); err == nil {
				v = sdk.Int(n)
			} else if !special {
				v = sdk.Text(word)
			}
			list = append(list, v)
		}
		return list
	}
	ops := map[string]sdk.Op{"update": sdk.OpUpdate, "delete": sdk.OpDelete, "truncate": sdk.OpTruncate}
	for _, line := range lines {
		words := strings.Fields(line)
		run.Append(sdk.Row{Op: ops[words[0]], Values: values(words[1:4]), Old: values(words[min(5, len(words)):])})
	}
	return run
}

// lines writes a run as sales reads it.
func lines(run *sdk.Rows) (list []string) {
	words := func(values []sdk.Value) (text string) {
		for _, v := range values {
			text += " " + map[sdk.Type]string{sdk.TypeAbsent: "?", sdk.TypeNull: "-"}[v.Type()] + v.String()
		}
		return text
	}
	for _, row := range run.All() {
		line := row.Op.String() + words(row.Values)
		if row.Old != nil {
			line += " was" + words(row.Old)
		}
		list = append(list, line)
	}
	return list
}

func start(t testing.TB, s sdk.Service, settings given) (sdk.Transform, *sdktest.Host) {
	t.Helper()
	h := sdktest.NewHost(t)
	transform, err := sdktest.Open[sdk.Transform](h, s, settings)
	if err != nil {
		t.Fatal(err)
	}
	return transform, h
}

func apply(t testing.TB, transform sdk.Transform, run *sdk.Rows) *sdk.Rows {
	t.Helper()
	out, err := transform.Apply(t.Context(), &sdk.Batch{Rows: []*sdk.Rows{run}})
	if err != nil {
		t.Fatal(err)
	}
	return out.Rows[0]
}

// outcomes checks lines of the form "ROW => ROW", "ROW => none" or "ROW => aside COLUMN: START OF REASON".
func outcomes(t *testing.T, s sdk.Service, settings given, table string) {
	t.Helper()
	transform, h := start(t, s, settings)
	for line := range strings.SplitSeq(strings.TrimSpace(table), "\n") {
		in, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		h.Aside = nil
		got := strings.Join(lines(apply(t, transform, sales(in))), "; ")
		for _, a := range h.Aside {
			got += fmt.Sprintf("aside %s: %v", a.Column, a.Reason)
			if a.Rows.Append(a.Row); lines(a.Rows)[0] != in {
				t.Errorf("%s is set aside as %s", in, lines(a.Rows))
			}
		}
		if got != want && (got != "" || want != "none") && (!strings.HasPrefix(want, "aside") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s => %s; want %s", in, got, want)
		}
	}
}

func TestValidate(t *testing.T) {
	outcomes(t, Validate(), given{"rules": exprs(
		"no shop", `row.shop != null`, "n is not from 0 to 9", `row.n >= 0 && row.n <= 9`, "west sells singly", `row.shop != "west" || row.n == 1`,
	)}, `
		insert 1 east 5 => insert 1 east 5
		insert 1 east - => insert 1 east -
		insert 1 - 50 => aside shop: no shop
		insert 1 ? 5 => aside shop: no shop
		update 1 east 50 was 1 east 5 => aside n: n is not from 0 to 9
		insert 1 west 2 => aside : west sells singly
		insert 1 east n/a => aside n: rule "n is not from 0 to 9": cannot compare text "n/a" with int 0
		update 1 ? ? => update 1 ? ?
		update 1 west ? => aside n: rule "west sells singly": the change does not carry
		delete 1 - 50 => delete 1 - 50
		truncate ? ? ? => truncate ? ? ?`)
}

func TestWrongSettings(t *testing.T) {
	for _, c := range []struct {
		service  sdk.Service
		settings given
		want     string
	}{
		{Filter(), where(`uper(row.a) == "A"`), "where: there is no function uper"},
		{Filter(), where(`upper(row.a)`), "where: a condition must be true or false"},
		{Filter(), given{"where": sdk.Expr{Source: "true"}, "tables": []string{}}, "tables: the list is empty"},
		{Filter(), given{"where": sdk.Expr{Source: "true"}, "zone": "Mars"}, "zone: "},
		{Validate(), given{"rules": exprs("bad", `matches(row.a, "[")`)}, `rules: "bad": matches: error parsing regexp`},
		{Validate(), given{}, "rules: there are none"},
		{Map(), given{}, "a map needs"},
		{Map(), given{"set": exprs("a", `left(row.a)`)}, `set: "a": left takes 2 arguments`},
		{Map(), given{"set": exprs("a", "1"), "drop": []string{"a"}}, `set: "a" is also under drop`},
		{Map(), given{"rename": map[string]string{"a": "c", "b": "c"}}, `rename: both "a" and "b"`},
		{Map(), given{"types": map[string]string{"a": "null"}}, `types: "a"`},
	} {
		if _, err := sdktest.Open[sdk.Transform](sdktest.NewHost(t), c.service, c.settings); !errors.Is(err, sdk.ErrInvalid) || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v; want %s", err, c.want)
		}
	}
}

func TestMissingColumn(t *testing.T) {
	for _, c := range []struct {
		service  sdk.Service
		settings given
	}{
		{Filter(), where("try(row.ph > 0, false)")},
		{Validate(), given{"rules": exprs("low", "row.ph > 0")}},
		{Map(), given{"set": exprs("x", "row.ph")}},
		{Map(), given{"drop": []string{"ph"}}},
		{Map(), given{"rename": map[string]string{"ph": "x"}}},
		{Map(), given{"types": map[string]string{"ph": "int"}}},
	} {
		transform, h := start(t, c.service, c.settings)
		run := sales("insert 1 east 5")
		_, err := transform.Apply(t.Context(), &sdk.Batch{Rows: []*sdk.Rows{run}})
		if err == nil || errors.Is(err, sdk.ErrBad) || errors.Is(err, sdk.ErrInvalid) || !strings.Contains(err.Error(), `no column "ph"`) || h.Aside != nil {
			t.Errorf("%v, from a database: %v, with %d set aside", c.settings, err, len(h.Aside))
		}

		file := run.Like()
		file.File, file.First, file.Last = &sdk.File{Name: "a.csv"}, true, true
		file.Append(sdk.Row{Values: run.Collect()[0].Values, Line: 2})
		if out := apply(t, transform, file); out.Len() != 0 || !out.First || !out.Last || out.File != file.File || len(h.Aside) != 1 || h.Aside[0].Row.Line != 2 {
			t.Errorf("%v, from a file: %+v, with %v set aside", c.settings, out, h.Aside)
		}

		run.Table.Columns[2].Name = "pH"
		if out := apply(t, transform, run); out.Len() != 1 {
			t.Errorf("%v: the stream does not go on once the column is there", c.settings)
		}
	}
}

func TestUntouchedBatchIsReturned(t *testing.T) {
	other := sales("insert 1 west 0")
	other.Table.Name, other.Table.Columns[2].Name = "stock", "count"
	in := &sdk.Batch{Parts: []sdk.Part{{Data: []byte("x")}}, Rows: []*sdk.Rows{sales("insert 1 east 5", "delete 1 ? ?"), other, {Table: sdk.Table{Name: "sales"}, Abort: true}}}
	for i, settings := range []given{where("row.n > 0"), {"rules": exprs("low", "row.n > 0")}, {"set": exprs("n", "abs(row.n)")}} {
		settings["tables"] = []string{"sal*"}
		transform, _ := start(t, []sdk.Service{Filter(), Validate(), Map()}[i], settings)
		if out, err := transform.Apply(t.Context(), in); out != in || err != nil {
			t.Errorf("%v: got another batch, or %v", settings, err)
		}
	}
}

func TestChangedBatchKeepsTheRest(t *testing.T) {
	in := &sdk.Batch{Origin: "till", Parts: []sdk.Part{{Data: []byte("x")}}, Rows: []*sdk.Rows{
		sales("insert 1 east 1", "insert 2 east 2", "insert 3 east 0", "insert 4 east x", "insert 5 east 5"), sales("insert 6 east 0"),
	}}
	before := sdktest.Dump(in)
	transform, h := start(t, Filter(), where(`row.n > 0 && meta.origin == "till"`))
	out, err := transform.Apply(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	want := &sdk.Batch{Parts: in.Parts, Rows: []*sdk.Rows{sales("insert 1 east 1", "insert 2 east 2", "insert 5 east 5"), sales()}}
	if sdktest.Dump(out) != sdktest.Dump(want) || sdktest.Dump(in) != before || len(h.Aside) != 1 {
		t.Errorf("got %s with %d set aside", sdktest.Dump(out), len(h.Aside))
	}
}

func many(n int) *sdk.Rows {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf("insert %d east %d", i, 1+i%1000)
	}
	return sales(list...)
}

func TestComparisonsDoNotAllocate(t *testing.T) {
	transform, _ := start(t, Filter(), where(`row.n * 1.5 > 0.25 && row.shop == to.name && row.id != null && contains(["east"], row.shop)`))
	run := many(1000)
	if allocations := testing.AllocsPerRun(5, func() { apply(t, transform, run) }); allocations > 20 {
		t.Errorf("%v allocations for %d rows", allocations, run.Len())
	}
}

func BenchmarkTransforms(b *testing.B) {
	run := many(10_000)
	for _, c := range []struct {
		name     string
		service  sdk.Service
		settings given
	}{
		{"filter all", Filter(), where("row.n > 0")},
		{"filter half", Filter(), where("row.n > 500")},
		{"validate", Validate(), given{"rules": exprs("shop", "row.shop != null", "n", "row.n >= 0 && row.n <= 1000")}},
		{"multiply", Map(), given{"set": exprs("total", "row.n * 1.19")}},
		{"mask", Map(), given{"set": exprs("shop", `hmac_sha256("key", row.shop)`)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			transform, _ := start(b, c.service, c.settings)
			b.ReportAllocs()
			for b.Loop() {
				apply(b, transform, run)
			}
			b.ReportMetric(float64(b.N*run.Len())/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
