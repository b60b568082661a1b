package main

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

const orphansPipeline = `
node "local" { aside_limit = %d }

pipeline "bench" {
  extract "folder" { path = %q }
  parse "csv" {
    types = { id = "int", taken = "timestamptz", ph = "decimal", oxygen = "decimal", turbidity = "decimal" }
  }
  load "postgres" {
    url   = %q
    table = "readings"
  }
}
`

// orphans loads rows that each have a parent of their own, and sets aside the same rows
// when no parent is there. It then compares that with ten times as many.
func (b *bench) orphans(rows int) error {
	url, err := b.postgres.Database()
	if err != nil {
		return err
	}
	var contenders []contender
	for _, c := range []struct {
		name          string
		rows, parents int
	}{{"with parents", rows, rows}, {"with none", rows, 0}, {fmt.Sprint(rows, " rows"), rows, 0}, {fmt.Sprint(10*rows, " rows"), 10 * rows, 0}} {
		input, err := b.rowsCSV(c.rows)
		if err != nil {
			return err
		}
		contenders = append(contenders, contender{c.name, b.afresh(url, func(dir string) (result, error) {
			return b.loadChildren(dir, url, input, c.rows, c.parents)
		})})
	}
	// Each run checks itself, as their outputs differ.
	checked := func(string) error { return nil }
	if err := b.race(fmt.Sprintf("%d rows with a foreign key to PostgreSQL", rows), contenders[:2], checked); err != nil {
		return err
	}
	return b.race("Rows with no parent, set aside", contenders[2:], checked)
}

// loadChildren times a single run, and checks that just the rows with parents arrived and the rest are kept.
func (b *bench) loadChildren(dir, url, input string, rows, parents int) (result, error) {
	_, err := query(url, `CREATE TABLE samples (id bigint PRIMARY KEY)`, fmt.Sprintf(`INSERT INTO samples SELECT generate_series(1, %d)`, parents),
		`ALTER TABLE readings ADD FOREIGN KEY (id) REFERENCES samples`, `ANALYZE samples`)
	if err != nil {
		return result{}, err
	}
	if err := writeConfig(dir, orphansPipeline, rows+1, filepath.Dir(input), url); err != nil {
		return result{}, err
	}
	const statusAside = 3
	w := startWatch()
	p, err := rig.Start(dir, nil, b.xflow, "run", "--once")
	if err != nil {
		return result{}, err
	}
	var memory int64
	for !exited(p) {
		memory = max(memory, p.Memory())
		select {
		case <-p.Exited:
		case <-time.After(250 * time.Millisecond):
		}
	}
	r := w.stop(memory)
	if status := p.Wait(); status != min(rows-parents, 1)*statusAside {
		return r, fmt.Errorf("exit status %d:\n%s", status, p.Output())
	}
	loaded, err := query(url, `SELECT count(*)::text FROM readings`)
	if err != nil {
		return r, err
	}
	kept, err := countAside(dir)
	return r, errors.Join(err, same(loaded, fmt.Sprint(parents)), same(kept, rows-parents))
}

func countAside(dir string) (n int, err error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, ".xflow", "local", "state.db"))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.QueryRow(`SELECT count(*) FROM aside`).Scan(&n)
	return n, err
}
