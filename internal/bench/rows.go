package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/xflow-etl/xflow/internal/rig"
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
  load "postgres" {
    url   = %q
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

// toEnd runs a program, and times it from its start to its exit.
func toEnd(dir string, argv ...string) (result, error) {
	start := time.Now()
	p, err := rig.Start(dir, nil, argv...)
	if err != nil {
		return result{}, err
	}
	memory, err := await(func() bool {
		select {
		case <-p.Exited:
			return true
		default:
			return false
		}
	}, p)
	if err == nil && p.Wait() != 0 {
		err = errors.New(p.Output())
	}
	return result{took: time.Since(start), memory: memory}, err
}

// csvToPostgres loads a CSV file into an empty table that has a primary key.
func (b *bench) csvToPostgres(rows int) error {
	input := filepath.Join(b.dir, "rows", fileName)
	if _, err := generateCSV(input, func(row int, _ int64) bool { return row <= rows }); err != nil {
		return err
	}
	url, err := b.postgres.Database()
	if err != nil {
		return err
	}
	fresh := func(load func(dir string) (result, error)) func(string) (result, error) {
		return func(dir string) (result, error) {
			if _, err := query(url, `DROP SCHEMA public CASCADE`, `CREATE SCHEMA public`, readingsTable); err != nil {
				return result{}, err
			}
			if _, err := query(b.postgres.AdminURL(), `CHECKPOINT`); err != nil {
				return result{}, err
			}
			return load(dir)
		}
	}
	contenders := []contender{
		{`psql \copy`, fresh(func(dir string) (result, error) {
			return toEnd(dir, b.postgres.Program("psql"), "-X", url, "-c", fmt.Sprintf(`\copy readings FROM '%s' CSV HEADER`, input))
		})},
		{"xflow", fresh(func(dir string) (result, error) {
			if err := os.WriteFile(filepath.Join(dir, "bench.hcl"), fmt.Appendf(nil, loadPipeline, filepath.Dir(input), url), 0o600); err != nil {
				return result{}, err
			}
			return toEnd(dir, b.xflow, "run", "--once")
		})},
	}
	fmt.Printf("\nA CSV file of %d rows into PostgreSQL; %d rounds\n", rows, b.rounds)
	var want string
	results, err := b.compare(contenders, func(string) error {
		got, err := query(url, readingsSum)
		if want == "" {
			want = got
		}
		if err == nil && got != want {
			err = fmt.Errorf("the table's count and sum are %s, not %s", got, want)
		}
		return err
	})
	if err != nil {
		return err
	}
	return report(contenders, results, float64(rows)/1e3, "k rows/s")
}
