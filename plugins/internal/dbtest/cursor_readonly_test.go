package dbtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// asReader returns the settings for a new account that may only read some columns of t.
func (d *database) asReader(columns string) settings {
	name, _, _ := strings.Cut(filepath.Base(d.address), "?")
	user := "reader_" + name
	grant := fmt.Sprintf("GRANT SELECT (%s) ON ", columns)
	if d.kind == pg {
		must(d.t, postgresServer.Admin(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", user, rig.DatabasePassword)))
		d.sql(grant + "t TO " + user)
	} else {
		must(d.t, mariaDBServer.Admin(fmt.Sprintf("CREATE USER %s@'127.0.0.1' IDENTIFIED BY '%s'", user, rig.DatabasePassword)))
		must(d.t, mariaDBServer.Admin(grant+name+".t TO "+user+"@'127.0.0.1'"))
	}
	return settings{"url": strings.Replace(d.address, "//"+rig.DatabaseUser+":", "//"+user+":", 1)}
}

func TestAColumnGrantIsEnough(t *testing.T) {
	for _, kind := range []string{pg, my} {
		d := open(t, kind)
		d.stamped()
		d.sql("ALTER TABLE t ADD password varchar(9); INSERT INTO t VALUES (1, 0, " + noon(0) + ", 'hush')")
		given := merged(d.asReader("id, v, at"), settings{"exclude_columns": []string{"*.password"}})
		if runs := d.reader(given).read(); len(runs[0].Table.Columns) != 3 || runs[0].Len() != 1 {
			t.Errorf("a copy has %s", show(runs))
		}
		f := d.feedWith(merged(given, byTime))
		f.after("SELECT 1", "1,0")
		f.after("UPDATE t SET v = 1, at = "+noon(1), "1,1")
		if got := show(f.scan("t")); !strings.HasPrefix(got, "int:1 int:1 ") {
			t.Errorf("a comparison reads %s", got)
		}
	}
}

func TestATableThatCannotBePolledHoldsNoOther(t *testing.T) {
	d := open(t, pg)
	d.stamped()
	d.sql("CREATE TABLE closed (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1, 0, NULL)")
	f := d.feedWith(merged(byTime, d.asReader("id, v, at")))
	wantError(t, f.try(-1), `"closed"`, "permission denied")
	d.sql("UPDATE t SET v = 1")
	wantError(t, f.try(-1), `"closed"`)
	if got := show(f.runs); got != "int:1 int:0 null\nint:1 int:1 null" {
		t.Errorf("it sent %s", got)
	}
}

func TestCursorWritesNothingToASQLiteFile(t *testing.T) {
	d := open(t, lite)
	d.stamped()
	d.sql("INSERT INTO t VALUES (1, 0, " + noon(0) + ")")
	before, err := os.ReadFile(d.address)
	must(t, err)
	must(t, os.Chmod(d.address, 0o444))
	// The superuser may write any file, but not past this lock.
	d.sql("BEGIN IMMEDIATE")
	f := d.feedWith(byTime)
	f.after("SELECT 1", "1,0")
	f.edit(byTime)
	d.sql("ROLLBACK")
	after, err := os.ReadFile(d.address)
	must(t, err)
	if !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}

func TestCursorOnAStandby(t *testing.T) {
	dir, err := os.MkdirTemp("", "xflow-standby") //nolint:usetesting // The servers may run as a user who cannot enter t.TempDir.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	primary, err := rig.StartPostgres(filepath.Join(dir, "primary"), rig.Fast)
	must(t, err)
	t.Cleanup(primary.Close)
	d := open(t, pg)
	d.address, err = primary.Database()
	must(t, err)
	d.dial()
	d.sql("CREATE TABLE t (id serial PRIMARY KEY, v int, at timestamptz DEFAULT now()); INSERT INTO t (v) VALUES (0)")
	standby, err := rig.StartStandby(filepath.Join(dir, "standby"), primary)
	must(t, err)
	t.Cleanup(standby.Close)

	url := settings{"url": standby.URL(d.address)}
	timed, numbered := d.feedWith(merged(byTime, url)), d.feedWith(merged(byTime, url, settings{"cursor": "id"}))
	for _, want := range []string{"1,0", "2,0"} {
		must(t, standby.CatchUp())
		timed.after("SELECT 1", want)
		numbered.after("SELECT 1", want)
		d.sql("INSERT INTO t (v) VALUES (0)")
	}
}
