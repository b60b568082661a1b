package batch_test

import (
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func TestRecordsBecomeChanges(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id int PRIMARY KEY, n int)")
	run := loadtest.Records("t: id* n", "1,5", "update 1,?", "update 2,5 was 1,?", "update 2,6 was 2,5", "delete 2,?", "truncate ?,?", "NULL,5", "3,x")
	source := &sdk.Batch{Rows: []*sdk.Rows{run}}
	bindings, err := schema.New(load.NewBlock(&d.Env), schema.Options{}).Bind(t.Context(), d.Conn, []tables.Ref{{Name: "t", SQL: "t"}}, source)
	loadtest.Must(t, err)
	for ignore, want := range map[bool]string{false: "upsert patch move upsert delete truncate id! n!", true: "upsert patch move upsert id! n!"} {
		b, err := batch.New(batch.Options{IgnoreDeletes: ignore})
		loadtest.Must(t, err)
		b.Reset(source, bindings)
		got := tables.Join(b.Prepare([]*batch.History{nil}, nil), " ", func(c *batch.Change) string {
			if c.Fault != nil {
				return c.Fault.Column + "!"
			}
			return [...]string{batch.Upsert: "upsert", batch.Patch: "patch", batch.Move: "move", batch.Delete: "delete", batch.Truncate: "truncate"}[c.Action]
		})
		if got != want {
			t.Errorf("the changes are %q, want %q", got, want)
		}
	}
}

func TestHistoryKeepsGaps(t *testing.T) {
	var h batch.History
	h.Add(7, 9)
	h.Add(1, 2)
	h.Add(3, 4)
	for number, want := range []bool{false, true, true, true, true, false, false, true, true, true, false} {
		if h.Has(int64(number)) != want {
			t.Errorf("record %d is had: %t", number, !want)
		}
	}
}
