package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

var syncSeed = flag.Uint64("sync-seed", 1, "the seed of the random two-way test")

// A replica is a node of a two-way pipeline, and its database.
type replica struct {
	*database
	name, url string
	link      *rig.Proxy
	process   *rig.Process
}

func (r *replica) run() { r.process = r.w.node(r.name, "--broker", r.url) }

// skew moves the clock that the database's triggers read.
func (r *replica) skew(by time.Duration) {
	micros := fmt.Sprint(by.Microseconds())
	switch r.kind {
	case "sqlite":
		name := r.text(`SELECT name FROM sqlite_schema WHERE name GLOB 'xflow_buffer_v1_????????????'`)
		r.exec(`CREATE TRIGGER skew AFTER INSERT ON ` + name + ` BEGIN UPDATE ` + name + ` SET clock = clock + ` + micros + ` WHERE seq = NEW.seq; END`)
	case "mysql":
		name := r.text(`SHOW TABLES LIKE 'xflow_buffer%'`)
		r.exec(`CREATE TRIGGER skew BEFORE INSERT ON ` + name + ` FOR EACH ROW SET NEW.clock = NEW.clock + ` + micros)
	}
}

func TestThreeKindsConvergeAtSize(t *testing.T) {
	t.Parallel()
	w, random := onRabbit(t, ""), rand.New(rand.NewPCG(*syncSeed, 0))
	const rows, hot, doomed = `SELECT * FROM t ORDER BY id`, 12, 100
	names := []string{"station", "centre", "bureau"}
	var replicas []*replica
	var blocks []string
	for i, kind := range databaseKinds {
		r := &replica{database: w.database(kind, "db"), name: names[i]}
		r.link, r.url = w.proxy()
		r.exec(`CREATE TABLE t (id int PRIMARY KEY, v varchar(40))`, fmt.Sprintf(`INSERT INTO t VALUES (0, '%s')`, r.name))
		replicas, blocks = append(replicas, r), append(blocks, r.block("extract", at(r.name)), r.block("load", at(r.name), `conflict = "newest"`))
	}
	w.write("main.hcl", threeNodes+pipeline("p", blocks...))
	converged := func() bool {
		return slowly(replicas[0].text(rows) == replicas[1].text(rows) && replicas[1].text(rows) == replicas[2].text(rows))
	}
	for _, r := range replicas {
		r.run()
	}
	w.await("the first copies have met", converged)
	w.awaitQuiet(names...)
	replicas[0].skew(time.Hour)
	replicas[2].skew(-time.Hour)

	// Each doomed row is written once, and deleted by whichever node is next to see it.
	deleted := map[int]bool{}
	for step := range size(400, 6000) {
		r, id := replicas[random.IntN(len(replicas))], random.IntN(hot)
		value := fmt.Sprintf("'%s %d'", r.name, step)
		var statement string
		switch n := random.IntN(100); {
		case n < 1:
			r.process.Kill()
			r.run()
		case n < 3:
			r.link.Cut()
		case n < 15:
			r.link.Mend()
		case n < 25:
			statement = fmt.Sprintf(`INSERT INTO t VALUES (%d, %s)`, doomed+step, value)
		case n < 35:
			if _, err := fmt.Sscan(r.text(fmt.Sprint(`SELECT min(id) FROM t WHERE id >= `, doomed)), &id); err == nil {
				deleted[id] = r.transact(fmt.Sprint(`DELETE FROM t WHERE id = `, id)) == nil || deleted[id]
			}
		case n < 55:
			statement = fmt.Sprintf(`INSERT INTO t VALUES (%d, %s)`, id, value)
		case n < 65:
			statement = fmt.Sprint(`DELETE FROM t WHERE id = `, id)
		case n < 72:
			statement = fmt.Sprintf(`UPDATE t SET id = %d WHERE id = %d`, random.IntN(hot), id)
		default:
			statement = fmt.Sprintf(`UPDATE t SET v = %s WHERE id = %d`, value, id)
		}
		if statement == "" {
			continue
		}
		// A key may be taken, and two writers of several rows may deadlock.
		if err := r.transact(statement); err != nil && !containsAny(strings.ToLower(err.Error()), "unique", "duplicate", "deadlock") {
			t.Fatal(err)
		}
		time.Sleep(15 * time.Millisecond)
	}
	for i, r := range replicas {
		r.link.Mend()
		r.exec(fmt.Sprintf(`INSERT INTO t VALUES (%d, 'last')`, -1-i))
	}
	for _, r := range replicas {
		r.await(`SELECT count(*) FROM t WHERE id < 0`, "3")
	}
	w.awaitQuiet(names...)
	for _, r := range replicas[1:] {
		r.has(rows, replicas[0].text(rows))
	}
	for id, gone := range deleted {
		if gone {
			replicas[0].has(fmt.Sprint(`SELECT * FROM t WHERE id = `, id), "")
		}
	}
	losses := replicas[0].text(`SELECT count(*) FROM xflow_conflicts_v1`)
	if t.Logf("%d rows stayed deleted, and %s changes lost at the station", len(deleted), losses); len(deleted) == 0 || losses == "0" {
		t.Error("the run was too tame to show anything")
	}
	for _, name := range names {
		if n := w.count(name, `SELECT count(*) FROM aside`); n > 0 {
			t.Errorf("%s set %d rows aside", name, n)
		}
	}

	// What a trigger never saw is mended, whatever version its row has.
	// An entry that is removed from the buffer by hand leaves no trace.
	buffer := replicas[1].text(`SELECT tablename FROM pg_tables WHERE tablename LIKE 'xflow\_buffer%'`)
	w.check(replicas[1].transact(`DELETE FROM t WHERE id = -1`, `DELETE FROM `+buffer+` WHERE txn = txid_current()`))
	w.contains(w.command(0, "verify", "p", "--repair", "--node", "bureau", "--to", "centre"), "1 differed, 1 repaired", "missing    id=-1")
	replicas[1].has(rows, replicas[0].text(rows))
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
