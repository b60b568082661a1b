package trigger_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/internal/sqlitetest"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A capturing is a SQLite database whose table t is captured by a node that keeps running.
type capturing struct {
	*sqlitetest.Database
	t      *testing.T
	host   *sdktest.Host
	source sdk.Source
	buffer string
}

func start(t *testing.T) *capturing {
	t.Parallel()
	c := &capturing{Database: sqlitetest.New(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)"), t: t, host: sdktest.NewHost(t)}
	c.restart()
	c.want("")
	c.buffer = c.Text("SELECT name FROM sqlite_schema WHERE name GLOB 'xflow_buffer*'")
	// A node that has waited once is known to keep running.
	c.Run("INSERT INTO t VALUES (1, 'a')")
	sqlitetest.Must(t, c.wait(t.Context()))
	c.want("insert t 1,a")
	return c
}

// restart opens the source again, as after a crash.
func (c *capturing) restart() {
	var err error
	c.source, err = sdktest.Open[sdk.Source](c.host, sqlite.Extract(), sdktest.Settings{"path": c.Path})
	sqlitetest.Must(c.t, err)
}

func (c *capturing) wait(ctx context.Context) error { return c.source.(sdk.Waiter).Wait(ctx) }

func (c *capturing) want(records string) {
	c.t.Helper()
	sqlitetest.WantRead(c.t, c.host, c.source, records)
}

func (c *capturing) entries() string { return c.Text("SELECT count(*) FROM " + c.buffer) }

func (c *capturing) wantEntries(count string) {
	c.t.Helper()
	if got := c.entries(); got != count {
		c.t.Errorf("the buffer has %s entries; want %s", got, count)
	}
}

func (c *capturing) wantDoubts(count int) {
	c.t.Helper()
	if doubts := c.host.Doubts(); len(doubts) != count {
		c.t.Errorf("the doubts are %v; want %d", doubts, count)
	}
}

func TestTransactionThatHasReadCanStillWrite(t *testing.T) {
	c := start(t)
	c.Run("DELETE FROM t; BEGIN")
	c.Text("SELECT count(*) FROM t")
	c.want("delete t 1,a")
	c.Run("INSERT INTO t VALUES (2, 'b'); COMMIT")
	c.want("insert t 2,b")
	c.want("")
}

func TestLeftoverIsNotSentAgainAfterACrash(t *testing.T) {
	c := start(t)
	c.restart()
	c.want("")
	c.wantEntries("1")
	c.Run("INSERT INTO t VALUES (2, 'b')")
	c.want("insert t 2,b")
	// It has not waited yet, so it may be a single run.
	c.wantEntries("0")
	c.restart()
	c.want("")
	c.wantDoubts(0)
}

func TestSingleRunLeavesABusyDatabaseAlone(t *testing.T) {
	c := start(t)
	c.restart()
	c.Run("INSERT INTO t VALUES (2, 'b')")
	var tokens [][]byte
	sqlitetest.Must(t, c.source.Read(t.Context(), func(_ *sdk.Batch, checkpoint sdk.Checkpoint) error {
		c.host.Store(checkpoint)
		tokens = append(tokens, checkpoint.Ack, checkpoint.Ack)
		return nil
	}))
	c.Run("INSERT INTO t VALUES (3, 'c')")
	// The tokens are owed across a crash, and each comes twice.
	c.restart()
	for _, token := range tokens {
		sqlitetest.Must(t, c.source.(sdk.Acker).Ack(t.Context(), token))
	}
	c.wantEntries("3")
	c.want("insert t 3,c")
	c.wantEntries("0")
	c.wantDoubts(0)
}

func TestLeftoverGoesAtAStop(t *testing.T) {
	c := start(t)
	c.wantEntries("1")
	sqlitetest.Must(t, c.source.(io.Closer).Close())
	c.wantEntries("0")
	c.restart()
	c.want("")
	c.wantDoubts(0)
}

func TestLeftoverGoesWhenTheApplicationPauses(t *testing.T) {
	c := start(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- c.wait(ctx) }()
	for c.entries() != "0" {
		select {
		case err := <-ended:
			t.Fatalf("it woke with nothing to read: %v", err)
		case <-time.After(50 * time.Millisecond):
		}
	}
	cancel()
	sqlitetest.Must(t, <-ended)
	c.want("")
	c.wantDoubts(0)
}

func TestLeftoverIsBounded(t *testing.T) {
	c := start(t)
	value := strings.Repeat("x", 900_000)
	for id := 2; id <= 21; id++ {
		c.Run(fmt.Sprintf("INSERT INTO t VALUES (%d, printf('%%.900000c', 'x'))", id))
		c.want(fmt.Sprintf("insert t %d,%s", id, value))
	}
	// The nineteenth took it past 16 MiB.
	c.wantEntries("1")
}

func TestRestoredDatabaseIsNotTakenForTheLeftover(t *testing.T) {
	c := start(t)
	// The backup lacks entry 1, and the application has since made another of that number.
	c.Run("DELETE FROM t; DELETE FROM " + c.buffer + "; DELETE FROM sqlite_sequence; INSERT INTO t VALUES (2, 'b'); UPDATE " + c.buffer + " SET clock = clock + 1")
	if err := c.source.(sdk.Detacher).Detach(t.Context(), false); err == nil {
		t.Fatal("detach gave up a change that was never sent")
	}
	c.restart()
	c.want("insert t 2,b; insert t 2,b")
	c.wantDoubts(1)
}

func TestRemovalsOfALeftoverAreRemembered(t *testing.T) {
	c := start(t)
	c.Run("DELETE FROM t; INSERT INTO t VALUES (2, 'b')")
	// The node takes the batch and stops, and is then restored from a backup that lacks it.
	sqlitetest.Must(t, c.source.Read(t.Context(), func(_ *sdk.Batch, checkpoint sdk.Checkpoint) error {
		return c.source.(sdk.Acker).Ack(t.Context(), checkpoint.Ack)
	}))
	sqlitetest.Must(t, c.source.(io.Closer).Close())
	c.restart()
	c.want("insert t 2,b")
	c.wantDoubts(1)
}

func TestLeftoverIsNoWaitingChange(t *testing.T) {
	c := start(t)
	c.Run("CREATE UNIQUE INDEX u ON t (v)")
	c.want("")
	c.wantDoubts(0)
	c.restart()
	sqlitetest.Must(t, c.source.(sdk.Detacher).Detach(t.Context(), false))
	if left := c.Text("SELECT group_concat(name) FROM sqlite_schema WHERE name GLOB 'xflow*'"); left != "" {
		t.Errorf("detach left %s", left)
	}
}

func TestLeftoverGoesOnceChangesHaveVersions(t *testing.T) {
	c := start(t)
	c.host.Env.Versioned = true
	c.restart()
	c.Run("INSERT INTO t VALUES (2, 'b')")
	c.want("insert t 2,b")
	c.wantEntries("0")
	c.want("")
	c.wantDoubts(0)
}
