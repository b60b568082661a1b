package difftest

import (
	"slices"
	"strings"
)

// A writing is a way to change rows. Its function returns no statement if it does not suit the table.
type writing struct {
	feature    Feature
	weight     int
	statements func(w writer) []string
}

// An alteration is DDL. Its function returns a step with no statement if it does not suit the table.
type alteration struct {
	feature Feature
	step    func(w writer) step
}

const (
	closeGate = "INSERT INTO gate VALUES (1)"
	openGate  = "DELETE FROM gate"
)

// makeWorkload fills the tables, and adds rounds of statements that each end with a comparison.
func (g *generator) makeWorkload() {
	for _, e := range g.c.Pair.writers() {
		for i := range g.tables {
			w := g.writer(e, i)
			g.add(w.step(write, w.fill()...))
			if w.t.large {
				g.add(w.step(write, w.sql("UPDATE {t} SET doc = "+w.log().largeText())...))
			}
		}
	}
	g.addStatements(15)
	if g.chance(70) {
		g.add(step{action: catchUp})
	}
	firstRound := len(g.c.steps)
	for range 3 {
		g.addRound()
	}
	g.addLogEvents(firstRound)
}

func (g *generator) addRound() {
	refusing := slices.ContainsFunc(g.c.tables, func(t table) bool { return t.targetTrigger == refuse })
	if refusing {
		g.add(step{end: target, statements: []string{pick(g, closeGate, closeGate, openGate)}})
	}
	g.addStatements(g.IntN(40))
	if refusing && g.chance(50) {
		g.add(step{end: target, statements: []string{openGate}})
		g.add(step{action: retry})
	}
	if g.sometimes(liveWrites, 60) {
		g.add(step{action: start})
		g.addStatements(10 + g.IntN(30))
		if g.sometimes(kills, 70) {
			g.add(step{action: kill})
		}
	}
	if g.sometimes(resyncs, 40) {
		g.add(step{action: resync})
	}
	g.addStatements(g.IntN(40))
	g.add(step{action: catchUp})
	// SQLite has one writer at a time.
	if g.c.Pair.Kinds[source] != SQLite && g.sometimes(lateCommits, 40) {
		w := g.writer(source, g.IntN(len(g.tables)))
		// These keys are out of the way of the others, so that neither session waits for a lock.
		const far = 1000
		late := w.step(commitLate, slices.Concat(w.insertFree([]int{far + g.next()}), w.insertFree([]int{far + g.next()}))...)
		if g.uses(twoPhaseCommits) && g.chance(70) {
			late.twoPhase = w.twoPhase()
		}
		g.add(late)
	}
}

func (g *generator) add(s step) { g.c.steps = append(g.c.steps, s) }

func (g *generator) addStatements(n int) {
	for range n {
		w := g.writer(pick(g, g.c.Pair.writers()...), g.IntN(len(g.tables)))
		var s step
		switch {
		case g.chance(15):
			s = w.alteration()
		case g.c.mode.ReadsLog && g.chance(20):
			s = w.logStep()
		case g.sometimes(transactions, 20):
			s = w.step(write, w.transaction()...)
		default:
			s = w.step(write, w.write()...)
		}
		if len(s.statements) > 0 {
			g.add(s)
		}
	}
}

func (w writer) step(a action, statements ...string) step {
	return step{action: a, end: w.end, table: strings.TrimSuffix(w.t.name, renamedSuffix), statements: statements}
}

// write returns the statements of a writing that the case uses and that suits the table.
func (w writer) write() []string {
	all := slices.Concat(commonWritings, w.dialect.writings())
	for {
		const heaviest = 10
		choice := pick(w, all...)
		if w.IntN(heaviest) >= choice.weight || !w.uses(choice.feature) {
			continue
		}
		if statements := choice.statements(w); len(statements) > 0 {
			return statements
		}
	}
}

func (w writer) alteration() step {
	all := slices.Concat(commonAlterations, w.dialect.alterations())
	if w.c.alters {
		all = append(all, carriedAlterations...)
	}
	choice := pick(w, all...)
	if !w.uses(choice.feature) {
		return step{}
	}
	return choice.step(w)
}

func (w writer) transaction() []string {
	statements := []string{begin}
	saved := false
	for range 2 + w.IntN(5) {
		switch {
		case !saved && w.chance(25):
			statements = append(statements, "SAVEPOINT sp")
			saved = true
		case saved && w.chance(50):
			statements = append(statements, pick(w, "ROLLBACK TO SAVEPOINT sp", "RELEASE SAVEPOINT sp"))
			saved = false
		}
		next := w
		if w.chance(50) {
			next = w.writer(w.end, w.IntN(len(w.tables)))
		}
		statements = append(statements, next.write()...)
	}
	if w.chance(15) {
		return append(statements, rollback)
	}
	return append(statements, commit)
}
