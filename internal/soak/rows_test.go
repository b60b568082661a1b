//go:build linux

package soak

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A database is an empty one, as an application at a node sees it.
type database struct {
	kind, node string
	// setting is the line of HCL that names it, and counter the type of a column that numbers new rows.
	setting, counter string
	*sql.DB
}

func (s *soak) database(kind, node, name string) *database {
	d := &database{kind: kind, node: node}
	var address, driver, dsn string
	var err error
	switch kind {
	case "sqlite":
		d.setting, d.counter = fmt.Sprintf("path = %q", s.path(node, name+".db")), "INTEGER PRIMARY KEY"
		driver, dsn = "sqlite", "file:"+s.path(node, name+".db")+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)"
	case "postgres":
		address, err = s.postgres.Database()
		driver, dsn, d.counter = "pgx", address, "bigserial PRIMARY KEY"
	default:
		address, err = s.mariadb.Database()
		u, _ := url.Parse(address)
		driver, dsn, d.counter = "mysql", fmt.Sprintf("%s:%s@tcp(%s)%s", rig.DatabaseUser, rig.DatabasePassword, u.Host, u.Path), "bigint AUTO_INCREMENT PRIMARY KEY"
	}
	if s.must(err); address != "" {
		d.setting = fmt.Sprintf("url = %q", address)
	}
	d.DB, err = sql.Open(driver, dsn)
	s.must(err)
	s.Cleanup(func() { _ = d.Close() })
	return d
}

func (d *database) String() string { return d.kind + " at " + d.node }

func (d *database) block(kind, settings string) string {
	return fmt.Sprintf("%s %q {\nat = %q\n%s\n%s\n}\n", kind, d.kind, d.node, d.setting, settings)
}

// rows is a flow of CSV files into tables. These have no key that would hide a
// repeat, and they number their rows as they come.
type rows struct {
	name string
	*inbox
	targets []*database
}

func (s *soak) addRows() string {
	pipeline := func(name, from, stages string, targets ...*database) string {
		r := &rows{name: name, inbox: s.inbox(from, name+"-in"), targets: targets}
		s.flows = append(s.flows, r)
		for _, d := range targets {
			_, err := d.Exec(`CREATE TABLE readings (arrival ` + d.counter + `, sheet int, line int, note varchar(40))`)
			s.must(err)
			stages += d.block("load", `table = "readings"`)
		}
		return fmt.Sprintf("pipeline %q {\nbatch { rows = 100 }\n%sparse \"csv\" { types = { sheet = \"int\", line = \"int\" } }\n%s}\n", name, r.block(from), stages)
	}
	return pipeline("readings", "station", "transform \"filter\" {\nat = \"centre\"\nwhere = row.line >= 0\n}\n",
		s.database("postgres", "bureau", ""), s.database("mysql", "depot", "")) +
		pipeline("counts", "depot", "priority = 1\n", s.database("sqlite", "bureau", "counts"))
}

// length is how many rows a file has: mostly a few, and now and then several packets of them.
func (*rows) length(sheet int) int {
	random := rand.New(rand.NewPCG(*seed, uint64(sheet)))
	if random.IntN(6) == 0 {
		return 100 + random.IntN(500)
	}
	return 1 + random.IntN(20)
}

func noteOf(sheet, line int) string { return fmt.Sprintf("数 %x", (sheet+1)*7919*(line+31)) }

func (r *rows) feed() error {
	return r.drop(".csv", func(sheet int) []byte {
		text := []byte("sheet,line,note\n")
		for line := range r.length(sheet) {
			text = fmt.Appendf(text, "%d,%d,%s\n", sheet, line, noteOf(sheet, line))
		}
		return text
	})
}

func (r *rows) total() (n int) {
	for sheet := range r.fed {
		n += r.length(sheet)
	}
	return n
}

func (r *rows) settled() error {
	for _, d := range r.targets {
		var n int
		if err := d.QueryRow(`SELECT count(*) FROM readings`).Scan(&n); err != nil || n < r.total() {
			return errors.Join(err, fmt.Errorf("%s: %s has %d rows of %d", r.name, d, n, r.total()))
		}
	}
	return r.emptied()
}

func (r *rows) verdict() (summary string, err error) {
	for _, d := range r.targets {
		if failure := r.check(d); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %s: %w", r.name, d, failure))
		}
	}
	return fmt.Sprintf("%s: %d rows of %d files to %v", r.name, r.total(), r.fed, r.targets), err
}

// check wants each file's rows once, exactly, and in the file's order.
func (r *rows) check(d *database) error {
	found, err := d.Query(`SELECT sheet, line, note FROM readings ORDER BY arrival`)
	if err != nil {
		return err
	}
	defer found.Close()
	next := make([]int, r.fed)
	for found.Next() {
		var sheet, line int
		var note string
		switch err := found.Scan(&sheet, &line, &note); {
		case err != nil:
			return err
		case sheet >= r.fed || note != noteOf(sheet, line):
			return fmt.Errorf("the row %d,%d,%s was never sent", sheet, line, note)
		case line != next[sheet]:
			return fmt.Errorf("row %d of file %d came when row %d was due", line, sheet, next[sheet])
		}
		next[sheet]++
	}
	for sheet, n := range next {
		if n != r.length(sheet) {
			return errors.Join(found.Err(), fmt.Errorf("file %d has %d rows of %d", sheet, n, r.length(sheet)))
		}
	}
	return found.Err()
}
