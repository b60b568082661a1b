package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/walsender"
)

// replicationSettings leave a slot time to be made, and a heartbeat time to arrive, whatever the server's defaults are.
var replicationSettings = []string{"statement_timeout = 0", "lock_timeout = 0", "wal_sender_timeout = '60s'"}

// untimedSQL lets the server stay in a transaction that it is sending for as long as the outbox is full. Older ones lack the setting.
const untimedSQL = `SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout'`

// A replicator is a [walsender.Server].
type replicator struct{ monitor }

func (r replicator) Dial(ctx context.Context, wrap func(io.Reader) io.Reader) (*walsender.Session, error) {
	config := r.config.Copy()
	config.RuntimeParams["replication"] = "database"
	if wrap != nil {
		config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { return pgproto3.NewFrontend(wrap(r), w) }
		config.DialFunc = r.dialPaced
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, refusal
	} else if err != nil {
		return nil, connectError(config, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	encoding := "client_encoding = " + pgsql.Literal(pg.ParameterStatus("server_encoding"))
	settings := slices.Concat([]string{encoding}, pinnedSettings, keepAlives, replicationSettings)
	nameSession := pgsql.AsAccount + "; SELECT " + sessionSQL + ", pid FROM pg_stat_get_activity(pg_backend_pid())"
	row, err := firstRow(ctx, pg, "SET "+strings.Join(settings, "; SET ")+"; "+untimedSQL+"; "+nameSession)
	if err != nil {
		return nil, errors.Join(err, pg.Close(ctx))
	}
	return &walsender.Session{PgConn: pg, Name: row[0], Backend: row[1]}, nil
}

func (r replicator) dialPaced(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := r.config.DialFunc(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if watched, ok := socket.(*watchdog.Conn); ok {
		walsender.NarrowIfLocal(watched.Conn)
	}
	return walsender.Paced(socket), nil
}

func (r replicator) Stopping(ctx context.Context) bool {
	const cannotConnectNow = "57P03"
	pg, err := pgconn.ConnectConfig(ctx, r.config)
	if err == nil {
		_ = pg.Close(ctx)
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == cannotConnectNow
}
