package marks_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// table takes columns such as "id* n=", with a star on the key and "=" on one that has a default.
func table(columns string) *tables.Table {
	t := new(tables.Table)
	for field := range strings.FieldsSeq(columns) {
		c := &tables.Column{Column: sdk.Column{Name: strings.TrimRight(field, "*="), Type: sdk.TypeInt}, Default: strings.HasSuffix(field, "=")}
		t.Columns = append(t.Columns, c)
		if strings.HasSuffix(field, "*") {
			t.Primary = append(t.Primary, c)
		}
	}
	return t
}

func TestLayoutFindsNewValuesAndKeys(t *testing.T) {
	for _, c := range []struct {
		history        []string
		stale, rekeyed bool
	}{
		{history: []string{"id* a", "id* a b"}},
		{history: []string{"id* a", "id* a b="}, stale: true},
		{history: []string{"id* a= z", "id* b= z"}},
		{history: []string{"id* a", "id*"}},
		{history: []string{"id* a z", "id* z b"}, stale: true},
		{history: []string{"id* a z", "id* b z c"}},
		{history: []string{"id* a", "id*", "id* b", "id* b a"}, stale: true},
		{history: []string{"id* a", "code* a"}},
		{history: []string{"id* a", "id a*"}, rekeyed: true},
		{history: []string{"id* a", "id* a*"}, rekeyed: true},
	} {
		var l marks.Layout
		last := len(c.history) - 1
		for _, columns := range c.history[:last] {
			l = l.Next(table(columns))
		}
		now := table(c.history[last])
		if found := l.Compare(now); (found.Effect == marks.Stale) != c.stale || l.Rekeyed(now) != c.rekeyed || l.Describes(now) {
			t.Errorf("%q gives %v, and rekeyed is %v", c.history, found, l.Rekeyed(now))
		}
	}
}

func TestJudgeFindsTheWorstChange(t *testing.T) {
	type columns = map[string]marks.ColumnMarks
	before := &marks.Marks{
		Identity: "1", Storage: map[string]string{"file": "1"}, Triggers: map[string]string{"row": "1"},
		Columns: columns{"id": {Definition: "int"}, "a": {Identity: "2", Labels: []string{"x"}}},
	}
	judge := marks.Judge{Lapse: "lapsed", Explain: func(_, _ *marks.Marks) (marks.Finding, error) { return marks.NewStale("explained"), nil }}
	for _, c := range []struct {
		after  *marks.Marks
		effect marks.Effect
		cause  string
	}{
		{before, marks.Harmless, ""},
		{&marks.Marks{}, marks.Harmless, ""},
		{&marks.Marks{Identity: "2"}, marks.Gap, "another table"},
		{&marks.Marks{Triggers: map[string]string{"row": "2"}}, marks.Gap, "lapsed"},
		{&marks.Marks{Storage: map[string]string{"file": "2"}}, marks.Stale, "explained"},
		{&marks.Marks{Columns: columns{"a": {Labels: []string{"x", "y"}}}}, marks.Harmless, ""},
		{&marks.Marks{Columns: columns{"a": {Labels: []string{"y"}}}}, marks.Stale, "label"},
		{&marks.Marks{Columns: columns{"b": {Identity: "2"}}}, marks.Harmless, ""},
		{&marks.Marks{Columns: columns{"b": {Identity: "3"}}}, marks.Stale, `"a" was dropped, and "b" added`},
		{&marks.Marks{Columns: columns{"a": {Identity: "3"}}}, marks.Stale, "another column"},
		{&marks.Marks{Storage: map[string]string{"file": "2"}, Columns: columns{"id": {Definition: "bigint"}}}, marks.Gap, "definition"},
	} {
		found, err := judge.Compare(before, c.after, table("id* a"))
		if err != nil || found.Effect != c.effect || !strings.Contains(found.Cause, c.cause) {
			t.Errorf("%+v gives %v, %v", c.after, found, err)
		}
	}
}
