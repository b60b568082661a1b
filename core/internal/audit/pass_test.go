package audit

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/verify"
)

func TestPassWritesParentsFirstAndDeletesChildrenFirst(t *testing.T) {
	both := verify.Counts{Missing: 1, Extra: 1}
	for name, c := range map[string]struct {
		drift map[string]verify.Counts
		// stuck refuses every repair, and broken every comparison.
		stuck, broken string
		want          string
	}{
		"all differ": {drift: map[string]verify.Counts{"a": both, "b": both, "c": both}, want: "a+ b+ c+ c- b- a-"},
		"none does":  {want: "a b c"},
		"a cascade may pass through a child that is wrong": {
			drift: map[string]verify.Counts{"a": {Extra: 1}, "b": {Missing: 1}}, stuck: "b", want: "a b c a- b c",
		},
		"one fails": {drift: map[string]verify.Counts{"c": both}, broken: "a", want: "b c+ c-"},
	} {
		t.Run(name, func(t *testing.T) {
			var steps []string
			check := func(_ context.Context, t *table, may verify.Remit) (verify.Outcome, error) {
				if t.name == c.broken {
					return verify.Outcome{}, errors.New("broken")
				}
				o := verify.Outcome{Compared: true, Found: c.drift[t.name], Left: c.drift[t.name]}
				if may.Write && o.Left.Missing > 0 && t.name != c.stuck {
					steps = append(steps, t.name+"+")
					o.Written, o.Left.Missing = o.Left.Missing, 0
				}
				if may.Delete && o.Left.Extra > 0 {
					steps = append(steps, t.name+"-")
					o.Deleted, o.Left.Extra = o.Left.Extra, 0
				}
				if o.Left == o.Found {
					steps = append(steps, t.name)
				} else {
					c.drift[t.name] = o.Left
				}
				o.Deletes = o.Left.Extra
				return o, nil
			}
			p := &pass{tables: []*table{{name: "a"}, {name: "b"}, {name: "c"}}, repair: true, check: check, stepped: func(*table) error { return nil }}
			if err := p.run(t.Context()); err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(steps, " "); got != c.want {
				t.Errorf("the steps are %s; want %s", got, c.want)
			}
			for _, table := range p.tables {
				if proved := table.verdict().reason == ""; proved == (table.name == c.stuck || table.name == c.broken) {
					t.Errorf("%s: %+v", table.name, table.verdict())
				}
			}
		})
	}
}

func TestPassThatRunsOutOfRoundsReportsTheRowsThatAreLeft(t *testing.T) {
	left := int64(100)
	check := func(context.Context, *table, verify.Remit) (verify.Outcome, error) {
		left--
		return verify.Outcome{Compared: true, Left: verify.Counts{Different: left}}, nil
	}
	p := &pass{tables: []*table{{name: "a"}, {name: "b"}}, repair: true, check: check, stepped: func(*table) error { return nil }}
	if err := p.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if v := p.tables[1].verdict(); !strings.HasPrefix(v.reason, "94 rows could not be repaired") {
		t.Errorf("got %+v", v)
	}
}
