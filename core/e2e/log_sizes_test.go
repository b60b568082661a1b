package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

const (
	ledgerTable = `CREATE TABLE ledger (id int PRIMARY KEY, amount int, note text)`
	ledgerRows  = `SELECT id, amount, md5(note) FROM ledger ORDER BY id`
	ledgerSums  = `SELECT count(*), sum(id), sum(id % 1000 * amount), sum(id % 1000 * ascii(note)), sum(length(note)) FROM ledger`
	readsItsLog = `mode = "log"`
)

// fillLedger inserts the rows from 1 on by one statement. A note is so many copies of 32 digits.
func (d *database) fillLedger(rows, copies int) {
	d.w.Helper()
	series := fmt.Sprintf("generate_series(1, %d) n", rows)
	if d.kind == "mysql" {
		const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
			"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
		var terms, tables []string
		for place := 1; place < rows; place *= 10 {
			terms = append(terms, fmt.Sprintf("%d * p%[1]d.d", place))
			tables = append(tables, fmt.Sprintf("%s p%d", digits, place))
		}
		series = fmt.Sprintf("(SELECT 1 + %s AS n FROM %s) numbers WHERE n <= %d", strings.Join(terms, " + "), strings.Join(tables, ", "), rows)
	}
	d.exec(fmt.Sprintf("INSERT INTO ledger SELECT n, n %% 97, repeat(md5(concat(n)), %d) FROM %s", copies, series))
}

func onEachLog(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range []string{"postgres", "mysql"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestOneTransactionPassesInBoundedMemoryAtSize(t *testing.T) {
	t.Parallel()
	onEachLog(t, func(t *testing.T, kind string) {
		const most = 300 << 20
		w, rows := onRabbit(t, ""), size(10_000, 5_000_000)
		source, target := w.database(kind, ""), w.database("postgres", "")
		source.exec(ledgerTable, `INSERT INTO ledger VALUES (0, 0, 'copied')`)
		target.exec(ledgerTable)
		w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station"), readsItsLog), target.block("load", at("centre"))))
		nodes := map[string]*rig.Process{"station": w.node("station"), "centre": w.node("centre")}
		target.await(`SELECT note FROM ledger`, "copied")
		// Once a change has arrived, the first copy is over.
		source.exec(`UPDATE ledger SET note = 'logged'`)
		target.await(`SELECT note FROM ledger`, "logged")

		peaks := map[string]int64{}
		stop := w.steps(func(int) error {
			for name, p := range nodes {
				peaks[name] = max(peaks[name], p.Memory())
			}
			return nil
		})
		source.fillLedger(rows, 2)
		target.await(fmt.Sprint(`SELECT id FROM ledger WHERE id = `, rows), fmt.Sprint(rows))
		target.await(ledgerSums, source.text(ledgerSums))
		stop()
		for name, peak := range peaks {
			t.Logf("%d rows passed %s in %d MiB", rows, name, peak>>20)
			if peak == 0 || peak >= most {
				t.Errorf("that is not under %d MiB", most>>20)
			}
		}
		if output := nodes["station"].Output(); strings.Contains(output, "in doubt") {
			t.Error("the rows did not all come from the log")
		}
	})
}

func TestDroppedSlotIsHealedByFewBytesAtSize(t *testing.T) {
	t.Parallel()
	w, rows, changes := onRabbit(t, ""), size(20_000, 1_000_000), size(3, 100)
	source, target := w.database("postgres", ""), w.database("postgres", "")
	source.exec(ledgerTable)
	// The small form's rows are wider, so that the messages which any comparison needs weigh as little.
	source.fillLedger(rows, size(32, 8))
	whole, err := strconv.ParseInt(source.text(`SELECT sum(octet_length(ledger::text)) FROM ledger`), 10, 64)
	w.check(err)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station"), readsItsLog), target.block("load", at("centre"), "create = true")))
	link, broker := w.proxy()
	w.once(0, "--broker", broker)
	if copied := link.Sent.Swap(0); copied < whole/2 {
		t.Fatalf("the link counted %d bytes for a first copy of %d", copied, whole)
	}

	w.check(postgres.DropSlots(source.address))
	random := rand.New(rand.NewPCG(1, 2))
	for i, id := range random.Perm(rows)[:changes] {
		source.exec(fmt.Sprintf([]string{
			`UPDATE ledger SET amount = -1 WHERE id = 1 + %d`,
			`DELETE FROM ledger WHERE id = 1 + %d`,
			`INSERT INTO ledger VALUES (-%d, 0, 'new')`,
		}[i%3], id))
	}
	w.contains(w.once(0, "--broker", broker), "in doubt")
	target.has(ledgerRows, source.text(ledgerRows))
	sent := link.Sent.Load()
	t.Logf("healing %d of %d rows, of %d bytes, sent %d bytes", changes, rows, whole, sent)
	if sent >= whole/50 {
		t.Error("that is not under 2%")
	}
}

func TestKillsDuringTheFirstCopyFromALogLoseNothingAtSize(t *testing.T) {
	t.Parallel()
	onEachLog(t, func(t *testing.T, kind string) {
		w, rows, kills := newWorld(t, ""), size(9000, 1_000_000), size(2, 9)
		source, target := w.database(kind, ""), w.database("postgres", "")
		source.exec(ledgerTable)
		source.fillLedger(rows, 2)
		// The load waits at each gate for a lock that the test holds, and the small outbox then stops the copy.
		gap := rows / (kills + 1)
		target.exec(ledgerTable,
			`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(NEW.id); RETURN NEW; END'`,
			fmt.Sprintf(`CREATE TRIGGER gate BEFORE INSERT ON ledger FOR EACH ROW WHEN (NEW.id %% %d = 0) EXECUTE FUNCTION gate()`, gap))
		keeper, err := target.Conn(t.Context())
		w.check(err)
		defer keeper.Close()
		_, err = keeper.ExecContext(t.Context(), `SELECT pg_advisory_lock($1::int * n) FROM generate_series(1, $2::int) n`, gap, kills)
		w.check(err)
		w.write("main.hcl", nodeBlock("local", setting("outbox_limit", fmt.Sprint(size(64, 2048), "KiB")))+
			pipeline("p", fmt.Sprintf("batch { rows = %d }", size(300, 5000)), source.block("extract", readsItsLog), target.block("load")))

		random := rand.New(rand.NewPCG(3, 4))
		stop := w.steps(func(n int) error {
			// An odd ID is never a gate's.
			odd := func() int { return 1 + 2*random.IntN(rows/2) }
			return source.transact(
				fmt.Sprintf(`UPDATE ledger SET amount = %d WHERE id IN (%d, %d)`, -n, odd(), odd()),
				fmt.Sprintf(`UPDATE ledger SET id = -id WHERE id = %d`, odd()),
				fmt.Sprintf(`DELETE FROM ledger WHERE id = %d`, odd()),
				fmt.Sprintf(`INSERT INTO ledger VALUES (%d, %d, 'new')`, 2*(rows+n)+1, n))
		})
		for i := 1; i <= kills; i++ {
			p := w.start()
			target.await(fmt.Sprintf(`SELECT count(*) > 0 FROM pg_locks JOIN pg_database d ON d.oid = database
				WHERE datname = current_database() AND locktype = 'advisory' AND objid = %d AND NOT granted`, i*gap), "true")
			p.Kill()
			_, err = keeper.ExecContext(t.Context(), `SELECT pg_advisory_unlock($1::int)`, i*gap)
			w.check(err)
		}
		p := w.start()
		target.await(fmt.Sprint(`SELECT id FROM ledger WHERE id = `, rows), fmt.Sprint(rows))
		stop()
		p.Kill()
		w.once(0, "--wait")
		target.has(ledgerRows, source.text(ledgerRows))
		for _, p := range w.processes {
			if strings.Contains(p.Output(), "in doubt") {
				t.Error("a kill put a table in doubt")
			}
		}
	})
}
