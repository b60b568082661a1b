package db_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/sqlitetest"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/trigger"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// plain is a third party's database. It is SQLite with only the required methods, and a syntax of its own.
var plain = db.Kind{Code: "plain", Name: "PlainDB"}

type server struct {
	Path sdk.Path `xflow:"path,required" role:"destination" doc:"The file."`
}

func (s server) Dialect() (db.Dialect, error) {
	return db.Dialect{Connect: func(ctx context.Context) (tables.Conn, error) {
		conn, err := sqlite.Dialect(s.Path, false).Connect(ctx)
		if err != nil {
			return nil, err
		}
		return plainConn{conn}, nil
	}}, nil
}

// A plainConn refuses a statement that was not spelled by its own [tables.Syntax].
type plainConn struct{ tables.Conn }

func (plainConn) Limit(query *tables.SQL, rows, skip int) *tables.SQL {
	return query.Add(" limit ", strconv.Itoa(skip), ", ", strconv.Itoa(rows))
}

func (plainConn) Savepoint(name string) string  { return "savepoint " + name }
func (plainConn) RollbackTo(name string) string { return "rollback to " + name }
func (plainConn) Release(string) string         { return "" }

func checkSpelling(s *tables.SQL) error {
	text := s.Render(func(dst []byte, _ int) []byte { return append(dst, '?') })
	if text == "" || strings.Contains(text, "LIMIT") || strings.Contains(text, "SAVEPOINT") || strings.Contains(text, "FOR UPDATE") {
		return errors.New("not in this dialect: " + text)
	}
	return nil
}

func (c plainConn) Exec(ctx context.Context, s *tables.SQL) (int64, error) {
	if err := checkSpelling(s); err != nil {
		return 0, err
	}
	return c.Conn.Exec(ctx, s)
}

func (c plainConn) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	if err := checkSpelling(s); err != nil {
		return err
	}
	return c.Conn.Query(ctx, s, columns, each)
}

type loadSettings struct {
	server
	db.LoadSettings
}

type extractSettings struct {
	server
	db.ExtractSettings
}

func TestDatabaseWithoutCaptureCopiesAndLoads(t *testing.T) {
	for _, conflict := range []string{"arrival", "newest"} {
		t.Run(conflict, func(t *testing.T) {
			from := sqlitetest.New(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'bad'), (3, 'c')")
			to := sqlitetest.New(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT CHECK (v <> 'bad'))")
			h := sdktest.NewHost(t)
			h.Env.Batch.Rows = 2
			h.Env.Versioned = conflict == "newest"
			source, err := sdktest.Open[sdk.Source](h, db.Extract[extractSettings](plain), sdktest.Settings{"path": from.Path})
			sqlitetest.Must(t, err)
			sink, err := sdktest.Open[sdk.Sink](h, db.Load[loadSettings](plain), sdktest.Settings{"path": to.Path, "conflict": conflict})
			sqlitetest.Must(t, err)

			mark := sdk.Mark{Stream: "s", Epoch: 1}
			sqlitetest.Must(t, source.Read(t.Context(), func(b *sdk.Batch, _ sdk.Checkpoint) error {
				mark.Seq++
				b.Origin = "local"
				return sink.Write(t.Context(), mark, b)
			}))
			if got := to.Text("SELECT group_concat(id || v, ' ') FROM t"); got != "1a 3c" || len(h.Aside) != 1 {
				t.Errorf("the target has %q, and %d rows are set aside", got, len(h.Aside))
			}
		})
	}
}

type triggerSettings struct{ extractSettings }

func (s triggerSettings) Open(env *sdk.Env, d db.Dialect) (sdk.Source, error) {
	return s.Follow(env, d, trigger.New(env, trigger.Options{}, d))
}

func TestTriggersAreRefusedByADialectThatHasNone(t *testing.T) {
	d := sqlitetest.New(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	source, err := sdktest.Open[sdk.Source](sdktest.NewHost(t), db.Extract[triggerSettings](plain), sdktest.Settings{"path": d.Path})
	sqlitetest.Must(t, err)
	err = source.Read(t.Context(), func(*sdk.Batch, sdk.Checkpoint) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "cannot capture changes by triggers") {
		t.Errorf("the error is %v", err)
	}
}

func TestModeIsEachDatabasesOwn(t *testing.T) {
	for _, c := range []struct {
		service  sdk.Service
		settings sdktest.Settings
		refusal  string
	}{
		{db.Extract[extractSettings](plain), sdktest.Settings{"every": time.Hour}, ""},
		{db.Extract[extractSettings](plain), sdktest.Settings{"name": "n"}, "without query"},
		{sqlite.Extract(), sdktest.Settings{"every": time.Hour}, "where changes are captured"},
		{sqlite.Extract(), sdktest.Settings{"every": time.Hour, "mode": "copy"}, ""},
	} {
		c.settings["path"] = "unopened.db"
		_, err := sdktest.Open[sdk.Source](sdktest.NewHost(t), c.service, c.settings)
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%v gives %v; want %q", c.settings, err, c.refusal)
		}
	}
}
