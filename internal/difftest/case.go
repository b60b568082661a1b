package difftest

import (
	"fmt"
	"slices"
	"strings"
)

// A Kind is a database's service code.
type Kind string

// The kinds of database.
const (
	SQLite   Kind = "sqlite"
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
)

// An end is one of a case's two databases. In a two-way case both are written to.
type end int

const (
	source end = iota
	target
)

func (e end) other() end     { return 1 - e }
func (e end) String() string { return [...]string{"source", "target"}[e] }

// A Pair is the kinds of a case's source and target.
type Pair struct {
	Kinds  [2]Kind
	TwoWay bool
}

// String gives "mysql-sqlite", or "mysql+sqlite" for a two-way pair.
func (p Pair) String() string {
	if p.TwoWay {
		return fmt.Sprintf("%s+%s", p.Kinds[source], p.Kinds[target])
	}
	return fmt.Sprintf("%s-%s", p.Kinds[source], p.Kinds[target])
}

// writers returns the ends that the application writes to.
func (p Pair) writers() []end {
	if p.TwoWay {
		return []end{source, target}
	}
	return []end{source}
}

// Pairs returns the nine one-way pairs, and then the six two-way ones.
func Pairs() []Pair {
	kinds := []Kind{SQLite, Postgres, MySQL}
	var oneWay, twoWay []Pair
	for i, from := range kinds {
		for j, to := range kinds {
			oneWay = append(oneWay, Pair{Kinds: [2]Kind{from, to}})
			if i <= j {
				twoWay = append(twoWay, Pair{Kinds: [2]Kind{from, to}, TwoWay: true})
			}
		}
	}
	return append(oneWay, twoWay...)
}

// A Case is a schema, a pipeline's settings and a workload.
type Case struct {
	Pair Pair
	Seed uint64

	mode Mode
	// switches is set if the case uses triggers until a step of its own moves it to its mode.
	switches bool
	// create is set if xflow makes the target's tables.
	create bool
	// alters is set if xflow changes them too.
	alters bool
	// batchRows limits a batch, unless it is zero.
	batchRows int
	tables    []table
	steps     []step
}

// String names the case, as "mysql-sqlite:42".
func (c *Case) String() string { return fmt.Sprintf("%s:%d", c.Pair, c.Seed) }

// Mode returns the name of its mode.
func (c *Case) Mode() string { return c.mode.Name }

// firstMode is the mode that it begins in.
func (c *Case) firstMode() Mode {
	if c.switches {
		return triggerMode
	}
	return c.mode
}

func (c *Case) clone() *Case {
	d := *c
	d.tables = slices.Clone(c.tables)
	d.steps = slices.Clone(c.steps)
	return &d
}

// table finds a table by its first name, or by the one that a rename gives it.
func (c *Case) table(name string) (table, bool) {
	for _, t := range c.tables {
		if t.name == strings.TrimSuffix(name, renamedSuffix) {
			return t, true
		}
	}
	return table{}, false
}

func (c *Case) renamesTable() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return len(s.mirror) > 0 && strings.Contains(s.mirror[0], " RENAME TO ") })
}

// cascadesBothWays reports whether a cascade may change a table's rows at one
// end while the other writes them. xflow warns of that once, and cannot settle it.
func (c *Case) cascadesBothWays(name string) bool {
	t, _ := c.table(name)
	return c.Pair.TwoWay && t.reference.cascades()
}

// spoilsSharedLog reports whether it does something to MySQL's log that the reader of any other database must doubt.
func (c *Case) spoilsSharedLog() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool {
		return s.action == loseLog || len(s.before) > 0 && strings.Contains(s.before[0], "binlog_format")
	})
}

type action int

const (
	// write runs statements. One that the database refuses is passed over.
	write action = iota
	// evade is a write that xflow's triggers, or the log, may not show exactly.
	evade
	// alter runs statements up to the first that is refused, and the mirror if none is.
	alter
	// catchUp runs xflow once, and compares the ends.
	catchUp
	// start leaves xflow running until the next kill or catchUp.
	start
	kill
	// retry retries every row that is set aside.
	retry
	// resync asks for a fresh copy.
	resync
	// commitLate runs the first statement in a transaction of another session,
	// then the rest, and ends that transaction only after a catchUp.
	commitLate
	// loseLog drops the source's replication slots, or purges its binary log.
	loseLog
	// switchMode stops xflow, and edits its extract's mode from triggers to the case's own.
	switchMode
)

// A step is the unit of a workload. It stays valid whichever others are removed.
type step struct {
	action action
	end    end
	// table is the first name of the table that the step is mainly about.
	table      string
	statements []string
	// before and after enclose the statements, and are never shrunk.
	before, after []string
	// twoPhase is how a commitLate ends, if its transaction is prepared before the catchUp.
	twoPhase *twoPhase
	// mirror is what an operator does at the other end, to keep its schema in step, unless xflow does.
	mirror []string
	// drained is set if xflow must be stopped, with no packet on its way.
	drained bool
}
