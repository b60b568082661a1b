package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// newCopyWorld returns a world whose copies keep their state in its folder "state".
func newCopyWorld(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t, "")
	w.env = append(w.env, "XDG_STATE_HOME="+w.path("state"))
	return w
}

func (w *world) startCopy(args ...string) *rig.Process {
	w.Helper()
	p, err := rig.Start(w.dir, w.env, append([]string{xflow, "copy", "--log-level", "debug"}, args...)...)
	w.check(err)
	w.processes = append(w.processes, p)
	return p
}

// number runs a query for one number, which is -1 if it fails.
func (d *database) number(query string) int {
	n := -1
	_ = d.QueryRow(query).Scan(&n)
	return n
}

// keepsNothingOfCopies checks that neither the world's state folder nor any of some servers has anything of xflow's.
func (w *world) keepsNothingOfCopies(servers ...*database) {
	w.Helper()
	if left, _ := os.ReadDir(w.path("state")); len(left) > 0 {
		w.Errorf("the state folder has %v", left)
	}
	for _, d := range servers {
		here := map[string]string{"postgres": "current_schema()", "mysql": "database()"}[d.kind]
		if n := d.number(`SELECT count(*) FROM information_schema.tables WHERE table_name LIKE 'xflow%' AND table_schema = ` + here); n != 0 {
			w.Errorf("%s has %d of xflow's tables", d.kind, n)
		}
	}
}

func TestCopyGoesFromCSVThroughTwoServersAndAWorkbook(t *testing.T) {
	w := newCopyWorld(t)
	pg, maria := w.database("postgres", ""), w.database("mysql", "")
	const rows = "id,zip,ph\n1,01067,7.25\n2,80331,\n"
	w.write("a.csv", rows)
	w.env = append(w.env, "PG="+pg.address)

	w.exits(w.startCopy("a.csv", "env:PG", "--table", "readings", "--key", "id", "--type", "id=int"), 0)
	w.exits(w.startCopy("env:PG", maria.address), 0)
	w.exits(w.startCopy(maria.address, "r.xlsx", "--table", "readings"), 0)
	w.exits(w.startCopy("r.xlsx", "r.csv"), 0)
	if got := w.read("r.csv"); got != rows {
		t.Errorf("got %q", got)
	}
	w.keepsNothingOfCopies(pg, maria)

	w.write("main.hcl", w.command(0, "copy", "a.csv", pg.address, "--print-hcl"))
	w.env = append(w.env, "XFLOW_TARGET_URL="+pg.address)
	w.once(0)
	if n := pg.number(`SELECT count(*) FROM a`); n != 2 {
		t.Errorf("the printed pipeline loaded %d rows", n)
	}
}

func TestKilledCopyResumesAndDoublesNoRow(t *testing.T) {
	w := newCopyWorld(t)
	pg := w.database("postgres", "")
	const count = 120_000
	var rows strings.Builder
	rows.WriteString("n\n")
	for i := range count {
		fmt.Fprintln(&rows, i)
	}
	w.write("a.csv", rows.String())
	// The last row waits for this transaction, so the kill comes between two batches' commits.
	pg.exec(`CREATE TABLE a (n int UNIQUE, serial serial PRIMARY KEY)`)
	blocker, err := pg.Begin()
	w.check(err)
	_, err = blocker.Exec(`INSERT INTO a VALUES ($1)`, count-1)
	w.check(err)

	p := w.startCopy("a.csv", pg.address)
	w.await("some rows have arrived", func() bool { return slowly(pg.number(`SELECT count(*) FROM a`) > 0) })
	p.Kill()
	w.check(blocker.Rollback())
	if files := w.holding(w.path("state"), rig.DatabasePassword); len(files) > 0 {
		t.Errorf("the password is in %v", files)
	}

	w.contains(w.command(0, "copy", "a.csv", pg.address), "resuming")
	w.contains(w.command(2, "copy", "a.csv", pg.address), "has rows already")
	if n := pg.number(`SELECT count(*) FROM a`); n != count {
		t.Errorf("%d rows, want %d", n, count)
	}
	w.keepsNothingOfCopies(pg)
}

// The copy that ends first must not drop xflow's tables under one whose first batch is on its way.
func TestCopyThatEndsLeavesAnothersPosition(t *testing.T) {
	w := newCopyWorld(t)
	pg := w.database("postgres", "")
	w.write("slow.csv", "n\n1\n")
	w.write("quick.csv", "n\n1\n")
	pg.exec(`CREATE TABLE slow (n int UNIQUE)`)
	blocker, err := pg.Begin()
	w.check(err)
	_, err = blocker.Exec(`INSERT INTO slow VALUES (1)`)
	w.check(err)
	waiting := func(n int) func() bool {
		return func() bool {
			return slowly(pg.number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) >= n)
		}
	}

	slow := w.startCopy("slow.csv", pg.address)
	w.await("the first batch waits", waiting(1))
	quick := w.startCopy("quick.csv", pg.address)
	w.await("the other copy waits to clean up", waiting(2))
	slow.Signal(syscall.SIGSTOP)
	w.check(blocker.Rollback())
	w.exits(quick, 0)
	if n := pg.number(`SELECT count(*) FROM xflow_positions_v1`); n != 1 {
		t.Errorf("%d positions are left, want 1", n)
	}
	slow.Signal(syscall.SIGCONT)
	w.exits(slow, 0)
	w.keepsNothingOfCopies(pg)
}

func TestCopyGoesOnOnlyIfWhatHadArrivedIsThere(t *testing.T) {
	w := newCopyWorld(t)
	pg := w.database("postgres", "")
	w.write("in/a.csv", "n\n1\nx\n")
	w.write("in/b.csv", "n\n2\n")
	args := []string{"copy", "in", pg.address, "--type", "n=int"}
	w.command(3, args...)
	w.command(3, args...)
	pg.exec(`DROP TABLE b`)
	w.contains(w.command(2, args...), `"b" had received data`, "--restart")
}

func TestSecondFileDoesNotReplaceTheFirstUnderOneName(t *testing.T) {
	w := newCopyWorld(t)
	w.write("main.hcl", pipeline("p", `extract "folder" {
			path   = "in"
			settle = "0s"
			after  = "delete"
		}`, `load "folder" {
			path = "out"
			name = "x"
		}`))
	for _, version := range []string{"first", "second"} {
		w.write("in/a", version)
		w.once(0)
	}
	w.write("in/b", "other")
	w.awaitOutput(w.start(), "would replace")
	if got := w.read("out/x"); got != "second" || !w.exists("in/b") {
		t.Errorf("x has %q, or b has gone", got)
	}
}
