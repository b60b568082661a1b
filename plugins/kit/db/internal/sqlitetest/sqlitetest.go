// Package sqlitetest gives the kit's tests a SQLite database, and plays xflow's part for a source that reads it.
package sqlitetest

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the application's driver

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// Must stops a test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Database is a file in WAL mode, and one session of its application's.
type Database struct {
	Path   string
	t      testing.TB
	client *sql.DB
}

// New makes a database by a script.
func New(t testing.TB, script string) *Database {
	d := &Database{Path: filepath.Join(t.TempDir(), "test.db"), t: t}
	address := url.URL{Scheme: "file", Path: d.Path, RawQuery: "_pragma=journal_mode(wal)&_pragma=synchronous(off)&_pragma=busy_timeout(60000)"}
	client, err := sql.Open("sqlite", address.String())
	Must(t, err)
	client.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = client.Close() })
	d.client = client
	d.Run(script)
	return d
}

// Run runs statements.
func (d *Database) Run(script string) {
	d.t.Helper()
	_, err := d.client.ExecContext(d.t.Context(), script)
	Must(d.t, err)
}

// Text returns the one value that a query gives, or "" for null.
func (d *Database) Text(query string) string {
	d.t.Helper()
	var text sql.NullString
	Must(d.t, d.client.QueryRowContext(d.t.Context(), query).Scan(&text))
	return text.String
}

// Describe returns a batch's records, each like "insert t 1,a".
func Describe(b *sdk.Batch) (lines []string) {
	for _, run := range b.Rows {
		for _, row := range run.All() {
			var values []string
			for _, v := range row.Values {
				values = append(values, v.String())
			}
			lines = append(lines, row.Op.String()+" "+run.Table.Name+" "+strings.Join(values, ","))
		}
	}
	return lines
}

// WantRead reads a source once, storing and acknowledging each checkpoint, and compares
// the records with want, which has "; " between them.
func WantRead(t testing.TB, h *sdktest.Host, source sdk.Source, want string) {
	t.Helper()
	var lines []string
	Must(t, source.Read(t.Context(), func(b *sdk.Batch, c sdk.Checkpoint) error {
		lines = append(lines, Describe(b)...)
		h.Store(c)
		if acker, ok := source.(sdk.Acker); ok && c.Ack != nil {
			return acker.Ack(t.Context(), c.Ack)
		}
		return nil
	}))
	if got := strings.Join(lines, "; "); got != want {
		t.Errorf("it read\n %.500s\nwant\n %.500s", got, want)
	}
}
