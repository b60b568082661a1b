package difftest

import (
	"fmt"
	"slices"
)

// A logDialect is the SQL of a database that has a log, for what makes one hard to read.
type logDialect interface {
	// largeText is the template of an expression for some kilobytes of text.
	largeText() string
	// twoPhase returns the statements of a prepared transaction that commits.
	twoPhase(name string) twoPhase
	// logSteps are more ways to write, which may not be part of a transaction.
	logSteps() []alteration
	// listLitter is a query for the names of xflow's triggers and tables.
	listLitter() string
}

var logDialects = map[Kind]logDialect{Postgres: postgres{}, MySQL: mysql{}}

func (w writer) log() logDialect { return logDialects[w.c.Pair.Kinds[w.end]] }

// A twoPhase is the statements around a transaction's writes.
type twoPhase struct {
	begin, prepare []string
	// end is how the workload ends it, and undo rolls it back.
	end, undo string
}

// twoPhase has a name that no other case on the server uses.
func (w writer) twoPhase() *twoPhase {
	transaction := w.log().twoPhase(fmt.Sprintf("'%s %d'", w.c, w.next()))
	if w.chance(40) {
		transaction.end = transaction.undo
	}
	return &transaction
}

// addLogEvents puts what an operator does to a log's reader among the steps from first on.
func (g *generator) addLogEvents(first int) {
	insert := func(a action) {
		g.c.steps = slices.Insert(g.c.steps, first+g.IntN(len(g.c.steps)-first), step{action: a})
	}
	if g.c.switches {
		insert(switchMode)
	}
	if g.uses(lostLogs) {
		for range 1 + g.IntN(2) {
			insert(loseLog)
		}
	}
}

// logStep returns a step with no statement if the case lacks the feature that it draws.
func (w writer) logStep() step {
	choice := pick(w, slices.Concat(commonLogSteps, w.log().logSteps())...)
	if !w.uses(choice.feature) {
		return step{}
	}
	return choice.step(w)
}

var commonLogSteps = []alteration{
	{largeValues, writeLargeValue},
	{bigTransactions, bigTransaction},
	{twoPhaseCommits, commitInTwoPhases},
	{lostKeys, rarely(writeWithoutKey)},
}

func writeLargeValue(w writer) step {
	if !w.t.large {
		return step{}
	}
	large := w.log().largeText()
	return w.step(write, w.sql("UPDATE {t} SET doc = "+pick(w, large, large, "NULL", "'short'")+" WHERE {where}")...)
}

// bigTransaction writes a thousand rows several times over, undoes part of that, and keeps a few.
func bigTransaction(w writer) step {
	if !hasIntKey(*w.t) || w.chance(50) {
		return step{}
	}
	const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	first := 10_000 * w.next()
	those := fmt.Sprintf(" WHERE id >= %d", first)
	update := "UPDATE {t} SET n = n + 1" + those
	if w.t.large && w.chance(50) {
		update = "UPDATE {t} SET doc = " + w.log().largeText() + those
	}
	return w.step(write, slices.Concat(
		[]string{begin},
		w.sql(fmt.Sprintf("INSERT INTO {t} (id, n, {s}) SELECT %d + a.d + 10 * b.d + 100 * c.d, 1, {text} FROM %[2]s a, %[2]s b, %[2]s c", first, digits)),
		w.sql(update+"; SAVEPOINT big; UPDATE {t} SET {s} = {text}"+those),
		w.write(),
		[]string{pick(w, "ROLLBACK TO SAVEPOINT big", "RELEASE SAVEPOINT big")},
		w.sql("DELETE FROM {t}"+those+" AND id % 97 > 0"),
		[]string{pick(w, commit, commit, commit, rollback)},
	)...)
}

func commitInTwoPhases(w writer) step {
	transaction := w.twoPhase()
	s := w.step(write, slices.Concat(w.write(), w.write())...)
	s.before = transaction.begin
	s.after = slices.Concat(transaction.prepare, []string{transaction.end})
	return s
}

// writeWithoutKey updates a table that has no key, which PostgreSQL refuses if it is carelessly published.
func writeWithoutKey(w writer) step {
	if w.chance(50) {
		s := w.step(evade, "INSERT INTO notes VALUES (1), (2)", "UPDATE notes SET n = 3", "DELETE FROM notes")
		s.before = []string{"CREATE TABLE notes (n int)"}
		s.after = []string{"DROP TABLE notes"}
		return s
	}
	s := w.step(evade, w.sql("UPDATE {t} SET n = {n} WHERE {where}; DELETE FROM {t} WHERE id = {id}")...)
	s.before = w.sql("ALTER TABLE {t} DROP CONSTRAINT {t}_pkey")
	if w.c.Pair.Kinds[w.end] == MySQL {
		s.before = w.sql("ALTER TABLE {t} DROP PRIMARY KEY")
	}
	s.after = w.sql("ALTER TABLE {t} ADD PRIMARY KEY ({key})")
	return s
}

// inSession makes a step's function, which writes between statements that change and restore settings.
func inSession(a action, before, after string) func(writer) step {
	return func(w writer) step {
		s := w.step(a, w.write()...)
		if w.uses(transactions) && w.chance(30) {
			s.statements = w.transaction()
		}
		s.before = w.sql(before)
		s.after = w.sql(after)
		return s
	}
}

// rarely makes a step's function give a step one time in four, so that some rounds are free of it.
func rarely(makeStep func(writer) step) func(writer) step {
	return func(w writer) step {
		if w.chance(75) {
			return step{}
		}
		return makeStep(w)
	}
}
