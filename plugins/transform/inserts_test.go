package transform

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// The expressions read columns in each way that there is, and many fail for some rows.
var (
	conditions = []string{
		`row.n > 3`, `row.n / row.id > 1`, `row.shop == "east" || row.n < 2`, `row.shop != null && row.id != row.n`, `meta.line % 2 == 0`,
		`row[row.shop] == 1`, `contains([1, row.id], row.n)`, `old.n == null`, `try(row.n + 1, row.id) > 2`, `row.shop`, `true`,
		`strlen(jsonencode(row)) > 29`, `meta.time != null`, `lookup(row, "n", 0) > 1`, `nullif(row.n, row.id) == null`,
	}
	results = append([]string{
		`upper(row.shop)`, `row.id * 10`, `row.n`, `row.n > 2 ? row.n / 2 : row.id`, `"${row.shop}-${row.n}"`, `row`, `old`, `meta.time`,
		`coalesce(row.n, row.id)`, `null`, `{ a = row.shop, b = [row.n] }`, `lookup({ east = row.id }, row.shop, row.n)`,
	}, conditions...)
)

func drawTransform(t *rapid.T) (sdk.Service, given) {
	some := func(names, sources []string) (list []sdk.Expr) {
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, 3, rapid.ID).Draw(t, "names") {
			list = append(list, sdk.Expr{Name: name, Source: rapid.SampledFrom(sources).Draw(t, "source")})
		}
		return list
	}
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 0:
		return Filter(), where(rapid.SampledFrom(conditions).Draw(t, "where"))
	case 1:
		return Validate(), given{"rules": some([]string{"a", "b", "c"}, conditions)}
	case 2:
		return Map(), rapid.SampledFrom([]given{{"drop": []string{"id"}}, {"types": given{"n": "int", "id": "text"}}}).Draw(t, "settings")
	}
	settings := rapid.SampledFrom([]given{
		{}, {"drop": []string{"shop"}}, {"rename": given{"shop": "store"}}, {"types": given{"shop": "int", "n": "decimal"}},
	}).Draw(t, "settings")
	with := given{"set": some([]string{"id", "n", "new", "other"}, results)}
	maps.Copy(with, settings)
	return Map(), with
}

// drawSales draws runs that are mostly of inserts alone.
func drawSales(t *rapid.T) *sdk.Rows {
	word := rapid.SampledFrom([]string{"1", "0", "2", "5", "77", "east", "n", "é", "-", "?"})
	line := rapid.Custom(func(t *rapid.T) string {
		return "insert " + strings.Join(rapid.SliceOfN(word, 3, 3).Draw(t, "values"), " ")
	})
	lines := rapid.SliceOfN(line, 0, 12).Draw(t, "lines")
	if rapid.IntRange(0, 5).Draw(t, "mixed") == 5 {
		other := rapid.SampledFrom([]string{"update 1 east 5 was 1 west 0", "delete 1 ? ?", "insert 1 east 5 was 1 n 0"}).Draw(t, "other")
		lines = slices.Insert(lines, rapid.IntRange(0, len(lines)).Draw(t, "at"), other)
	}
	run := sales()
	for i, row := range sales(lines...).All() {
		row.Line, row.Number = int64(2*i+i%3), int64(i+1)
		row.Version.Clock = int64(i%2) * 1e15
		run.Append(row)
	}
	return run
}

// outcome writes all that comes of a batch.
func outcome(t *rapid.T, transform sdk.Transform, h *sdktest.Host, in *sdk.Batch) string {
	h.Aside = nil
	out, err := transform.Apply(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	text := sdktest.Dump(out)
	for _, a := range h.Aside {
		a.Rows.Append(a.Row)
		text += fmt.Sprintf("aside %s: %v\n%s", a.Column, a.Reason, sdktest.Dump(&sdk.Batch{Rows: []*sdk.Rows{a.Rows}}))
	}
	return text
}

func TestInsertPlansAgreeWithSteps(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		for range 3 {
			service, settings := drawTransform(t)
			quick, quickHost := start(outer, service, settings)
			slow, slowHost := start(outer, service, settings)
			planner := slow.(*stage).planner
			slow.(*stage).planner = func(env *sdk.Env, table sdk.Table) (plan, error) {
				p, err := planner(env, table)
				p.inserts = nil
				return p, err
			}
			// A later batch reuses the memory of an earlier one.
			for range 3 {
				in := &sdk.Batch{Rows: rapid.SliceOfN(rapid.Custom(drawSales), 1, 3).Draw(t, "runs")}
				if got, want := outcome(t, quick, quickHost, in), outcome(t, slow, slowHost, in); got != want {
					t.Fatalf("%v gives\n%s\nwant\n%s", settings, got, want)
				}
			}
		}
	})
}
