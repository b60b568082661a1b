package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	shopSchema = []string{
		`CREATE TABLE staff (id int PRIMARY KEY, name varchar(40) NOT NULL UNIQUE, boss int, FOREIGN KEY (boss) REFERENCES staff (id))`,
		`CREATE TABLE "order" (id int PRIMARY KEY, clerk int NOT NULL, total decimal(10,2), placed date, FOREIGN KEY (clerk) REFERENCES staff (id))`,
		`CREATE TABLE line ("order" int, n int, note varchar(40), PRIMARY KEY ("order", n), FOREIGN KEY ("order") REFERENCES "order" (id))`,
	}
	// shopRows read alike in each kind of database.
	shopRows = []string{
		`SELECT * FROM staff ORDER BY id`,
		`SELECT id, clerk, rtrim(replace(CAST(round(total * 100) AS char(12)), '.0', '')), CAST(placed AS char(10)) FROM "order" ORDER BY id`,
		`SELECT * FROM line ORDER BY 1, 2`,
	}
)

// transact runs statements as one transaction.
func (d *database) transact(statements ...string) error {
	tx, err := d.Begin()
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.Exec(statement); err != nil {
			_ = tx.Rollback()
			return fmt.Errorf("%s: %s: %w", d.kind, statement, err)
		}
	}
	return tx.Commit()
}

// trade returns the nth transaction of a shop.
func trade(random *rand.Rand, n int) []string {
	earlier := random.IntN(n)
	return append([][]string{
		{fmt.Sprintf(`INSERT INTO staff VALUES (%d, 'clerk %[1]d 🚀', 0)`, n), fmt.Sprintf(`UPDATE "order" SET clerk = %d WHERE id = %d`, n, earlier)},
		{fmt.Sprintf(`DELETE FROM line WHERE "order" = %d`, earlier), fmt.Sprintf(`DELETE FROM "order" WHERE id = %d`, earlier)},
		{fmt.Sprintf(`UPDATE line SET n = n + 10, note = NULL WHERE "order" = %d`, earlier)},
		{fmt.Sprintf(`UPDATE staff SET boss = %d WHERE id = 0 AND %[1]d IN (SELECT clerk FROM "order")`, earlier)},
	}[random.IntN(4)],
		fmt.Sprintf(`INSERT INTO "order" VALUES (%d, 0, %d.25, '2026-01-%02d')`, n, random.IntN(1000), 1+n%28),
		fmt.Sprintf(`INSERT INTO line VALUES (%d, 1, '数量'), (%[1]d, 2, '')`, n))
}

// steps runs step again and again, from 1, until the function that it returns is called.
func (w *world) steps(step func(n int) error) (stop func()) {
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		for n := 1; ; n++ {
			if err := step(n); err != nil {
				w.Error(err)
				return
			}
			select {
			case <-done:
				return
			case <-time.After(15 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		wg.Wait()
	})
	w.Cleanup(stop)
	return stop
}

func TestEveryPairStaysEqual(t *testing.T) {
	for _, kind := range databaseKinds {
		t.Run("from "+kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, random := w.database(kind, "source"), rand.New(rand.NewPCG(1, 2))
			source.exec(append(shopSchema, `INSERT INTO staff VALUES (0, 'owner', NULL)`)...)
			const before = 60
			for n := 1; n <= before; n++ {
				w.check(source.transact(trade(random, n)...))
			}
			blocks := []string{"batch { rows = 25 }", source.block("extract")}
			var targets []*database
			for _, kind := range databaseKinds {
				target := w.database(kind, "target")
				target.exec(shopSchema...)
				targets, blocks = append(targets, target), append(blocks, target.block("load"))
			}
			w.write("main.hcl", pipeline("p", blocks...))

			// MySQL itself, unlike MariaDB, may end a transaction as a deadlock to make a trigger.
			fragile := kind == "mysql" && !strings.Contains(source.text(`SELECT version()`), "MariaDB")
			stop := w.steps(func(n int) error {
				if err := source.transact(trade(random, before+n)...); err != nil && (!fragile || !strings.Contains(err.Error(), "Deadlock")) {
					return err
				}
				return nil
			})
			p := w.start()
			targets[2].await(fmt.Sprintf(`SELECT count(*) FROM (SELECT 1 FROM line WHERE "order" > %d LIMIT 1) l`, before+100), "1")
			stop()
			for _, target := range targets {
				for _, rows := range shopRows {
					target.await(rows, source.text(rows))
				}
			}
			if report := w.command(0, "verify", "p"); strings.Count(report, "equal") != len(shopRows)*len(targets) {
				t.Errorf("verify says:\n%s", report)
			}
			p.Stop()
			w.once(0)
			w.command(0, "detach", "p")
			for _, d := range append(targets, source) {
				d.has(map[string]string{
					"sqlite":   `SELECT name FROM sqlite_schema WHERE name LIKE '%xflow%'`,
					"postgres": `SELECT relname FROM pg_class WHERE relname ~ 'xflow' UNION SELECT proname FROM pg_proc WHERE proname ~ 'xflow'`,
					"mysql":    `SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'xflow%'`,
				}[d.kind], "")
			}
			// A pipeline that was detached starts afresh.
			source.exec(`UPDATE line SET note = 'unseen'`)
			w.once(0)
			targets[1].has(shopRows[2], source.text(shopRows[2]))
		})
	}
}

func TestShopsAndTheirCentre(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	schema := []string{
		`CREATE TABLE sales (shop text NOT NULL, id int NOT NULL, item int, PRIMARY KEY (shop, id))`,
		`CREATE TABLE prices (item int PRIMARY KEY, pence int)`, `CREATE TABLE stock (id int PRIMARY KEY, shop text, units int)`,
	}
	centre, shops := w.database("postgres", ""), map[string]*database{}
	centre.exec(append(schema, `INSERT INTO prices VALUES (1, 100), (2, 200)`,
		`INSERT INTO stock VALUES (1, 'north', 5), (2, 'south', 6), (3, 'east', 7), (4, 'west', 8)`)...)
	var names []string
	config := `node "centre" {}` + "\n"
	open := func(name string) {
		shops[name], names = w.database("sqlite", name), append(names, name)
		shops[name].exec(append(schema, fmt.Sprintf(`INSERT INTO sales VALUES ('%s', 1, 1)`, name))...)
		config += nodeBlock(name, `hub = "centre"`)
		const own = `path = "${node.name}.db"`
		w.write("main.hcl", config+
			pipeline("sales", block(`extract "sqlite"`, at(names...), own, `tables = ["sales"]`), sealed, centre.block("load", at("centre"), `conflict = "arrival"`))+
			pipeline("prices", centre.block("extract", at("centre"), `tables = ["prices"]`), `protocol "xml" {}`, block(`load "sqlite"`, at(names...), own))+
			pipeline("stock", centre.block("extract", at("centre"), `tables = ["stock"]`), block(`load "sqlite"`, at(names...), own, `route = row.shop == to.name`)))
	}
	const sales, prices, stock = `SELECT shop, id FROM sales ORDER BY 1, 2`, `SELECT * FROM prices ORDER BY 1`, `SELECT id, units FROM stock ORDER BY 1`
	for _, name := range []string{"north", "south", "east"} {
		open(name)
	}
	hub, east := w.node("centre"), w.node("east")
	w.start("--node", "north", "--node", "south")
	centre.await(sales, "east,1;north,1;south,1")
	shops["east"].await(stock, "3,7")

	east.Kill()
	for _, name := range names {
		shops[name].exec(fmt.Sprintf(`INSERT INTO sales VALUES ('%s', 2, 2)`, name))
	}
	centre.exec(`UPDATE prices SET pence = 150 WHERE item = 1`, `DELETE FROM prices WHERE item = 2`, `UPDATE stock SET shop = 'east' WHERE id = 1`)
	centre.await(sales, "east,1;north,1;north,2;south,1;south,2")
	shops["north"].await(prices, "1,150")
	shops["north"].await(stock, "")
	w.node("east")
	shops["east"].await(prices, "1,150")
	shops["east"].await(stock, "1,5;3,7")

	hub.Stop()
	open("west")
	w.node("west")
	w.node("centre")
	centre.await(sales, "east,1;east,2;north,1;north,2;south,1;south,2;west,1")
	shops["west"].await(prices, "1,150")
	shops["west"].await(stock, "4,8")

	shops["south"].exec(`DELETE FROM stock`)
	w.command(0, "resync", "stock", "--to", "south")
	shops["south"].await(stock, "2,6")
	w.contains(w.command(0, "verify", "stock"), "centre -> east  stock: 2 rows, equal", "centre -> north  stock: 0 rows, equal")
	w.contains(w.command(0, "verify", "sales", "--node", "west"), "1 row, equal; the target's other rows are not judged")
}

func TestUpAndDownOverOneTable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	centre, station, bureau := w.database("postgres", ""), w.database("sqlite", "station"), w.database("sqlite", "bureau")
	all := []*database{centre, station, bureau}
	for _, d := range all {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, v int)`)
	}
	own := []string{at("station", "bureau"), `path = "${node.name}.db"`}
	w.write("main.hcl", threeNodes+
		pipeline("up", block(`extract "sqlite"`, own...), `protocol "delimited" {}`, centre.block("load", at("centre"), `conflict = "arrival"`))+
		pipeline("down", centre.block("extract", at("centre")), `protocol "xml" {}`, block(`load "sqlite"`, own...)))
	w.once(0)
	w.start()
	station.exec(`INSERT INTO t VALUES (1, 1)`, `UPDATE t SET v = 2`)
	centre.exec(`INSERT INTO t VALUES (2, 1)`, `UPDATE t SET v = 2 WHERE id = 2`)
	for _, d := range all {
		d.await(`SELECT * FROM t ORDER BY id`, "1,2;2,2")
	}
	w.awaitQuiet("centre", "station", "bureau")
}

// awaitQuiet returns once some nodes have applied nothing for longer than a source ever waits to look.
func (w *world) awaitQuiet(nodes ...string) {
	w.Helper()
	last, since := -1, time.Now()
	w.await("the traffic has stopped", func() bool {
		total := 0
		for _, node := range nodes {
			total += w.applied(node)
		}
		if total != last {
			last, since = total, time.Now()
		}
		return slowly(time.Since(since) > 1500*time.Millisecond)
	})
}
