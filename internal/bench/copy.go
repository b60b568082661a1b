package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/rig"
)

const (
	copyPipeline = `
pipeline "bench" {
  extract %q { url = %q }
  load "postgres" {
    url    = %q
    create = true
  }
}
`
	// anyReadingsSum is readingsSum for a table in some schema, whose types another program has chosen.
	anyReadingsSum = `SELECT count(*) || ' ' || coalesce(sum(hashtextextended(
		concat_ws(' ', id, site, extract(epoch FROM taken), trim_scale(ph), trim_scale(oxygen), trim_scale(turbidity), probe, state, operator), 0)), 0)
		FROM %s.readings`
	// keyedReadings selects the schema of the table, if that has a primary key.
	keyedReadings = `SELECT connamespace::regnamespace::text FROM pg_constraint JOIN pg_class c ON c.oid = conrelid WHERE relname = 'readings' AND contype = 'p'`
)

// A migration copies the table of readings to a PostgreSQL database, which each run finds empty.
type migration struct {
	*bench
	// input has the rows as CSV, reference is a PostgreSQL database that has them, and want is their sum.
	input, reference, want string
	to                     string
}

func (b *bench) newMigration(rows int) (_ *migration, err error) {
	m := &migration{bench: b}
	if m.input, err = b.rowsCSV(rows); err != nil {
		return nil, err
	}
	if m.reference, err = b.postgres.Database(); err != nil {
		return nil, err
	}
	if err := b.emptyReadings(m.reference); err != nil {
		return nil, err
	}
	if _, err := b.psqlCopy(b.dir, m.reference, m.input); err != nil {
		return nil, err
	}
	m.want, err = query(m.reference, `VACUUM ANALYZE readings`, fmt.Sprintf(anyReadingsSum, "public"))
	return m, err
}

// contender gives a run an empty database.
func (m *migration) contender(name string, run func(dir string) (result, error)) contender {
	return contender{name, func(dir string) (_ result, err error) {
		if m.to, err = m.postgres.Database(); err != nil {
			return result{}, err
		}
		if _, err := query(m.postgres.AdminURL(), `CHECKPOINT`); err != nil {
			return result{}, err
		}
		return run(dir)
	}}
}

// byXflow installs capture too, and removes it once the time is taken.
func (m *migration) byXflow(code, from string) contender {
	return m.contender("xflow", func(dir string) (result, error) {
		r, err := m.once(dir, fmt.Sprintf(copyPipeline, code, from, m.to))
		if err == nil {
			_, err = toEnd(dir, m.xflow, "detach", "bench")
		}
		return r, err
	})
}

// check drops the table once it is compared, or autovacuum would work on it during a later run.
func (m *migration) check(string) error {
	schema, err := query(m.to, keyedReadings)
	if err != nil || schema == "" {
		return errors.Join(err, errors.New("the target has no table of readings with a primary key"))
	}
	got, sumErr := query(m.to, fmt.Sprintf(anyReadingsSum, schema))
	_, dropErr := query(m.to, "DROP TABLE "+schema+".readings")
	return errors.Join(sumErr, same(got, m.want), dropErr)
}

// firstCopy copies a table from PostgreSQL.
func (b *bench) firstCopy(rows int) error {
	m, err := b.newMigration(rows)
	if err != nil {
		return err
	}
	var contenders []contender
	if pgcopydb := os.Getenv("PGCOPYDB"); pgcopydb != "" {
		contenders = append(contenders, m.contender("pgcopydb", func(dir string) (result, error) {
			return toEnd(dir, pgcopydb, "clone", "--source", m.reference, "--target", m.to, "--dir", filepath.Join(dir, "work"), "--no-owner", "--no-acl", "--no-comments")
		}))
	}
	piped := m.contender("COPY piped to COPY", func(dir string) (result, error) {
		const script = `"$0" -X "$1" -c 'COPY readings TO STDOUT' | "$0" -X "$2" -c "$3" -c 'COPY readings FROM STDIN'`
		return toEnd(dir, "sh", "-c", script, b.postgres.Program("psql"), m.reference, m.to, readingsTable)
	})
	contenders = append(contenders, piped, m.byXflow("postgres", m.reference))
	return b.race(fmt.Sprintf("First copy of %d rows, PostgreSQL to an empty PostgreSQL", rows), contenders, m.check)
}

// firstCopyFromMariaDB copies the same table from MariaDB.
func (b *bench) firstCopyFromMariaDB(rows int) error {
	m, err := b.newMigration(rows)
	if err != nil {
		return err
	}
	dir := filepath.Join(b.dir, "origin")
	defer os.RemoveAll(dir)
	server, err := rig.StartMariaDB(dir)
	if err != nil {
		return err
	}
	defer server.Close()
	from, err := server.Database()
	if err != nil {
		return err
	}
	if err := m.fillMariaDB(dir, from); err != nil {
		return err
	}
	var contenders []contender
	if pgloader := os.Getenv("PGLOADER"); pgloader != "" {
		contenders = append(contenders, m.contender("pgloader", func(dir string) (result, error) {
			return toEnd(dir, pgloader, "--root-dir", filepath.Join(dir, "work"), from, m.to)
		}))
	}
	contenders = append(contenders, m.byXflow("mysql", from))
	return b.race(fmt.Sprintf("First copy of %d rows, MariaDB to an empty PostgreSQL", rows), contenders, m.check)
}

// fillMariaDB makes the table as an application would, and has xflow load it.
func (m *migration) fillMariaDB(dir, address string) error {
	const table = `CREATE TABLE readings (id bigint PRIMARY KEY, site varchar(40), taken datetime, ph decimal(4,2), oxygen decimal(6,3),
		turbidity decimal(5,1), probe varchar(20), state varchar(20), operator varchar(80))`
	db, err := sql.Open("mysql", mysqlDSN(address))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(context.Background(), table); err != nil {
		return err
	}
	if _, err := m.once(dir, fmt.Sprintf(loadPipeline, filepath.Dir(m.input), "mysql", fmt.Sprintf("url = %q\nzone = \"UTC\"", address))); err != nil {
		return err
	}
	// The peer must not find xflow's own tables.
	return dropOwnTables(db)
}

func dropOwnTables(db *sql.DB) error {
	const list = `SELECT group_concat(table_name) FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'xflow%'`
	var names string
	if err := db.QueryRowContext(context.Background(), list).Scan(&names); err != nil {
		return err
	}
	_, err := db.ExecContext(context.Background(), "DROP TABLE "+names)
	return err
}

// mysqlDSN is given the URL of a database of the rig's.
func mysqlDSN(address string) string {
	u, _ := url.Parse(address)
	return fmt.Sprintf("%s@tcp(%s)%s", u.User, u.Host, u.Path)
}
