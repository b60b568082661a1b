package capture_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/sqlitetest"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A cursorFeed has no triggers and none of the optional abilities. It follows the rows
// that are appended to one table, by the number in its first column.
type cursorFeed struct {
	env *sdk.Env
	// acked is the last row that has reached the outbox, and emitted the last that was sent.
	acked, emitted int64
	// generation is part of the unit's ID. A reader of an earlier one is out of date.
	generation int
	// prepared and closed count readers.
	prepared, closed int
}

func (f *cursorFeed) Prepare(ctx context.Context, conn tables.Conn, planner capture.Planner) (capture.Reader, error) {
	units, err := planner.Plan(ctx, conn)
	if err != nil {
		return nil, err
	}
	f.prepared++
	units[0].ID += strconv.Itoa(f.generation)
	return &cursorReader{feed: f, conn: conn, table: capture.NewTable(units[0]), generation: f.generation}, nil
}

func (f *cursorFeed) Ack(_ context.Context, token []byte) (err error) {
	f.acked, err = strconv.ParseInt(string(token), 10, 64)
	return err
}

type cursorReader struct {
	feed       *cursorFeed
	conn       tables.Conn
	table      *capture.Table
	generation int
}

func (r *cursorReader) Units() []*snapshot.Unit { return []*snapshot.Unit{r.table.Unit} }

func (r *cursorReader) Resume(context.Context) error {
	r.feed.emitted = r.feed.acked
	return nil
}

func (r *cursorReader) Read(ctx context.Context, emit capture.Emit) error {
	if r.generation != r.feed.generation {
		return capture.ErrReplan
	}
	t, p := r.table.Local, capture.NewPacker(r.feed.env)
	query := tables.Statement("SELECT id FROM t WHERE id > ", strconv.FormatInt(r.feed.emitted, 10), " ORDER BY id")
	err := r.conn.Query(ctx, query, t.Columns, func(row []sdk.Value) error {
		r.feed.emitted, _ = row[0].Int()
		return p.Add(r.table, sdk.Row{Op: sdk.OpUpdate, Values: row})
	})
	if err != nil || p.Size() == 0 {
		return err
	}
	return emit(p.Take(), sdk.Checkpoint{Ack: strconv.AppendInt(nil, r.feed.emitted, 10)})
}

func (r *cursorReader) Wait(context.Context) (bool, error) {
	if r.generation != r.feed.generation {
		return false, capture.ErrReplan
	}
	return true, nil
}

func (r *cursorReader) Close() error {
	r.feed.closed++
	return nil
}

// A following is a source whose feed begins after row 1. Copies come as inserts, and the feed's rows as updates.
type following struct {
	*sqlitetest.Database
	t      *testing.T
	host   *sdktest.Host
	feed   *cursorFeed
	source *capture.Source
}

func follow(t *testing.T, s snapshot.Settings) *following {
	f := &following{Database: sqlitetest.New(t, "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)"), t: t, host: sdktest.NewHost(t)}
	f.feed = &cursorFeed{env: &f.host.Env, acked: 1}
	var err error
	f.source, err = capture.New(&f.host.Env, s, sqlite.Dialect(sdk.Path(f.Path), false), f.feed)
	sqlitetest.Must(t, err)
	t.Cleanup(func() {
		sqlitetest.Must(t, f.source.Close())
		if f.feed.closed != f.feed.prepared {
			t.Errorf("%d of %d readers were closed", f.feed.closed, f.feed.prepared)
		}
	})
	return f
}

func (f *following) want(records string) {
	f.t.Helper()
	sqlitetest.WantRead(f.t, f.host, f.source, records)
}

func (f *following) wantPrepared(count int) {
	f.t.Helper()
	if f.feed.prepared != count {
		f.t.Errorf("%d readers were prepared; want %d", f.feed.prepared, count)
	}
}

func TestFirstCopyComesBeforeChanges(t *testing.T) {
	for name, s := range map[string]snapshot.Settings{"table": {}, "query": {Query: "SELECT id FROM t", Name: "t"}} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, s)
			f.Run("INSERT INTO t VALUES (2)")
			f.want("insert t 1; insert t 2; update t 2")
			f.want("")
			f.Run("INSERT INTO t VALUES (3)")
			f.want("update t 3")
			f.wantPrepared(1)
		})
	}
}

func TestLaterCopyComesAfterChanges(t *testing.T) {
	f := follow(t, snapshot.Settings{})
	f.want("insert t 1")
	f.Run("INSERT INTO t VALUES (2)")
	f.feed.generation++
	f.want("update t 2; insert t 1; insert t 2")
	f.want("")
	f.wantPrepared(2)
}

func TestReplanWakesAWait(t *testing.T) {
	f := follow(t, snapshot.Settings{})
	f.want("insert t 1")
	f.feed.generation++
	sqlitetest.Must(t, f.source.Wait(t.Context()))
	f.want("insert t 1")
}

func TestWhatMissedTheOutboxIsReadAgain(t *testing.T) {
	f := follow(t, snapshot.Settings{})
	crash := errors.New("crash")
	for i, want := range []string{"insert t 1", "update t 2"} {
		f.Run("INSERT OR IGNORE INTO t VALUES (" + strconv.Itoa(i+1) + ")")
		if err := f.source.Read(t.Context(), func(*sdk.Batch, sdk.Checkpoint) error { return crash }); !errors.Is(err, crash) {
			t.Fatalf("the error is %v", err)
		}
		f.want(want)
	}
	f.wantPrepared(3)
}

func TestResyncLeavesTheFeedWhereItWas(t *testing.T) {
	f := follow(t, snapshot.Settings{})
	f.want("insert t 1")
	f.Run("INSERT INTO t VALUES (2)")
	var copied []string
	sqlitetest.Must(t, f.source.Copy(t.Context(), nil, func(b *sdk.Batch, _ []byte) error {
		copied = append(copied, sqlitetest.Describe(b)...)
		return nil
	}))
	if got := strings.Join(copied, "; "); got != "insert t 1; insert t 2" {
		t.Errorf("the copy has %s", got)
	}
	f.want("update t 2")
}

func TestFeedWithoutVersionsIsRefusedWhereTheyAreNeeded(t *testing.T) {
	h := sdktest.NewHost(t)
	h.Env.Versioned = true
	_, err := capture.New(&h.Env, snapshot.Settings{}, tables.Dialect{}, new(cursorFeed))
	if err == nil || !strings.Contains(err.Error(), `conflict = "newest"`) {
		t.Errorf("the error is %v", err)
	}
}
