package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/publication"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/wal"
	"github.com/xflow-etl/xflow/sdk"
)

var _ logfeed.Conn = (*conn)(nil)

// leastLogLimit is far below the size of one of the log's files.
const leastLogLimit = 1 << 20

type logSettings struct {
	LogLimit        sdk.Size `xflow:"log_limit" default:"10737418240" doc:"With mode = \"log\", the most log that the server may keep for this block. Beyond it, xflow gives up its replication slot, and later heals the tables by comparing them."`
	ReplicaIdentity string   `xflow:"replica_identity" default:"full" choices:"full,keep" doc:"With mode = \"log\", whether to set REPLICA IDENTITY FULL on the tables for as long as they are captured, or to leave it as it is."`
}

func (s logSettings) check() error {
	if s.LogLimit < leastLogLimit {
		return errors.New("log_limit: it must be at least 1MiB")
	}
	return nil
}

// logOptions are the part of a block's settings that its sessions need for its log.
type logOptions struct {
	keepIdentity bool
	logger       *slog.Logger
}

// configure returns a dialect whose sessions have the settings.
func (s logSettings) configure(d tables.Dialect, logger *slog.Logger) tables.Dialect {
	connect := d.Connect
	d.Connect = func(ctx context.Context) (tables.Conn, error) {
		session, err := connect(ctx)
		if c, ok := session.(*conn); ok {
			c.logging = logOptions{keepIdentity: s.ReplicaIdentity == "keep", logger: logger}
		}
		return session, err
	}
	return d
}

// Log implements [logfeed.Conn].
func (c *conn) Log(name string) logfeed.Log {
	logger := c.logging.logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return wal.New(c, name, wal.Config{
		Options: publication.Options{Version: majorVersion(c.pg.ParameterStatus("server_version")), KeepIdentity: c.logging.keepIdentity},
		Server:  replicator{monitor{c.origin.config}}, Dialect: tables.Dialect{Connect: c.origin.connect}, Logger: logger,
		Catalog: tracer{c}, Encoding: c.pg.ParameterStatus("server_encoding"), ReadValue: logReader(c.moneyScale),
	})
}

// PublishOwn has the log of each block in this database carry one of xflow's own tables.
func (c *conn) PublishOwn(ctx context.Context, t *tables.Table) error {
	return publication.AddToAll(ctx, c, t)
}

// majorVersion takes a server_version, such as "15.4 (Debian 15.4-1)" or "18beta1".
func majorVersion(version string) int {
	rest := strings.TrimLeft(version, "0123456789")
	major, _ := strconv.Atoi(strings.TrimSuffix(version, rest))
	return major
}

// logReader returns [readValue] for the log, which has money in its own text where a copy selects it as a number.
func logReader(moneyScale int) func([]byte, *tables.Column, []byte) (sdk.Value, []byte) {
	return func(room []byte, c *tables.Column, text []byte) (sdk.Value, []byte) {
		if c.Cast == moneyCast {
			return readMoney(text, moneyScale), room
		}
		return readValue(room, c, text)
	}
}

// A tracer is a [wal.Tracer] made of the marks that triggers also rely on.
type tracer struct{ conn *conn }

func (r tracer) Shape(ctx context.Context) (string, error) { return r.conn.Shape(ctx) }

func (r tracer) Judge(ctx context.Context, t *tables.Table) (verdict logfeed.Verdict, err error) {
	rows, err := tables.Texts(ctx, r.conn, `SELECT quote_ident(current_user) FROM pg_class c WHERE c.oid = ?::regclass AND `+hiddenSQL, t.SQL)
	for _, row := range rows {
		verdict.Doubts = append(verdict.Doubts, fmt.Sprintf(hiddenDoubt, row[0]))
	}
	return verdict, err
}

func (r tracer) Marks(ctx context.Context, t *tables.Table) (*marks.Marks, error) {
	m, err := r.conn.Marks(ctx, &buffer.Watch{Table: t, Prefix: tables.OwnPrefix})
	if err != nil {
		return nil, err
	}
	m.Triggers = nil
	// The log has each row under the table that holds it, whichever a statement named.
	delete(m.Storage, parentMark)
	delete(m.Storage, childMark)
	return m, nil
}

func (r tracer) Explain(ctx context.Context, t *tables.Table, before, after *marks.Marks) (marks.Finding, error) {
	return r.conn.Explain(ctx, &buffer.Watch{Table: t}, before, after)
}
