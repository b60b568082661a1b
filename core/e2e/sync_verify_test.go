package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestVerifyFindsThreeRowsAtSize(t *testing.T) {
	t.Parallel()
	w, rows := onRabbit(t, ""), size(60_000, 1_000_000)
	source, target := w.database("postgres", ""), w.database("mysql", "")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY, price numeric(8,2), live boolean, seen timestamptz, flags bit(4), doc jsonb, note text)`,
		fmt.Sprintf(`INSERT INTO t SELECT n, n / 100.0, n %% 2 = 0, timestamptz '2026-01-01Z' + n * interval '1.5 s', n::bit(4),
			jsonb_build_object('n', n), repeat(md5(n::text), 8) FROM generate_series(1, %d) n`, rows))
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")), sealed, target.block("load", at("bureau"), "create = true")))
	w.start()
	target.await(fmt.Sprint(`SELECT id FROM t WHERE id = `, rows), fmt.Sprint(rows))
	target.exec(`UPDATE t SET price = price + 0.01 WHERE id = 17`, `DELETE FROM t WHERE id = 40000`, `INSERT INTO t (id) VALUES (-5)`)

	// Changes in flight are not drift. Each follows the arrival of the last, so that a busy machine gathers no backlog.
	var sent string
	stop := w.steps(func(n int) error {
		var arrived string
		if err := target.QueryRow(`SELECT note FROM t WHERE id = 9`).Scan(&arrived); err != nil || (sent != "" && arrived != sent) {
			return err
		}
		sent = strconv.Itoa(n)
		return source.transact(`UPDATE t SET note = '` + sent + `' WHERE id = 9`)
	})
	var report struct {
		Tables []struct {
			Rows  json.RawMessage
			Bytes int
		}
	}
	output := w.command(1, "verify", "p", "--json")
	stop()
	w.check(json.NewDecoder(strings.NewReader(output)).Decode(&report))
	var named []struct {
		Kind string
		Key  []string
	}
	w.check(json.Unmarshal(report.Tables[0].Rows, &named))
	if got := fmt.Sprint(named); got != "[{extra [-5]} {different [17]} {missing [40000]}]" {
		t.Errorf("verify names %s", got)
	}
	whole, err := strconv.Atoi(source.text(`SELECT sum(octet_length(t::text)) FROM t`))
	w.check(err)
	if t.Logf("comparing %d rows of %d bytes took %d bytes", rows, whole, report.Tables[0].Bytes); report.Tables[0].Bytes > whole/100 {
		t.Error("that is more than 1%")
	}
	w.contains(w.command(0, "verify", "p", "--repair"), "3 differed, 3 repaired")
	const mended = `SELECT id, price FROM t WHERE id IN (-5, 17, 40000) ORDER BY id`
	target.has(mended, "17,0.17;40000,400.00")
}

func TestRepairMendsWhatMySQLFiresNoTriggerFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("mysql", ""), w.database("sqlite", "target")
	source.exec(`CREATE TABLE p (id int PRIMARY KEY)`, `CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)`,
		`CREATE TABLE log (id int PRIMARY KEY)`, `INSERT INTO p VALUES (1), (2)`, `INSERT INTO c VALUES (7, 1), (8, 2)`, `INSERT INTO log VALUES (3)`)
	w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load", "create = true")))
	w.once(0)
	source.exec(`DELETE FROM p WHERE id = 1`, `TRUNCATE log`)
	w.contains(w.command(1, "detach", "p"), "have not been sent")
	w.contains(w.command(1, "verify", "p"), `msg="in doubt" node=local pipeline=p table=log`, "p: 1 row, equal", "c: 1 row, equal", "extra      id=3")
	w.command(0, "verify", "p", "--repair")
	target.has(`SELECT id FROM p UNION ALL SELECT id FROM c UNION ALL SELECT id FROM log`, "2;8")
}
