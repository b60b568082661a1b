package load_test

import (
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func TestAttemptUndoesOnlyWhatIsRefused(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id int PRIMARY KEY)")
	ctx := t.Context()
	insert := func(statements ...string) *tables.Violation {
		violation, err := load.Attempt(ctx, d.Conn, func() error { return tables.Run(ctx, d.Conn, statements...) })
		loadtest.Must(t, err)
		return violation
	}
	loadtest.Must(t, d.Conn.Begin(ctx, tables.Write))
	if v := insert("INSERT INTO t VALUES (1)"); v != nil {
		t.Error(v)
	}
	if v := insert("INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (1)"); v == nil || v.Cause != tables.Clash {
		t.Errorf("the violation is %v", v)
	}
	loadtest.Must(t, d.Conn.Commit(ctx))
	d.Want("SELECT id FROM t", "1")
}

func TestFaultOfAnOwnTableIsNoViolation(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE xflow_test_v1 (id text PRIMARY KEY CHECK (id = 'a'))")
	own, err := load.EnsureOwn(t.Context(), d.Conn, nil, sdk.Table{Name: "xflow_test_v1", Columns: []sdk.Column{{Name: "id"}}}, nil)
	loadtest.Must(t, err)
	if err := load.PutOwn(t.Context(), d.Conn, own, []sdk.Value{sdk.Text("b")}); err == nil || load.ViolationOf(err) != nil {
		t.Errorf("the error is %#v", err)
	}
}
