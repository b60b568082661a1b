package dbtest

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// ofDatabase is [records] as a database would send them.
func ofDatabase(heading string, rows ...string) *sdk.Rows {
	run := records(heading, rows...)
	for i := range run.Table.Columns {
		run.Table.Columns[i].Native = "other:text"
	}
	return run
}

// onRow makes a row trigger, such as "BEFORE INSERT ON t", whose body is statements.
func (d *database) onRow(name, when, body string) {
	d.t.Helper()
	if d.kind != pg {
		d.sql(fmt.Sprintf("CREATE TRIGGER %s %s FOR EACH ROW BEGIN %s; END", name, when, body))
		return
	}
	d.sql(fmt.Sprintf(`CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN coalesce(new, old); END $$;
		CREATE TRIGGER %[1]s %[3]s FOR EACH ROW EXECUTE FUNCTION %[1]s()`, name, body, when))
}

// loggingLoader is a loader that some nodes feed, and its log.
func (d *database) loggingLoader(s settings, origins ...string) (*loader, *strings.Builder) {
	log := new(strings.Builder)
	l := &loader{Host: sdktest.NewHost(d.t), db: d, mark: sdk.Mark{Stream: "s", Epoch: 1, Seq: 1}}
	l.Env.Log = slog.New(slog.NewTextHandler(log, nil))
	l.Env.Origins = origins
	var err error
	l.sink, err = sdktest.Open[sdk.Sink](l.Host, d.load, d.settings(s))
	must(d.t, err)
	return l, log
}

// wantDoubts wants one for each of parts, which is in its "table: reason".
func (l *loader) wantDoubts(parts ...string) {
	l.db.t.Helper()
	doubts := l.Doubts()
	ok := len(doubts) == len(parts)
	for i := 0; ok && i < len(parts); i++ {
		ok = strings.Contains(doubts[i].Table+": "+doubts[i].Reason, parts[i])
	}
	if !ok {
		l.db.t.Errorf("%s doubts %v, want %q", l.db.kind, doubts, parts)
	}
}

// wantAsideRows is wantAside without the columns, which not every database names.
func (l *loader) wantAsideRows(want ...string) {
	l.db.t.Helper()
	for i := range l.Aside {
		l.Aside[i].Column, l.Aside[i].Again = "", false
	}
	l.wantAside(strings.Join(want, ": ") + ":")
}
