// Package loadtest lets the packages of a load test themselves on SQLite, which needs no server.
package loadtest

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A Target is an empty SQLite database, with a load that treats it as one that cannot be captured.
type Target struct {
	*sdktest.Host
	Dialect tables.Dialect
	// Conn is a session of the test's own.
	Conn load.Conn
	Sink sdk.Sink
	Mark sdk.Mark
	// Log is what the load has logged, and Statements what its sessions have run through Exec and Query.
	Log        strings.Builder
	Statements []string

	t        testing.TB
	settings apply.Settings
}

// loadOnly hides all that a session can do beyond loading.
type loadOnly struct {
	load.Conn
	statements *[]string
}

func (c loadOnly) note(s *tables.SQL) {
	*c.statements = append(*c.statements, s.Render(func(dst []byte, _ int) []byte { return append(dst, '?') }))
}

func (c loadOnly) Exec(ctx context.Context, s *tables.SQL) (int64, error) {
	c.note(s)
	return c.Conn.Exec(ctx, s)
}

func (c loadOnly) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	c.note(s)
	return c.Conn.Query(ctx, s, columns, each)
}

// New makes a database, runs some statements in it, and opens its load.
func New(t testing.TB, s apply.Settings, statements ...string) *Target {
	t.Helper()
	d := &Target{Host: sdktest.NewHost(t), t: t, settings: s, Mark: sdk.Mark{Stream: "s", Epoch: 1, Seq: 1}}
	d.Env.Log = slog.New(slog.NewTextHandler(&d.Log, nil))
	whole := sqlite.Dialect(sdk.Path(filepath.Join(t.TempDir(), "target.db")), true)
	conn, err := whole.Connect(t.Context())
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	d.Conn = conn.(load.Conn)
	d.Dialect = whole
	d.Dialect.Connect = func(ctx context.Context) (tables.Conn, error) {
		conn, err := whole.Connect(ctx)
		if err != nil {
			return nil, err
		}
		return loadOnly{conn.(load.Conn), &d.Statements}, nil
	}
	d.SQL(statements...)
	d.Open()
	return d
}

// Open opens the load afresh, and leaves the last one as a crash would.
func (d *Target) Open() {
	d.t.Helper()
	env := d.Env
	sink, err := apply.New(&env, d.settings, d.Dialect, conflict.Untracked)
	Must(d.t, err)
	d.t.Cleanup(func() { _ = sink.(io.Closer).Close() })
	d.Sink = sink
}

// Must ends a test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// SQL runs statements.
func (d *Target) SQL(statements ...string) {
	d.t.Helper()
	Must(d.t, tables.Run(d.t.Context(), d.Conn, statements...))
}

// Try writes the next batch, from the node "local".
func (d *Target) Try(runs ...*sdk.Rows) error {
	err := d.Sink.Write(d.t.Context(), d.Mark, &sdk.Batch{Rows: runs, Origin: "local"})
	if err == nil {
		d.Mark.Seq++
	}
	return err
}

// Write is Try for a batch that must be taken.
func (d *Target) Write(runs ...*sdk.Rows) {
	d.t.Helper()
	Must(d.t, d.Try(runs...))
}

// Want checks the rows of a query, written as "1,a 2,b". Null is empty.
func (d *Target) Want(query, want string) {
	d.t.Helper()
	rows, err := tables.Texts(d.t.Context(), d.Conn, query)
	Must(d.t, err)
	if got := tables.Join(rows, " ", func(row []string) string { return strings.Join(row, ",") }); got != want {
		d.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

// WantAside checks the records that have been set aside since it was last called, written as for
// [Records] with "; " between. It returns them as the runs of a retry.
func (d *Target) WantAside(want string) (retry []*sdk.Rows) {
	d.t.Helper()
	var rows []sdk.Row
	for _, a := range d.Aside {
		run := a.Rows.Like()
		run.Retried = true
		run.Append(a.Row)
		retry = append(retry, run)
		rows = append(rows, a.Row)
	}
	d.Aside = nil
	if got := tables.Join(rows, "; ", Show); got != want {
		d.t.Errorf("set aside %q, want %q", got, want)
	}
	return retry
}
