package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A preparingSession has the server keep each query's plan. It is for the few queries of the catalog
// that every batch repeats, which take several times as long to plan as to run.
type preparingSession struct{ *conn }

// catalog returns the session for such queries. Behind a pooler, the next transaction may have another server process.
func (c *conn) catalog() tables.Session {
	if c.pin != "" {
		return c
	}
	return preparingSession{c}
}

func (p preparingSession) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	result, err := p.start(ctx, s)
	if err != nil {
		return classify(err)
	}
	return readRows(result, columns, each)
}

func (p preparingSession) start(ctx context.Context, s *tables.SQL) (*pgconn.ResultReader, error) {
	text, params := render(s)
	name := p.prepared[text]
	if name == "" {
		name = "xflow_" + strconv.Itoa(len(p.prepared))
		if _, err := p.pg.Prepare(ctx, name, text, nil); err != nil {
			return nil, err
		}
		p.prepared[text] = name
	}
	return p.pg.ExecPrepared(ctx, name, params, nil, nil), nil
}
