package capture_test

import (
	"context"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/sqlitetest"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
)

// A countingFeed tells how many readers it has prepared as its backlog.
type countingFeed struct{ *cursorFeed }

func (f countingFeed) Backlog(context.Context) (sdk.Backlog, error) {
	return sdk.Backlog{Changes: int64(f.prepared)}, nil
}

func TestFeedTellsItsBacklogWhileAReadIsBlocked(t *testing.T) {
	f := follow(t, snapshot.Settings{})
	if got, err := f.source.Backlog(t.Context()); err != nil || got != (sdk.Backlog{}) {
		t.Errorf("a feed that tells none gave %+v, %v", got, err)
	}
	source, err := capture.New(&f.host.Env, snapshot.Settings{}, sqlite.Dialect(sdk.Path(f.Path), false), countingFeed{f.feed})
	sqlitetest.Must(t, err)
	var told sdk.Backlog
	sqlitetest.Must(t, source.Read(t.Context(), func(*sdk.Batch, sdk.Checkpoint) (err error) {
		told, err = source.Backlog(t.Context())
		return err
	}))
	sqlitetest.Must(t, source.Close())
	if told.Changes != 1 {
		t.Errorf("got %+v", told)
	}
}
