package binlog

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ logfeed.Dater = (*Log)(nil)

const datesSQL = `SELECT table_name, create_time FROM information_schema.tables WHERE table_schema = database() AND create_time IS NOT NULL`

// Dates implements [logfeed.Dater]. They count whole seconds.
func (l *Log) Dates(ctx context.Context) (map[string]string, error) {
	if _, err := l.session.settle(ctx); err != nil {
		return nil, err
	}
	rows, err := tables.Texts(ctx, l.session, datesSQL)
	dates := map[string]string{}
	for _, row := range rows {
		dates[row[0]] = row[1]
	}
	return dates, err
}
