package e2e

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// onOwnServer makes a database on a PostgreSQL whose log nothing else writes.
func (w *world) onOwnServer() (*database, *rig.Postgres) {
	w.Helper()
	server, err := rig.StartPostgres(w.TempDir(), rig.Fast, rig.Logical)
	w.check(err)
	w.Cleanup(server.Close)
	d := &database{w: w, kind: "postgres"}
	d.address, err = server.Database()
	w.check(err)
	d.setting = setting("url", d.address)
	d.DB, err = sql.Open("pgx", d.address)
	w.check(err)
	w.Cleanup(func() { _ = d.Close() })
	return d, server
}

func TestKeptLogStaysUnderItsLimitAtSize(t *testing.T) {
	t.Parallel()
	w, limit := onRabbit(t, ""), int64(size(40<<20, 512<<20))
	source, server := w.onOwnServer()
	target := w.database("postgres", "")
	source.exec(ledgerTable)
	source.fillLedger(size(600, 5000), 32)
	w.write("main.hcl", nodeBlock("centre")+nodeBlock("station", `hub = "centre"`, `outbox_limit = "1MiB"`)+pipeline("p",
		`batch { bytes = "256KiB" }`,
		source.block("extract", at("station"), readsItsLog, setting("log_limit", fmt.Sprint(limit>>20, "MiB"))),
		target.block("load", at("centre"), "create = true")))
	w.once(0)
	station := w.node("station")
	source.exec(`DELETE FROM ledger WHERE id = 1`)
	w.await("the station has read the log", func() bool { return len(w.outbox("station")) > 0 })

	written := func() int64 {
		n, err := strconv.ParseInt(source.text(`SELECT pg_current_wal_lsn() - '0/0'`), 10, 64)
		w.check(err)
		return n
	}
	kept := func() int64 {
		n, err := server.KeptLog(source.address)
		w.check(err)
		return n
	}
	var peak int64
	for n, end := 2, written()+limit*3/2; written() < end; n++ {
		source.exec(fmt.Sprintf(`UPDATE ledger SET amount = %d, note = repeat(md5(note), 32)`, n), fmt.Sprint(`DELETE FROM ledger WHERE id = `, n))
		peak = max(peak, kept())
		if !*heavy {
			// The small limit, which is more than a socket buffers, fills in a moment, so at the brink the writer lets xflow have its turn.
			w.await("there is room in the log", func() bool { return kept() < limit-3<<20 })
		}
	}
	t.Logf("the server kept at most %d bytes, of a limit of %d", peak, limit)
	if peak >= limit || peak < limit/3 {
		t.Error("that is over the limit, or never came near it")
	}
	w.awaitOutput(station, "was given up")
	if strings.Contains(station.Output(), "cannot be held to log_limit") {
		t.Error("the first try to give the log up failed")
	}
	w.contains(w.command(0, "doubts"), "log_limit")

	w.node("centre")
	target.await(ledgerRows, source.text(ledgerRows))
	w.await("the doubts have ended", func() bool { return slowly(!strings.Contains(w.command(0, "doubts", "--json"), `"reason"`)) })
}
