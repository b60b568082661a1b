package rig

import (
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// one runs a statement as the ordinary account, and returns the text of its first value.
func one(t *testing.T, database, statement string) (text string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), database)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	must(t, err)
	if rows := results[0].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func TestSlotsAndAFailover(t *testing.T) {
	primary, err := StartPostgres(filepath.Join(t.TempDir(), "primary"), Fast, Logical)
	must(t, err)
	defer primary.Close()
	database, err := primary.Database()
	must(t, err)
	standby, err := StartStandby(filepath.Join(t.TempDir(), "standby"), primary)
	must(t, err)
	defer standby.Close()

	one(t, database, "SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
	one(t, database, "CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")
	if kept, err := primary.KeptLog(database); err != nil || kept < 1000 {
		t.Errorf("the slot keeps %d bytes: %v", kept, err)
	}
	must(t, primary.DropSlots(database))
	if kept, err := primary.KeptLog(database); err != nil || kept != 0 {
		t.Errorf("with no slot %d bytes are kept: %v", kept, err)
	}

	must(t, standby.CatchUp())
	if got := one(t, standby.URL(database), "SELECT count(*) FROM t WHERE pg_is_in_recovery()"); got != "1000" {
		t.Errorf("the standby has %s rows", got)
	}
	must(t, standby.FailOver())
	if got := one(t, database, "DELETE FROM t WHERE n = 7 RETURNING n"); got != "7" {
		t.Errorf("the new primary deleted %q", got)
	}
}
