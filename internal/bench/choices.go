package main

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/xflow-etl/xflow/internal/rig"
)

// These cases compare xflow with itself, to give the cost of a choice.

// rowsInto times a CSV file into PostgreSQL, for each way of running that.
func (b *bench) rowsInto(title string, rows int, ways map[string]func(dir, config string) (result, error), order ...string) error {
	input, err := b.rowsCSV(rows)
	if err != nil {
		return err
	}
	address, err := b.postgres.Database()
	if err == nil {
		err = b.emptyReadings(address)
	}
	if err == nil {
		_, err = b.psqlCopy(b.dir, address, input)
	}
	if err != nil {
		return err
	}
	want, err := query(address, readingsSum)
	if err != nil {
		return err
	}
	var contenders []contender
	for _, name := range order {
		contenders = append(contenders, contender{name, b.afresh(address, func(dir string) (result, error) {
			return ways[name](dir, fmt.Sprintf(loadPipeline, filepath.Dir(input), "postgres", fmt.Sprintf("url = %q", address)))
		})})
	}
	return b.race(title, contenders, func(string) error {
		got, err := query(address, readingsSum)
		return errors.Join(err, same(got, want))
	})
}

func (b *bench) protocols(rows int) error {
	order, ways := []string{"binary", "delimited", "xml"}, map[string]func(dir, config string) (result, error){}
	for _, code := range order {
		ways[code] = func(dir, config string) (result, error) {
			return b.once(dir, strings.Replace(config, "  load ", fmt.Sprintf("  protocol %q {}\n  load ", code), 1))
		}
	}
	return b.rowsInto(fmt.Sprintf("Wire protocols: CSV of %d rows to PostgreSQL", rows), rows, ways, order...)
}

// targets loads one CSV file into a table that xflow makes, in each kind of database.
func (b *bench) targets(rows int) error {
	input, err := b.rowsCSV(rows)
	if err != nil {
		return err
	}
	mariadb, err := rig.StartMariaDB(filepath.Join(b.dir, "mariadb"))
	if err != nil {
		return err
	}
	defer mariadb.Close()
	// Each run leaves the way to count its rows.
	var driver, dsn string
	load := func(dir, code, setting string) (result, error) {
		return b.once(dir, fmt.Sprintf(loadPipeline, filepath.Dir(input), code, setting+"\nkey = [\"id\"]\ncreate = true"))
	}
	contenders := []contender{
		{"PostgreSQL", func(dir string) (r result, err error) {
			driver = "pgx"
			if dsn, err = b.postgres.Database(); err != nil {
				return r, err
			}
			return load(dir, "postgres", fmt.Sprintf("url = %q", dsn))
		}},
		{"SQLite", func(dir string) (result, error) {
			driver, dsn = "sqlite", filepath.Join(dir, "out.db")
			return load(dir, "sqlite", `path = "out.db"`)
		}},
		{"MariaDB", func(dir string) (result, error) {
			address, err := mariadb.Database()
			if err != nil {
				return result{}, err
			}
			driver, dsn = "mysql", mysqlDSN(address)
			return load(dir, "mysql", fmt.Sprintf("url = %q", address))
		}},
	}
	return b.race(fmt.Sprintf("Targets: CSV of %d rows, by key", rows), contenders, func(string) error {
		db, err := sql.Open(driver, dsn)
		if err != nil {
			return err
		}
		defer db.Close()
		var count, sum int64
		if err := db.QueryRow(`SELECT count(*), sum(id) FROM readings`).Scan(&count, &sum); err != nil {
			return err
		}
		_, err = db.Exec(`DROP TABLE readings`)
		return errors.Join(err, same([2]int64{count, sum}, [2]int64{int64(rows), int64(rows) * int64(rows+1) / 2}))
	})
}

// fileChoices sends one file by two hops in place of one, and without shared memory.
func (b *bench) fileChoices(size int64) error {
	input, check, err := b.bigCSV(size)
	if err != nil {
		return err
	}
	send := func(to string, flags ...string) func(string) (result, error) {
		address := b.rabbit.URL()
		return func(dir string) (result, error) { return b.xflowFile(address, input, dir, to, flags...) }
	}
	return b.race(fmt.Sprintf("Choices: a file of %d MB over RabbitMQ", size/1e6), []contender{
		{"one hop, shared memory", send("centre")},
		{"one hop, inline bytes", send("centre", "--plugin-inline")},
		{"two hops, shared memory", send("bureau")},
	}, check)
}
