package difftest

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A shrinker holds the smallest failure so far.
type shrinker struct {
	run  func(context.Context, *Case) (*Result, error)
	best *Result
}

// Shrink returns the result of the smallest case that it can find with the
// same symptom, by the time that ctx ends. run is [Lab.Run].
func Shrink(ctx context.Context, run func(context.Context, *Case) (*Result, error), failed *Result) *Result {
	s := &shrinker{run: run}
	s.accept(failed)
	for ctx.Err() == nil {
		before := s.best
		s.dropTables(ctx)
		s.dropRefused(ctx)
		s.dropRuns(ctx)
		s.dropSteps(ctx)
		s.splitSteps(ctx)
		s.simplify(ctx)
		if s.best == before {
			break
		}
	}
	s.dropRows(ctx)
	return s.best
}

// accept takes a failure, less the steps that came after it.
func (s *shrinker) accept(failed *Result) {
	kept := *failed
	kept.Case = failed.Case.clone()
	kept.Case.steps = kept.Case.steps[:failed.Failure.steps]
	s.best = &kept
}

// try keeps an edit if the case still fails in the same way.
func (s *shrinker) try(ctx context.Context, edit func(*Case)) bool {
	c := s.best.Case.clone()
	edit(c)
	if ctx.Err() != nil || len(c.tables) == 0 || reflect.DeepEqual(c, s.best.Case) {
		return false
	}
	result, err := s.run(ctx, c)
	if err != nil || result.Failure == nil || result.Failure.Symptom != s.best.Failure.Symptom {
		return false
	}
	s.accept(result)
	return true
}

func (s *shrinker) dropTables(ctx context.Context) {
	if wrong, ok := s.best.Case.table(s.best.Failure.table); ok {
		// Most failures need only the table that is wrong, or that and its parent.
		for _, needed := range [][]string{{wrong.name}, {wrong.name, wrong.reference.parent, wrong.inherits}} {
			s.try(ctx, func(c *Case) { c.removeTables(func(name string) bool { return !slices.Contains(needed, name) }) })
		}
	}
	for _, t := range s.best.Case.tables {
		s.try(ctx, func(c *Case) { c.removeTables(func(name string) bool { return name == t.name }) })
	}
}

// removeTables also removes the steps that are about them, and what other tables have that needs them.
func (c *Case) removeTables(unwanted func(name string) bool) {
	gone := func(name string) bool { return name != "" && unwanted(name) }
	c.tables = slices.DeleteFunc(c.tables, func(t table) bool { return gone(t.name) })
	for i := range c.tables {
		t := &c.tables[i]
		if gone(t.reference.parent) {
			t.reference = reference{}
		}
		if gone(t.inherits) {
			t.inherits = ""
		}
		if gone(t.trigger.other) {
			t.trigger = trigger{}
		}
	}
	c.steps = slices.DeleteFunc(c.steps, func(s step) bool {
		// A transaction may write to other tables too.
		mentioned := func(t table) bool { return strings.Contains(strings.Join(s.statements, " "), " "+t.name) }
		return gone(s.table) && !slices.ContainsFunc(c.tables, mentioned)
	})
}

// dropRefused removes at one stroke the writes that were refused, few of which have any effect.
func (s *shrinker) dropRefused(ctx context.Context) {
	refused := func(statement string) bool { return !s.best.accepted[statement] && !controlsTransaction(statement) }
	s.try(ctx, func(c *Case) {
		for i, st := range c.steps {
			if st.action == write {
				c.steps[i].statements = slices.DeleteFunc(slices.Clone(st.statements), refused)
			}
		}
		c.steps = slices.DeleteFunc(c.steps, func(st step) bool {
			return st.action == write && !slices.ContainsFunc(st.statements, func(text string) bool { return !controlsTransaction(text) })
		})
	})
}

// dropRuns removes runs of xflow first, since they are what takes the time, and what makes a case vary.
func (s *shrinker) dropRuns(ctx context.Context) {
	s.try(ctx, func(c *Case) {
		for i, st := range c.steps {
			if st.action == start {
				c.steps[i].action = catchUp
			}
		}
		c.steps = slices.DeleteFunc(c.steps, func(st step) bool { return st.action == kill })
	})
	for i := len(s.best.Case.steps) - 2; i >= 0; i-- {
		s.try(ctx, func(c *Case) {
			if i < len(c.steps) && c.steps[i].action == catchUp {
				c.steps = slices.Delete(c.steps, i, i+1)
			}
		})
	}
}

// dropSteps removes ever shorter stretches of steps. It keeps the runs of xflow, but for single ones.
func (s *shrinker) dropSteps(ctx context.Context) {
	for size := (len(s.best.Case.steps) + 1) / 2; size > 0; size /= 2 {
		for to := len(s.best.Case.steps); to > 0; to -= size {
			s.try(ctx, func(c *Case) {
				to := min(to, len(c.steps))
				from := max(0, to-size)
				kept := slices.DeleteFunc(slices.Clone(c.steps[from:to]), func(st step) bool { return size == 1 || len(st.statements) > 0 })
				c.steps = slices.Concat(c.steps[:from], kept, c.steps[to:])
			})
		}
	}
}

// splitSteps takes statements out of their transaction, or failing that removes them from it one by one.
func (s *shrinker) splitSteps(ctx context.Context) {
	for i := 0; i < len(s.best.Case.steps); i++ { //nolint:intrange // Each try may change the steps.
		st := s.best.Case.steps[i]
		if st.action != write || len(st.statements) < 2 {
			continue
		}
		edit := func(change func([]string) []string) {
			s.try(ctx, func(c *Case) {
				if i < len(c.steps) {
					c.steps[i].statements = change(slices.Clone(c.steps[i].statements))
				}
			})
		}
		edit(func(list []string) []string { return slices.DeleteFunc(list, controlsTransaction) })
		for _, statement := range st.statements {
			if statement != begin && statement != commit && statement != rollback {
				edit(func(list []string) []string {
					return slices.DeleteFunc(list, func(other string) bool { return other == statement })
				})
			}
		}
	}
}

// dropRows shortens the lists of rows in inserts, by halves while that works.
func (s *shrinker) dropRows(ctx context.Context) {
	for i := range s.best.Case.steps {
		halve := func(second bool) bool {
			return s.try(ctx, func(c *Case) {
				if i < len(c.steps) && len(c.steps[i].statements) == 1 {
					c.steps[i].statements = []string{halfOfRows(c.steps[i].statements[0], second)}
				}
			})
		}
		for shorter := true; shorter; {
			shorter = halve(false) || halve(true)
		}
	}
}

// rowList matches the rows of an insert, and what comes before and after them.
var rowList = regexp.MustCompile(`^(.* VALUES \()(.*?)(\)(?: ON .*)?)$`)

func halfOfRows(statement string, second bool) string {
	const between = "), ("
	parts := rowList.FindStringSubmatch(statement)
	if parts == nil || !strings.Contains(parts[2], between) {
		return statement
	}
	rows := strings.Split(parts[2], between)
	kept := rows[:len(rows)/2]
	if second {
		kept = rows[len(rows)/2:]
	}
	return parts[1] + strings.Join(kept, between) + parts[3]
}

// simplifications each take one thing from a table, and leave its statements valid.
var simplifications = []func(*table){
	func(t *table) { t.trigger = trigger{} },
	func(t *table) { t.targetTrigger = noTrigger },
	func(t *table) { t.reference = reference{} },
	func(t *table) { t.unique = false },
	func(t *table) { t.large = false },
	func(t *table) { t.deferrable = false },
	func(t *table) { t.partitioned = false },
	func(t *table) { t.withoutRowid = false },
	func(t *table) { t.generated, t.storedAtTarget = false, false },
}

func (s *shrinker) simplify(ctx context.Context) {
	s.try(ctx, func(c *Case) { c.batchRows = 0 })
	s.try(ctx, func(c *Case) { c.switches = false })
	for i := range s.best.Case.tables {
		for _, simplify := range simplifications {
			s.try(ctx, func(c *Case) { simplify(&c.tables[i]) })
		}
	}
}
