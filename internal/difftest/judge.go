package difftest

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// A comparison is how the ends stood after a run.
type comparison struct {
	// current is set until something may have changed.
	current bool
	// tables are the source's.
	tables      []string
	differences []difference
	aside       []asideRow
	// unexplained are the differences that no row set aside accounts for.
	unexplained []difference
}

// has reports whether the source has what a doubt is about: a table, or "" for them all.
func (c comparison) has(name string) bool { return name == "" || slices.Contains(c.tables, name) }

// catchUp runs xflow once, and requires each difference that is left to be
// announced. A table that is announced as a whole must then be repairable.
func (r *runner) catchUp(ctx context.Context) error {
	if err := r.stop(false); err != nil {
		return err
	}
	status, err := r.runOnce(ctx)
	if err != nil {
		return err
	}
	if err := r.compare(ctx, status); err != nil {
		return err
	}
	var standing []doubt
	if status == statusAnnounced || len(r.last.unexplained) > 0 {
		if standing, err = r.xflow.doubts(ctx); err != nil {
			return err
		}
	}
	if r.mode.ReadsLog {
		if err := r.judgeLog(ctx, standing); err != nil {
			return err
		}
	}
	doubted := reasons(standing)
	if len(doubted) > 0 {
		if r.strict && !r.altered && !r.result.Announced[Doubted] {
			return &Failure{Symptom: NeedlessDoubt, Detail: fmt.Sprint(doubted)}
		}
		r.result.Announced[Doubted] = true
		r.note("-- in doubt: %s", doubted)
	}
	undoubted := withoutTables(r.last.unexplained, doubted)
	if r.mode.ReadsLog && doubted[""] != "" {
		// A log that is lost puts every table in doubt at once, and judgeLog has seen to what may be left. Triggers must name each.
		undoubted = nil
	}
	if silent := withoutTables(undoubted, r.xflow.warned); len(silent) > 0 {
		return differing(Unannounced, silent)
	}
	if len(undoubted) > 0 {
		r.result.Announced[Warned] = true
		r.note("-- a warning named %s: %s", undoubted[0].table, r.xflow.warned[undoubted[0].table])
	}
	if len(doubted) > 0 || len(undoubted) > 0 {
		if err := r.repair(ctx); err != nil {
			return err
		}
	}
	// What was said so far does not excuse what goes wrong later, unless it was of a lasting risk.
	maps.DeleteFunc(r.xflow.warned, func(name, _ string) bool { return !r.c.cascadesBothWays(name) })
	clear(r.xflow.raised)
	r.altered = false
	r.disturbed = false
	r.halved = nil
	r.caughtUp = true
	return nil
}

// runOnce returns the status of a run that took all that there was.
func (r *runner) runOnce(ctx context.Context) (status int, err error) {
	args := slices.Concat([]string{"run", "--once", "--wait"}, limits)
	e, err := r.command(ctx, args...)
	if err == nil && e.status == statusFailed {
		// A lock that a killed process left may outlast the patience.
		e, err = r.command(ctx, args...)
	}
	r.inFlight = false
	switch {
	case err != nil:
		return 0, err
	case e.status == statusDone || e.status == statusAnnounced:
		return e.status, nil
	case e.status != statusFailed || !namesTable(r.c, e.message):
		return 0, &Failure{Symptom: BadExit, Detail: e.String()}
	case r.strict || r.c.alters:
		return 0, &Failure{Symptom: StaysHeld, Detail: e.message}
	}
	r.result.Announced[Held] = true
	return 0, errHeld
}

// compare reads both ends, and what is set aside if the last command's status or a difference calls for that.
func (r *runner) compare(ctx context.Context, status int) (err error) {
	var contents [2]map[string][]row
	for e, db := range r.databases {
		if contents[e], err = db.read(ctx, r.c); err != nil {
			return err
		}
	}
	found := comparison{current: true, tables: slices.Collect(maps.Keys(contents[source])), differences: compare(r.c, contents)}
	if status != statusDone || len(found.differences) > 0 {
		var loaders []end
		for _, e := range r.c.Pair.writers() {
			loaders = append(loaders, e.other())
		}
		if found.aside, err = r.xflow.aside(ctx, loaders); err != nil {
			return err
		}
	}
	if len(found.aside) > 0 {
		r.result.Announced[SetAside] = true
		r.note("-- set aside: %s", describe(found.aside))
	}
	found.unexplained = withoutAside(r.c, found.differences, found.aside)
	r.last = found
	return nil
}

func describe(aside []asideRow) string {
	first := aside[0]
	return fmt.Sprintf("%d, such as the %s in %s of %s (%s)", len(aside), first.op, first.table, first.values, first.reason)
}

func (r *runner) repair(ctx context.Context) error {
	args := []string{"verify", "p", "--repair", "--node", source.String()}
	e, err := r.command(ctx, slices.Concat(args, limits)...)
	if err == nil && e.status != statusDone && r.c.renamesTable() {
		// xflow did not see that table empty, so it cannot know that the rows are its own.
		e, err = r.command(ctx, slices.Concat(args, []string{"--delete-extra"}, limits)...)
	}
	if err != nil {
		return err
	}
	if err := r.compare(ctx, e.status); err != nil {
		return err
	}
	if len(r.last.unexplained) > 0 {
		failure := differing(Unrepaired, r.last.unexplained)
		failure.Detail += "\n" + string(e.stdout) + e.message
		return failure
	}
	if len(r.last.differences) > 0 {
		return nil
	}
	if len(r.c.Pair.writers()) > 1 {
		// The doubts of a node's own extract end with a comparison from that node.
		if _, err := r.command(ctx, slices.Concat([]string{"verify", "p", "--node", target.String()}, limits)...); err != nil {
			return err
		}
	}
	standing, err := r.xflow.doubts(ctx)
	doubted := reasons(standing)
	// One about a name that the source no longer has is for the operator to dismiss.
	maps.DeleteFunc(doubted, func(name, _ string) bool { return !r.last.has(name) })
	if len(doubted) > 0 {
		return &Failure{Symptom: DoubtStays, Detail: fmt.Sprint(doubted)}
	}
	return err
}

// retry leaves its result to be judged by the next catchUp.
func (r *runner) retry(ctx context.Context) error {
	if len(r.last.aside) == 0 {
		return nil
	}
	r.last.current = false
	e, err := r.command(ctx, "aside", "retry", "--all")
	if err == nil && !slices.Contains([]int{statusDone, statusFailed, statusAnnounced}, e.status) {
		return &Failure{Symptom: BadExit, Detail: e.String()}
	}
	return err
}

// resync leaves its result to be judged by the next catchUp.
func (r *runner) resync(ctx context.Context) error {
	if !r.caughtUp {
		return nil
	}
	r.last.current = false
	r.inFlight = true
	e, err := r.command(ctx, "resync", "p", "--to", target.String())
	if err == nil && e.status != statusDone {
		return &Failure{Symptom: BadExit, Detail: e.String()}
	}
	return err
}

// finish lets the target take what it has refused, and then requires verify to agree that equal ends are equal.
func (r *runner) finish(ctx context.Context) error {
	if !r.last.current {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
	}
	if len(r.last.aside) > 0 {
		if slices.ContainsFunc(r.c.tables, func(t table) bool { return t.targetTrigger == refuse }) {
			r.record(target, r.databases[target].executeEach(ctx, []string{openGate}))
		}
		if err := r.retry(ctx); err != nil {
			return err
		}
		if err := r.catchUp(ctx); err != nil {
			return err
		}
	}
	// Two writers may break a constraint between them, which only an operator can settle.
	if r.strict && len(r.last.aside) > 0 && !r.c.Pair.TwoWay {
		return &Failure{Symptom: StaysAside, Detail: describe(r.last.aside), table: r.last.aside[0].table}
	}
	if len(r.last.differences) > 0 {
		return nil
	}
	e, err := r.command(ctx, slices.Concat([]string{"verify", "p"}, limits)...)
	if err == nil && e.status != statusDone {
		return &Failure{Symptom: FalseDifference, Detail: string(e.stdout) + e.String()}
	}
	return err
}
