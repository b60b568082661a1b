package dbtest

import (
	"cmp"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/mysql"
	"github.com/xflow-etl/xflow/plugins/postgres"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

const lite, pg, my = "sqlite", "postgres", "mysql"

var (
	kinds          = []string{lite, pg, my}
	postgresServer *rig.Postgres
	mariaDBServer  *rig.MariaDB
)

func TestMain(m *testing.M) {
	if err := withServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServers(m *testing.M) error {
	dir, err := os.MkdirTemp("", "xflow-db")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	errs := []error{nil, nil, os.Chmod(dir, 0o755), flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "5"), flag.Set("rapid.nofailfile", "true")}
	var wg sync.WaitGroup
	wg.Go(func() { postgresServer, errs[0] = rig.StartPostgres(filepath.Join(dir, pg), rig.Fast, rig.Logical) })
	wg.Go(func() { mariaDBServer, errs[1] = rig.StartMariaDB(filepath.Join(dir, my), rig.Fast, rig.Logical) })
	if wg.Wait(); postgresServer != nil {
		defer postgresServer.Close()
	}
	if mariaDBServer != nil {
		defer mariaDBServer.Close()
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	m.Run()
	return nil
}

// A database is an empty one of its own, with a client that shares no code with the plugins.
type database struct {
	t             testing.TB
	kind, address string
	load, extract sdk.Service
	// query returns rows of text, with NULL for null.
	query func(statement string) ([][]string, error)
}

func each(t *testing.T, test func(*testing.T, *database)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, open(t, kind)) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, kind string) *database {
	d := &database{t: t, kind: kind}
	var err error
	switch kind {
	case lite:
		d.load, d.extract, d.address = sqlite.Load(), sqlite.Extract(), filepath.Join(t.TempDir(), "a b?#%.db")
	case my:
		d.load, d.extract = mysql.Load(), mysql.Extract()
		d.address, err = mariaDBServer.Database()
	case pg:
		d.load, d.extract = postgres.Load(), postgres.Extract()
		d.address, err = postgresServer.Database()
		address := d.address
		t.Cleanup(func() { must(t, postgresServer.DropSlots(address)) })
	}
	must(t, err)
	d.dial()
	return d
}

func (d *database) dial() {
	switch d.kind {
	case lite:
		d.connect(lite, (&url.URL{Scheme: "file", Path: d.address, RawQuery: "_pragma=synchronous(off)"}).String())
	case my:
		d.connect(my, fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true&sql_mode='ANSI_QUOTES,STRICT_ALL_TABLES'&time_zone='%%2B00:00'",
			rig.DatabaseUser, rig.DatabasePassword, mariaDBServer.Address, filepath.Base(d.address)))
	case pg:
		d.connectPostgres()
	}
}

func (d *database) connect(driver, name string) {
	db, err := sql.Open(driver, name)
	must(d.t, err)
	db.SetMaxOpenConns(1)
	must(d.t, db.Ping())
	d.t.Cleanup(func() { _ = db.Close() })
	d.query = func(statement string) (out [][]string, err error) {
		if !strings.HasPrefix(statement, "SELECT") {
			_, err := db.Exec(statement)
			return nil, err
		}
		rows, err := db.Query(statement)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		names, err := rows.Columns()
		for err == nil && rows.Next() {
			fields, row := make([]any, len(names)), make([]string, len(names))
			for i := range fields {
				fields[i] = new(sql.NullString)
			}
			err = rows.Scan(fields...)
			for i, f := range fields {
				if row[i] = "NULL"; f.(*sql.NullString).Valid {
					row[i] = f.(*sql.NullString).String
				}
			}
			out = append(out, row)
		}
		return out, cmp.Or(err, rows.Err())
	}
}

func (d *database) connectPostgres() {
	conn, err := pgconn.Connect(d.t.Context(), d.address+"&timezone=UTC")
	must(d.t, err)
	d.t.Cleanup(func() { _ = conn.Conn().Close() })
	d.query = func(statement string) (out [][]string, err error) {
		results, err := conn.Exec(d.t.Context(), statement).ReadAll()
		if err != nil {
			return nil, err
		}
		for _, fields := range results[0].Rows {
			row := make([]string, len(fields))
			for i, f := range fields {
				if row[i] = string(f); f == nil {
					row[i] = "NULL"
				}
			}
			out = append(out, row)
		}
		return out, nil
	}
}

// by picks what is right for d's kind.
func (d *database) by(forSQLite, forPostgres, forMySQL string) string {
	return map[string]string{lite: forSQLite, pg: forPostgres, my: forMySQL}[d.kind]
}

// sql runs a statement, and returns its rows as "a,b c,d".
func (d *database) sql(statement string) string {
	d.t.Helper()
	rows, err := d.query(statement)
	if err != nil {
		d.t.Fatalf("%.300s: %v", statement, err)
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, ","))
	}
	return strings.Join(lines, " ")
}

func (d *database) want(query, want string) {
	d.t.Helper()
	if got := d.sql(query); got != want {
		d.t.Errorf("%s: %s\n got %q\nwant %q", d.kind, query, got, want)
	}
}

func (d *database) settings(more sdktest.Settings) sdktest.Settings {
	all := sdktest.Settings{d.by("path", "url", "url"): d.address}
	for name, value := range more {
		all[name] = value
	}
	return all
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error is %v; want one with %q", err, part)
		}
	}
}
