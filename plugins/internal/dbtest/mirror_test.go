package dbtest

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A feed is a block that captures changes, and all that it has logged.
type feed struct {
	*reader
	log strings.Builder
}

func (d *database) feed(env ...func(*sdk.Env)) *feed {
	f := &feed{reader: &reader{Host: sdktest.NewHost(d.t), db: d}}
	f.Env.Log = slog.New(slog.NewTextHandler(&f.log, nil))
	for _, change := range env {
		change(&f.Env)
	}
	f.restart(nil)
	return f
}

func (f *feed) restart(s settings) {
	var err error
	f.source, err = sdktest.Open[sdk.Source](f.Host, f.db.extract, f.db.settings(s))
	must(f.db.t, err)
}

// ops returns what is new, as "insert t 1,a; update t 1,b was 1,a".
func (f *feed) ops() string {
	f.db.t.Helper()
	join := func(values []sdk.Value) string {
		texts := make([]string, len(values))
		for i, v := range values {
			if texts[i] = v.String(); v.Type() == sdk.TypeAbsent {
				texts[i] = "?"
			}
		}
		return strings.Join(texts, ",")
	}
	var lines []string
	for _, run := range f.read() {
		for _, row := range run.All() {
			line := row.Op.String() + " " + run.Table.Name + " " + join(row.Values)
			if row.Old != nil {
				line += " was " + join(row.Old)
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "; ")
}

func (f *feed) want(want string) {
	f.db.t.Helper()
	if got := f.ops(); got != want {
		f.db.t.Errorf("%s captured\n %s\nwant\n %s", f.db.kind, got, want)
	}
}

func (f *feed) wantLog(part string) {
	f.db.t.Helper()
	if !strings.Contains(f.log.String(), part) {
		f.db.t.Errorf("the log lacks %q:\n%s", part, &f.log)
	}
}

// wakes reports whether Wait returns by itself within a while.
func (f *feed) wakes(within time.Duration) bool {
	ctx, cancel := context.WithTimeout(f.db.t.Context(), within)
	defer cancel()
	must(f.db.t, f.source.(sdk.Waiter).Wait(ctx))
	return ctx.Err() == nil
}

// A mirror is a stream from one database to another.
type mirror struct {
	*feed
	to *loader
}

func (d *database) mirror(target *database, load settings) *mirror {
	d.t.Helper()
	return (&mirror{d.feed(), target.loader(load)}).sync()
}

// send applies runs as a batch from the feed's node.
func (m *mirror) send(runs []*sdk.Rows) error {
	err := m.to.sink.Write(m.db.t.Context(), m.to.mark, &sdk.Batch{Rows: runs, Origin: m.Env.Node})
	if err == nil {
		m.to.mark.Seq++
	}
	return err
}

func (m *mirror) sync() *mirror {
	m.db.t.Helper()
	must(m.db.t, m.send(m.read()))
	return m
}

// same syncs, and wants a query's result to be as given at both ends.
func (m *mirror) same(query, want string) {
	m.db.t.Helper()
	m.sync().to.wantAside("")
	m.db.want(query, want)
	m.to.db.want(query, want)
}

// A peer is a database at a node.
type peer struct {
	*database
	node string
}

// link starts a pipeline from p to another peer, with a conflict rule.
func (p peer) link(pipeline string, to peer, conflict string) *mirror {
	place := func(node string) func(*sdk.Env) {
		return func(e *sdk.Env) { e.Node, e.Pipeline, e.Versioned = node, pipeline, conflict == "newest" }
	}
	l := &loader{Host: sdktest.NewHost(p.t), db: to.database, mark: sdk.Mark{Stream: p.node, Epoch: 1, Seq: 1}}
	place(to.node)(&l.Env)
	var err error
	l.sink, err = sdktest.Open[sdk.Sink](l.Host, to.load, to.settings(settings{"conflict": conflict}))
	must(p.t, err)
	return &mirror{p.feed(place(p.node)), l}
}

// settle syncs until nothing more flows, and fails if that never happens.
func settle(mirrors ...*mirror) {
	t := mirrors[0].db.t
	t.Helper()
	for range 6 {
		batches, rows := make([][]*sdk.Rows, len(mirrors)), 0
		for i, m := range mirrors {
			batches[i] = m.read()
			rows += len(batches[i])
		}
		for i, m := range mirrors {
			must(t, m.send(batches[i]))
			m.to.wantAside("")
		}
		if rows == 0 {
			return
		}
	}
	t.Fatal("the traffic does not stop")
}

// another returns a second session with the same database.
func (d *database) another() *database {
	other := *d
	other.dial()
	return &other
}

// leftovers lists what is xflow's in a database.
func (d *database) leftovers() string {
	return d.sql(d.by("SELECT name FROM sqlite_schema WHERE name LIKE '%xflow%'",
		"SELECT relname FROM pg_class WHERE relname ~ 'xflow' UNION SELECT tgname FROM pg_trigger WHERE tgname ~ 'xflow' UNION SELECT proname FROM pg_proc WHERE proname ~ 'xflow'",
		"SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'xflow%' "+
			"UNION SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = database()"))
}
