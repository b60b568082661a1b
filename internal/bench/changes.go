package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/xflow-etl/xflow/internal/rig"
)

const (
	ordersTable = `CREATE TABLE orders (id bigint PRIMARY KEY, customer int, item text, units int, price numeric(10,2),
		placed timestamptz, due date, paid boolean, weight float8, note text)`
	ordersInsert = `INSERT INTO orders SELECT n, n %% 9973, 'item-' || n %% 500, n %% 12, n %% 100000 / 100.0, timestamptz '2026-01-01Z' + n * interval '1 s',
		date '2026-01-01' + n %% 90, n %% 3 = 0, n / 8.0, md5(n::text) FROM generate_series(%d, %d) n`
	ordersSum = `SELECT count(*) || ' ' || coalesce(sum(hashtextextended(o::text, 0)), 0) FROM orders o`

	changesPipeline = twoNodes + `
pipeline "bench" {
  extract "postgres" {
    at   = "station"
    url  = %q
    mode = %q
  }
  %s
  load "postgres" {
    at  = "centre"
    url = %q
  }
}
`
	// capturePipeline installs the triggers, and sends what little there is.
	capturePipeline = `
pipeline "bench" {
  extract "postgres" {
    url    = %q
    tables = [%s]
  }
  format "jsonl" {}
  load "folder" { path = "out" }
}
`
)

// A replication is a table of orders in two databases, which each run makes afresh.
type replication struct {
	*bench
	server   *rig.Postgres
	from, to string
	rows     int
	// trickles has the rows committed one by one, in place of by one statement.
	trickles bool
}

func (r *replication) prepare() (err error) {
	for _, url := range []*string{&r.from, &r.to} {
		if *url, err = r.server.Database(); err != nil {
			return err
		}
		if _, err = query(*url, ordersTable); err != nil {
			return err
		}
	}
	return nil
}

// insert times some rows from the start of their insert until the last, and so all, can be seen at the target.
func (r *replication) insert(first, last int, processes ...*rig.Process) (result, error) {
	ctx := context.Background()
	target, err := pgx.Connect(ctx, r.to)
	if err != nil {
		return result{}, err
	}
	defer target.Close(ctx)
	if _, err := query(r.server.AdminURL(), `CHECKPOINT`); err != nil {
		return result{}, err
	}
	// To ask as often as can be would take a tenth of a core, so many rows are asked after every 20 ms.
	pause := min(time.Duration(last-first)*75*time.Nanosecond, 15*time.Millisecond)
	w := startWatch()
	if _, err := query(r.from, fmt.Sprintf(ordersInsert, first, last)); err != nil {
		return result{}, err
	}
	memory, failure := await(func() (found bool) {
		time.Sleep(pause)
		err = target.QueryRow(ctx, `SELECT EXISTS (SELECT FROM orders WHERE id = $1)`, last).Scan(&found)
		return found || err != nil
	}, processes...)
	took := w.stop(memory)
	for _, p := range processes {
		took.memory = max(took.memory, p.Memory())
	}
	return took, errors.Join(failure, err)
}

// timed first sends a row, and then a second as a change, to know that the way is open.
func (r *replication) timed(processes ...*rig.Process) (result, error) {
	for _, id := range []int{-1, 0} {
		if _, err := r.insert(id, id, processes...); err != nil {
			return result{}, err
		}
	}
	if time.Sleep(time.Second); r.trickles {
		return r.trickle(processes...)
	}
	return r.insert(1, r.rows, processes...)
}

// check compares the tables and then drops them, or autovacuum would work on them during a later run.
func (r *replication) check(string) error {
	want, sourceErr := query(r.from, ordersSum)
	got, targetErr := query(r.to, ordersSum)
	return errors.Join(sourceErr, targetErr, same(got, want), r.drop())
}

func (r *replication) drop() error {
	_, sourceErr := query(r.from, "DROP TABLE orders CASCADE")
	_, targetErr := query(r.to, "DROP TABLE orders CASCADE")
	return errors.Join(sourceErr, targetErr)
}

func (r *replication) logical(string) (result, error) {
	if err := r.prepare(); err != nil {
		return result{}, err
	}
	asAdmin := strings.NewReplacer("//"+rig.DatabaseUser, "//postgres").Replace
	// Within one server, a subscription cannot make its own slot.
	if _, err := query(asAdmin(r.from), `CREATE PUBLICATION bench FOR TABLE orders`, `SELECT pg_create_logical_replication_slot('bench', 'pgoutput')::text`); err != nil {
		return result{}, err
	}
	subscribe := fmt.Sprintf(`CREATE SUBSCRIPTION bench CONNECTION '%s' PUBLICATION bench WITH (create_slot = false, copy_data = false)`, asAdmin(r.from))
	// The server starts a worker at most once in this time.
	if _, err := query(asAdmin(r.to), `ALTER SYSTEM SET wal_retrieve_retry_interval = '100ms'`, `SELECT pg_reload_conf()::text`, subscribe); err != nil {
		return result{}, err
	}
	took, err := r.timed()
	_, dropped := query(asAdmin(r.to), `DROP SUBSCRIPTION bench`)
	return took, errors.Join(err, dropped)
}

// The modes of an extract that follows changes.
const (
	byTriggers = "changes"
	byLog      = "log"
)

// contenders are PostgreSQL's own replication, and xflow in each mode.
func (r *replication) contenders() []contender {
	return []contender{
		{"logical replication", r.logical},
		{"xflow, by triggers", r.throughRabbit(byTriggers, "")},
		{"xflow, from the log", r.throughRabbit(byLog, "")},
	}
}

func (r *replication) throughRabbit(mode, stages string) func(dir string) (result, error) {
	return func(dir string) (result, error) {
		if err := r.prepare(); err != nil {
			return result{}, err
		}
		if err := writeConfig(dir, changesPipeline, r.from, mode, stages, r.to); err != nil {
			return result{}, err
		}
		// A slot that stays only keeps the log until the server is closed.
		defer func() { _ = r.server.DropSlots(r.from) }()
		var nodes []*rig.Process
		broker := r.rabbit.URL()
		for _, name := range []string{"centre", "station"} {
			p, err := rig.Start(dir, nil, r.xflow, "run", "--node", name, "--broker", broker)
			if err != nil {
				return result{}, err
			}
			defer p.Stop()
			nodes = append(nodes, p)
		}
		return r.timed(nodes...)
	}
}

// startPublisher starts a server that can publish its changes. stop also removes its files.
func (b *bench) startPublisher() (server *rig.Postgres, stop func(), err error) {
	dir := filepath.Join(b.dir, "publisher")
	server, err = rig.StartPostgres(dir, rig.Logical)
	return server, func() {
		server.Close()
		_ = os.RemoveAll(dir)
	}, err
}

// changes inserts rows by one statement.
func (b *bench) changes(rows int) error {
	server, stop, err := b.startPublisher()
	if err != nil {
		return err
	}
	defer stop()
	r := &replication{bench: b, server: server, rows: rows}
	return b.race(fmt.Sprintf("%d changes, PostgreSQL to PostgreSQL over RabbitMQ", rows), r.contenders(), r.check)
}

// paperCase is the second paper's experiment, in which 1,600 rows took up to 10 s.
func (b *bench) paperCase(rows int) error {
	r := &replication{bench: b, server: b.postgres, rows: rows}
	contenders := []contender{{"binary", r.throughRabbit(byTriggers, "")}, {"xml", r.throughRabbit(byTriggers, `protocol "xml" {}`)}}
	return b.race(fmt.Sprintf("%d changes by XML, PostgreSQL to PostgreSQL over RabbitMQ", rows), contenders, r.check)
}

// triggerCost times an application's writes with the triggers and without, while xflow is not running.
func (b *bench) triggerCost(rows, transactions int) error {
	pgbench := b.postgres.Program("pgbench")
	err := b.raceTriggers(fmt.Sprintf("The triggers' cost: an insert of %d rows", rows), `"orders"`, rows,
		func(_, url string) error {
			_, err := query(url, ordersTable)
			return err
		},
		func(dir, url string) (result, error) {
			return toEnd(dir, b.postgres.Program("psql"), "-X", url, "-c", fmt.Sprintf(ordersInsert, 1, rows))
		})
	if err != nil {
		return err
	}
	// Each transaction updates three rows. Its fourth table has no key.
	return b.raceTriggers(fmt.Sprintf("The triggers' cost: %d of pgbench's transactions", transactions),
		`"pgbench_accounts", "pgbench_tellers", "pgbench_branches"`, 3*transactions,
		func(dir, url string) error {
			_, err := toEnd(dir, pgbench, "--initialize", "--quiet", url)
			return err
		},
		func(dir, url string) (result, error) {
			return toEnd(dir, pgbench, "--no-vacuum", "--random-seed=1", fmt.Sprint("--transactions=", transactions), url)
		})
}

func (b *bench) raceTriggers(title, tables string, changes int, prepare func(dir, url string) error, write func(dir, url string) (result, error)) error {
	run := func(captured bool) func(string) (result, error) {
		return func(dir string) (result, error) {
			url, err := b.postgres.Database()
			if err == nil {
				err = prepare(dir, url)
			}
			if err == nil && captured {
				_, err = b.once(dir, fmt.Sprintf(capturePipeline, url, tables))
			}
			if err == nil {
				_, err = query(b.postgres.AdminURL(), `CHECKPOINT`)
			}
			if err != nil {
				return result{}, err
			}
			r, err := write(dir, url)
			if r.memory = 0; err != nil || !captured {
				return r, err
			}
			buffer, err := query(url, `SELECT tablename::text FROM pg_tables WHERE tablename LIKE 'xflow_buffer%'`)
			got, other := query(url, `SELECT sum(items)::text FROM `+buffer)
			return r, errors.Join(err, other, same(got, fmt.Sprint(changes)))
		}
	}
	return b.race(title, []contender{{"no triggers", run(false)}, {"xflow's triggers", run(true)}}, func(string) error { return nil })
}
