package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

const (
	// sessionSQL names a session for good, which a process ID alone does not.
	sessionSQL = `pid || ' ' || to_char(backend_start AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISSUS')`
	// Behind a pooler, a session is whichever has the transaction that bears its name.
	whereSession = ` FROM pg_stat_activity WHERE $1 <> '' AND $1 IN (` + sessionSQL + `, application_name)`
	// With track_activities off there is no state, but there are still wait events.
	stateSQL = `SELECT lower(wait_event) IN ('clientread', 'clientwrite', 'walsenderwaitforwal', 'walsenderwritedata')` + whereSession
	endSQL   = `SELECT pg_terminate_backend(pid)` + whereSession
)

// A monitor is a [watchdog.Server]. An account may see and end its own sessions.
type monitor struct{ config *pgconn.Config }

func (m monitor) State(ctx context.Context, session string) watchdog.State {
	pg, err := pgconn.ConnectConfig(ctx, m.config)
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		return watchdog.Unknown
	} else if err != nil {
		return watchdog.Unreachable
	}
	defer pg.Close(ctx)
	switch result := ask(ctx, pg, stateSQL, session); {
	case result.Err != nil:
		return watchdog.Unknown
	case len(result.Rows) == 0:
		return watchdog.Gone
	case string(result.Rows[0][0]) == "t":
		return watchdog.Waiting
	}
	return watchdog.Working
}

func (m monitor) End(ctx context.Context, session string) error {
	pg, err := pgconn.ConnectConfig(ctx, m.config)
	if err != nil {
		return err
	}
	defer pg.Close(ctx)
	return ask(ctx, pg, endSQL, session).Err
}

func ask(ctx context.Context, pg *pgconn.PgConn, query, session string) *pgconn.Result {
	if err := pg.Exec(ctx, "BEGIN; "+pgsql.AsAccount).Close(); err != nil {
		return &pgconn.Result{Err: err}
	}
	result := pg.ExecParams(ctx, query, [][]byte{[]byte(session)}, nil, nil, nil).Read()
	// A pooler drops a server connection that is left in a transaction.
	_ = pg.Exec(ctx, "ROLLBACK").Close()
	return result
}
