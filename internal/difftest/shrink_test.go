package difftest

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestACaseDependsOnlyOnItsName(t *testing.T) {
	for _, pair := range Pairs() {
		for seed := range uint64(30) {
			c := Generate(pair, seed, Mode{}, nil)
			if !reflect.DeepEqual(c, Generate(pair, seed, Mode{}, nil)) {
				t.Fatalf("%s differs from itself", c)
			}
			if reflect.DeepEqual(c.steps, Generate(pair, seed+1, Mode{}, nil).steps) {
				t.Fatalf("%s has the steps of the next seed", c)
			}
		}
	}
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	needed := []string{"DELETE FROM t2 WHERE id = 100", "INSERT INTO t2 (id) VALUES (200)"}
	c := Generate(Pair{Kinds: [2]Kind{Postgres, MySQL}}, 1, Mode{}, nil)
	c.steps = slices.Insert(c.steps, 20, step{table: "t2", statements: []string{begin, "DELETE FROM t2", needed[0], commit}})
	c.steps = slices.Insert(c.steps, 40, step{table: "t2", statements: []string{"INSERT INTO t2 (id) VALUES (199), (200), (201)"}})
	statements := func(c *Case) (all []string) {
		for _, s := range c.steps {
			all = append(all, s.statements...)
		}
		return all
	}
	run := func(_ context.Context, c *Case) (*Result, error) {
		result := &Result{Case: c}
		all := statements(c)
		if slices.Contains(all, needed[0]) && slices.ContainsFunc(all, func(s string) bool { return strings.Contains(s, "(200)") }) {
			result.Failure = &Failure{Symptom: Unannounced, table: "t2", steps: len(c.steps)}
		}
		return result, nil
	}
	failed, _ := run(t.Context(), c)
	small := Shrink(t.Context(), run, failed).Case
	if got := statements(small); !slices.Equal(got, needed) || len(small.steps) != 2 || len(small.tables) != 1 {
		t.Errorf("shrunk to %d tables and %d steps: %q", len(small.tables), len(small.steps), got)
	}
}
