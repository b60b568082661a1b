package wal

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ logfeed.Guard = (*Log)(nil)

// Activity implements [logfeed.Guard]. A snapshot changes whenever a transaction that has written ends.
func (l *Log) Activity(ctx context.Context) (string, error) {
	rows, err := tables.Texts(ctx, l.conn, "SELECT pg_current_snapshot()::text")
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// Free implements [logfeed.Guard].
func (l *Log) Free(ctx context.Context) ([]logfeed.Refusal, error) { return l.publication.Free(ctx) }
