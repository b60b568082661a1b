package dbtest

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// eachLogged runs a test on each kind of database that has a log.
func eachLogged(t *testing.T, test func(*testing.T, *database)) {
	for _, kind := range []string{pg, my} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, kind))
		})
	}
}

// switchTo stops the feed's source, and opens another in a mode.
func (f *feed) switchTo(mode string, more settings) {
	f.db.t.Helper()
	must(f.db.t, f.source.(io.Closer).Close())
	all := settings{"mode": mode}
	maps.Copy(all, more)
	f.restart(all)
}

func (d *database) logged(env ...func(*sdk.Env)) *feed {
	f := d.feed(env...)
	f.switchTo("log", nil)
	return f
}

func (d *database) loggedMirror(target *database, load settings) *mirror {
	d.t.Helper()
	return (&mirror{d.logged(), target.loader(load)}).sync()
}

// heals returns the tables for which healing has been asked, in order, with "*" for all.
func (f *feed) heals() string {
	var names []string
	for _, doubt := range f.Doubts() {
		switch {
		case !doubt.Heal:
		case doubt.Table == "":
			names = append(names, "*")
		default:
			names = append(names, doubt.Table)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func (f *feed) wantHeals(want string) {
	f.db.t.Helper()
	if got := f.heals(); got != want {
		f.db.t.Errorf("healing is asked for %q; want %q\n%v", got, want, f.Doubts())
	}
}

// copied reads, and returns the tables that are copied whole.
func (f *feed) copied() string {
	f.db.t.Helper()
	var names []string
	for _, run := range f.read() {
		if run.First {
			names = append(names, run.Table.Name)
		}
	}
	return strings.Join(names, " ")
}

func (f *feed) wantCopied(want string) {
	f.db.t.Helper()
	if got := f.copied(); got != want {
		f.db.t.Errorf("it copied %q; want %q\n%s", got, want, &f.log)
	}
}

// slots lists what a log's reader keeps on a PostgreSQL server.
func (d *database) slots() string {
	if d.kind != pg {
		return ""
	}
	return d.sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION ALL SELECT pubname FROM pg_publication")
}
