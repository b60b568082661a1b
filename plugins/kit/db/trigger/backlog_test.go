package trigger_test

import (
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/internal/sqlitetest"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// Among the checks, the backlog is asked for through the protocol while a read is blocked.
func TestCapturingSourceConforms(t *testing.T) {
	t.Parallel()
	sdktest.Check(t, sqlite.Extract(), sdktest.Fixture{Setup: func() sdktest.Settings {
		db := sqlitetest.New(t, "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4), (5), (6), (7)")
		return sdktest.Settings{"path": db.Path}
	}})
}
