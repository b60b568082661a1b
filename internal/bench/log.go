package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

const (
	// logPipeline takes the three tables of pgbench's that have a key.
	logPipeline = twoNodes + `
pipeline "bench" {
  extract "postgres" {
    at     = "station"
    url    = %q
    mode   = "log"
    tables = ["pgbench_accounts", "pgbench_tellers", "pgbench_branches"]
  }
  load "postgres" {
    at     = "centre"
    url    = %q
    create = true
  }
}
`
	balancesSum = `SELECT concat_ws(' ', (SELECT sum(aid::bigint * abalance) FROM pgbench_accounts),
		(SELECT sum(tid::bigint * tbalance) FROM pgbench_tellers), (SELECT sum(bbalance) FROM pgbench_branches))`
)

// A bank is pgbench's database, which each run makes afresh.
type bank struct {
	*bench
	server       *rig.Postgres
	transactions int
}

// logCost times an application's writes while its log is read: by a program that
// discards it, by xflow, and by nothing.
func (b *bench) logCost(transactions int) error {
	server, stop, err := b.startPublisher()
	if err != nil {
		return err
	}
	defer stop()
	k := &bank{bench: b, server: server, transactions: transactions}
	contenders := []contender{
		{"a reader that discards it", k.afresh(k.discarded)},
		{"xflow, from the log", k.afresh(k.captured)},
		{"no reader", k.afresh(k.write)},
	}
	return b.race(fmt.Sprintf("The cost of reading the log: %d of pgbench's transactions", transactions), contenders, func(string) error { return nil })
}

func (k *bank) afresh(run func(dir, url string) (result, error)) func(string) (result, error) {
	return func(dir string) (result, error) {
		url, err := k.server.Database()
		if err != nil {
			return result{}, err
		}
		if _, err := toEnd(dir, k.server.Program("pgbench"), "--initialize", "--quiet", url); err != nil {
			return result{}, err
		}
		r, err := run(dir, url)
		return r, errors.Join(err, k.server.DropSlots(url))
	}
}

func (k *bank) write(dir, url string) (result, error) {
	if err := k.server.Admin("CHECKPOINT"); err != nil {
		return result{}, err
	}
	r, err := toEnd(dir, k.server.Program("pgbench"), "--no-vacuum", "--random-seed=1", fmt.Sprint("--transactions=", k.transactions), url)
	r.memory = 0
	return r, err
}

// writeBeside times the writes while a reader runs. It is an error if the reader
// had not caught up before them, or needs more than a moment to do so after them.
func (k *bank) writeBeside(dir, url string, reader ...string) (result, error) {
	p, err := rig.Start(dir, nil, reader...)
	if err != nil {
		return result{}, err
	}
	defer p.Stop()
	if err := k.awaitSent(url, time.Minute); err != nil {
		return result{}, fmt.Errorf("%w:\n%s", err, p.Output())
	}
	r, err := k.write(dir, url)
	if err != nil {
		return r, err
	}
	r.memory = p.Memory()
	return r, k.awaitSent(url, time.Second)
}

// awaitSent waits until the server has sent its one reader all the log that there is now.
func (k *bank) awaitSent(url string, limit time.Duration) error {
	end, err := query(url, `SELECT pg_current_wal_flush_lsn()::text`)
	if err != nil {
		return err
	}
	var sent string
	rig.Eventually(limit, func() bool {
		sent, err = query(k.server.AdminURL(), fmt.Sprintf(`SELECT count(*)::text FROM pg_stat_replication WHERE sent_lsn >= '%s'`, end))
		return sent == "1" || err != nil
	})
	if err == nil && sent != "1" {
		return errors.New("the reader is behind the log")
	}
	return err
}

func (k *bank) discarded(dir, url string) (result, error) {
	_, err := query(url, `CREATE PUBLICATION bench FOR TABLE pgbench_accounts, pgbench_tellers, pgbench_branches`,
		`SELECT pg_create_logical_replication_slot('bench', 'pgoutput')::text`)
	if err != nil {
		return result{}, err
	}
	return k.writeBeside(dir, url, k.server.Program("pg_recvlogical"), "--dbname", url, "--slot", "bench", "--start", "--no-loop",
		"--option", "proto_version=1", "--option", "publication_names=bench", "--file", os.DevNull)
}

// captured runs the source's node, which sends to the broker. The target is loaded
// afterwards, as that work would be another machine's.
func (k *bank) captured(dir, url string) (result, error) {
	target, err := k.server.Database()
	if err != nil {
		return result{}, err
	}
	config := fmt.Sprintf(logPipeline, url, target)
	broker := k.rabbit.URL()
	if _, err := k.once(dir, config, "--wait", "--broker", broker); err != nil {
		return result{}, err
	}
	r, err := k.writeBeside(dir, url, k.xflow, "run", "--node", "station", "--broker", broker)
	if err != nil {
		return r, err
	}
	if _, err := k.once(dir, config, "--wait", "--broker", broker); err != nil {
		return r, err
	}
	want, err := query(url, balancesSum)
	got, other := query(target, balancesSum)
	return r, errors.Join(err, other, same(got, want))
}
