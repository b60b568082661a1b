package e2e

import (
	"database/sql"
	"fmt"
	"net/url"
	"strings"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/xflow-etl/xflow/internal/rig"
)

var databaseKinds = []string{"sqlite", "postgres", "mysql"}

// A database is an empty one of its own, as an application sees it.
type database struct {
	w    *world
	kind string
	// setting is the line of HCL that names it.
	setting string
	// address is its URL, unless it is SQLite.
	address string
	*sql.DB
}

// database makes a database. name tells a world's SQLite files apart.
func (w *world) database(kind, name string) *database {
	w.Helper()
	d := &database{w: w, kind: kind}
	var address, driver, dsn string
	var err error
	switch kind {
	case "sqlite":
		d.setting = fmt.Sprintf("path = %q", name+".db")
		driver, dsn = "sqlite", "file:"+w.path(name+".db")+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=foreign_keys(1)&_txlock=immediate"
	case "postgres":
		address, err = postgres.Database()
		driver, dsn = "pgx", address
		w.databases = append(w.databases, address)
	default:
		address, err = mariadb.Database()
		u, _ := url.Parse(address)
		driver, dsn = "mysql", fmt.Sprintf("%s:%s@tcp(%s)%s?sql_mode='ANSI_QUOTES,STRICT_ALL_TABLES'", rig.DatabaseUser, rig.DatabasePassword, u.Host, u.Path)
	}
	if w.check(err); address != "" {
		d.setting = fmt.Sprintf("url = %q", address)
	}
	d.address = address
	d.DB, err = sql.Open(driver, dsn)
	w.check(err)
	d.SetMaxOpenConns(2)
	w.Cleanup(func() { _ = d.Close() })
	return d
}

// block returns an extract or load block for the database.
func (d *database) block(kind string, settings ...string) string {
	return fmt.Sprintf("%s %q {\n%s\n%s\n}\n", kind, d.kind, d.setting, strings.Join(settings, "\n"))
}

func (d *database) exec(statements ...string) {
	d.w.Helper()
	for _, statement := range statements {
		if _, err := d.Exec(statement); err != nil {
			d.w.Fatalf("%s: %s: %v", d.kind, statement, err)
		}
	}
}

// text returns a query's rows as "1,a;2,NULL", or else its error.
func (d *database) text(query string) string {
	rows, err := d.Query(query)
	if err != nil {
		return err.Error()
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		values, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		if err := rows.Scan(into...); err != nil {
			return err.Error()
		}
		cells := make([]string, len(values))
		for i, v := range values {
			if cells[i] = v.String; !v.Valid {
				cells[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	if err := rows.Err(); err != nil {
		return err.Error()
	}
	return strings.Join(lines, ";")
}

func (d *database) has(query, want string) {
	d.w.Helper()
	if got := d.text(query); got != want {
		d.w.Fatalf("%s: %s\n got %.2000s\nwant %.2000s", d.kind, query, got, want)
	}
}

func (d *database) await(query, want string) {
	d.w.Helper()
	rig.Eventually(*patience, func() bool { return slowly(d.text(query) == want) })
	d.has(query, want)
}
