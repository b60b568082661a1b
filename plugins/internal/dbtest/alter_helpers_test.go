package dbtest

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func alters(e *sdk.Env) { e.Alters = true }

// A follower is a load with alter = true that crashes after each change of schema.
type follower struct {
	*loader
	settings settings
}

func (d *database) follower(more settings) *follower {
	s := settings{"alter": true}
	for name, value := range more {
		s[name] = value
	}
	return &follower{d.loader(s), s}
}

// take writes a run. If that only announces a change, it then goes back to before the load's last
// note, as a crash between a statement and its note does, and writes it again.
func (f *follower) take(run *sdk.Rows) {
	t := f.db.t
	t.Helper()
	if run.File != nil || run.Len() > 0 {
		f.write(run)
		return
	}
	notes := filepath.Join(f.Env.DataDir, "followed-1.json")
	before, missing := os.ReadFile(notes)
	f.write(run)
	must(t, f.sink.(io.Closer).Close())
	must(t, os.Remove(notes))
	if missing == nil {
		must(t, os.WriteFile(notes, before, 0o600))
	}
	var err error
	f.sink, err = sdktest.Open[sdk.Sink](f.Host, f.db.load, f.db.settings(f.settings))
	must(t, err)
	f.mark.Seq--
	f.write(run)
}

// A migration is a source whose changes of schema are followed by some targets.
type migration struct {
	*feed
	targets []*follower
}

// eachMigration runs a test for each kind of source, in each of its modes, with targets of so many
// kinds, which take turns. The logs' targets have the full schema.
func eachMigration(t *testing.T, targets int, test func(*testing.T, *migration)) {
	for turn, name := range []string{lite, pg, my, pg + "-log", my + "-log"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind, logged := strings.CutSuffix(name, "-log")
			m := &migration{feed: open(t, kind).feed(alters)}
			var load settings
			if logged {
				m.switchTo("log", nil)
				load = settings{"schema": "full"}
			}
			for i := range targets {
				m.targets = append(m.targets, open(t, kinds[(turn+1+i)%len(kinds)]).follower(load))
			}
			test(t, m)
		})
	}
}

// do runs statements at the source, and has the targets follow.
func (m *migration) do(statements ...string) {
	m.db.t.Helper()
	for _, statement := range statements {
		m.db.sql(statement)
	}
	for _, run := range m.read() {
		for _, f := range m.targets {
			f.take(run)
		}
	}
}

// arrived wants a query's result at every target, with nothing set aside or in doubt there.
func (m *migration) arrived(query, want string) {
	m.db.t.Helper()
	for _, f := range m.targets {
		f.wantAside("")
		f.db.want(query, want)
		if doubts := f.Doubts(); len(doubts) > 0 {
			m.db.t.Errorf("%s has doubts: %v", f.db.kind, doubts)
		}
	}
}

// rebuild gives a SQLite table other columns, as migration tools do.
func rebuild(table, columns, values string) string {
	return "BEGIN; CREATE TABLE spare (" + columns + "); INSERT INTO spare SELECT " + values + " FROM " + table +
		"; DROP TABLE " + table + "; ALTER TABLE spare RENAME TO " + table + "; COMMIT"
}

// columns lists those of a table, in order.
func (d *database) columns(table string) string {
	return d.sql(d.by("SELECT name FROM pragma_table_info('"+table+"')",
		"SELECT attname FROM pg_attribute WHERE attrelid = to_regclass('"+table+"') AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
		"SELECT column_name FROM information_schema.columns WHERE table_schema = database() AND table_name = '"+table+"' ORDER BY ordinal_position"))
}

func (m *migration) wantColumns(table, want string) {
	m.db.t.Helper()
	for _, f := range m.targets {
		if got := f.db.columns(table); got != want {
			m.db.t.Errorf("%s: table %s has %q; want %q", f.db.kind, table, got, want)
		}
	}
}
