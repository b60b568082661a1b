package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
)

const (
	readingsTable = `CREATE TABLE readings (id bigint PRIMARY KEY, site text, taken timestamptz, ph numeric(4,2), oxygen numeric(6,3),
		turbidity numeric(5,1), probe text, state text, operator text)`
	// readingsSum stands for the content of the table.
	readingsSum = `SELECT count(*) || ' ' || coalesce(sum(hashtextextended(r::text, 0)), 0) FROM readings r`

	loadPipeline = `
pipeline "bench" {
  extract "folder" { path = %q }
  parse "csv" {
    types = { id = "int", taken = "timestamptz", ph = "decimal", oxygen = "decimal", turbidity = "decimal" }
  }
  load %q {
    %s
    table = "readings"
  }
}
`
)

// query runs statements, and returns the text that the last selects, if it does.
func query(url string, statements ...string) (text string, err error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if err := conn.QueryRow(ctx, statement, pgx.QueryExecModeSimpleProtocol).Scan(&text); err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return "", fmt.Errorf("%s: %w", statement, err)
		}
	}
	return text, nil
}

// rowsCSV returns a file of that many rows, alone in its folder.
func (b *bench) rowsCSV(rows int) (string, error) {
	input := filepath.Join(b.dir, fmt.Sprint("rows-", rows), fileName)
	if _, err := os.Stat(input); err == nil {
		return input, nil
	}
	return input, generateCSV(input, func(row int, _ int64) bool { return row <= rows })
}

func (b *bench) emptyReadings(url string) error {
	if _, err := query(url, `DROP SCHEMA public CASCADE`, `CREATE SCHEMA public`, readingsTable); err != nil {
		return err
	}
	_, err := query(b.postgres.AdminURL(), `CHECKPOINT`)
	return err
}

// afresh has a contender start with an empty table.
func (b *bench) afresh(url string, run func(dir string) (result, error)) func(string) (result, error) {
	return func(dir string) (result, error) {
		if err := b.emptyReadings(url); err != nil {
			return result{}, err
		}
		return run(dir)
	}
}

func (b *bench) psqlCopy(dir, url, input string) (result, error) {
	return toEnd(dir, b.postgres.Program("psql"), "-X", url, "-c", fmt.Sprintf(`\copy readings FROM '%s' CSV HEADER`, input))
}

// csvToPostgres loads a CSV file into an empty table that has a primary key.
func (b *bench) csvToPostgres(rows int) error {
	input, err := b.rowsCSV(rows)
	if err != nil {
		return err
	}
	url, err := b.postgres.Database()
	if err != nil {
		return err
	}
	contenders := []contender{
		{`psql \copy`, b.afresh(url, func(dir string) (result, error) { return b.psqlCopy(dir, url, input) })},
		{"xflow", b.afresh(url, func(dir string) (result, error) {
			return b.once(dir, fmt.Sprintf(loadPipeline, filepath.Dir(input), "postgres", fmt.Sprintf("url = %q", url)))
		})},
	}
	var want string
	return b.race(fmt.Sprintf("CSV of %d rows to PostgreSQL", rows), contenders, func(string) error {
		got, err := query(url, readingsSum)
		want = cmp.Or(want, got)
		return errors.Join(err, same(got, want))
	})
}
