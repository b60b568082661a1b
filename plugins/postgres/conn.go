package postgres

import (
	"context"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/sdk"
)

// idleWrite has the server end a transaction that holds locks for a client that has vanished.
const idleWrite = "SET LOCAL idle_in_transaction_session_timeout = '10min'"

type conn struct {
	tables.CommonSyntax
	pg     *pgconn.PgConn
	socket *watchdog.Conn
	// origin and logging are for reading the log, which takes more connections.
	origin  origin
	logging logOptions
	// pin is empty unless a pooler shares the server's sessions among its clients.
	// It then has the statements that must start each transaction.
	pin        string
	moneyScale int
	// unencoded is set if the database takes text for bytes, and so counts its length in them.
	unencoded bool
	// replica is set if transactions that write skip triggers.
	replica bool
	// traits holds what the last description of each table found, by its SQL.
	traits map[string]*traits
	// loadedIDs has the ids that each sequence must pass, by its SQL, and narrow the type
	// of each column that only the server can check. Both last for a transaction.
	loadedIDs map[string]idRange
	narrow    map[*tables.Column]string
	// layouts holds the lists of column names that entries have had, by their text.
	layouts map[string][]string
	// prepared has the name of each statement of [conn.catalog], by its text.
	prepared map[string]string
	buffer   []byte
}

func newConn(pg *pgconn.PgConn) *conn {
	return &conn{
		pg: pg, socket: socketOf(pg), prepared: map[string]string{},
		traits: map[string]*traits{}, loadedIDs: map[string]idRange{}, narrow: map[*tables.Column]string{},
	}
}

func (c *conn) Alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return c.pg.Ping(ctx) == nil
}

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	if c.inTransaction() {
		c.socket.Abandon()
	}
	return c.pg.Close(ctx)
}

func (c *conn) inTransaction() bool { return c.pg.TxStatus() != 'I' }

// run runs statements that have no values. Outside a transaction, they make one.
func (c *conn) run(ctx context.Context, script string) error {
	if !c.inTransaction() {
		script = c.pin + script
	}
	return classify(c.pg.Exec(ctx, script).Close())
}

// pinned calls f, which runs one statement, where the session's settings are in force.
func (c *conn) pinned(ctx context.Context, f func() error) error {
	if c.pin == "" || c.inTransaction() {
		return f()
	}
	if err := c.run(ctx, "BEGIN"); err != nil {
		return err
	}
	err := f()
	if err == nil {
		return c.run(ctx, "COMMIT")
	}
	if !c.pg.IsBusy() {
		_ = c.run(ctx, "ROLLBACK")
	}
	return err
}

func (c *conn) Begin(ctx context.Context, m tables.Mode) error {
	script := [...]string{
		tables.ReadOnly:     "BEGIN READ ONLY",
		tables.Write:        "BEGIN ISOLATION LEVEL READ COMMITTED; " + idleWrite,
		tables.WriteEagerly: "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; " + idleWrite,
	}[m]
	if c.replica && m != tables.ReadOnly {
		script += "; " + beReplica
	}
	return c.run(ctx, script)
}

func (c *conn) Commit(ctx context.Context) error {
	if c.pg.TxStatus() != 'T' {
		return errors.New("commit: the transaction has failed")
	}
	if err := c.advanceSequences(ctx); err != nil {
		return err
	}
	err := c.run(ctx, "COMMIT")
	if err == nil {
		clear(c.loadedIDs)
		clear(c.narrow)
	}
	return err
}

func (c *conn) start(ctx context.Context, s *tables.SQL) *pgconn.ResultReader {
	text, params := render(s)
	return c.pg.ExecParams(ctx, text, params, nil, nil, nil)
}

func render(s *tables.SQL) (text string, params [][]byte) {
	params = make([][]byte, len(s.Args))
	text = s.Render(func(dst []byte, i int) []byte {
		a := s.Args[i]
		if !a.Value.IsNull() {
			params[i] = appendText([]byte{}, a.Value)
		}
		dst = strconv.AppendInt(append(dst, '$'), int64(i+1), 10)
		if a.Column != nil && a.Column.Cast != "" {
			dst = append(append(dst, "::"...), a.Column.Cast...)
		}
		return dst
	})
	return text, params
}

func (c *conn) Exec(ctx context.Context, s *tables.SQL) (matched int64, err error) {
	err = c.pinned(ctx, func() (err error) {
		matched, err = c.exec(ctx, s)
		return err
	})
	return matched, err
}

func (c *conn) exec(ctx context.Context, s *tables.SQL) (int64, error) {
	stored := &tables.Set{Rows: make([][]sdk.Value, 1)}
	for _, a := range s.Args {
		if a.Stored {
			stored.Columns, stored.Rows[0] = append(stored.Columns, a.Column), append(stored.Rows[0], a.Value)
		}
	}
	if err := c.checkNarrow(ctx, stored); err != nil {
		return 0, err
	}
	tag, err := c.start(ctx, s).Close()
	if err == nil && tag.RowsAffected() > 0 {
		c.noteSequences(stored)
	}
	return tag.RowsAffected(), classify(err)
}

func (c *conn) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	return c.pinned(ctx, func() error { return readRows(c.start(ctx, s), columns, each) })
}

func readRows(result *pgconn.ResultReader, columns []*tables.Column, each func([]sdk.Value) error) error {
	var row []sdk.Value
	var buffer []byte
	for result.NextRow() {
		fields := result.Values()
		if columns != nil && len(fields) != len(columns) {
			return errors.New("the columns changed while they were read")
		}
		row, buffer = row[:0], buffer[:0]
		for i, text := range fields {
			v := sdk.Raw(sdk.TypeText, text)
			if text == nil {
				v = sdk.Null()
			} else if columns != nil {
				v, buffer = readValue(buffer, columns[i], text)
			}
			row = append(row, v)
		}
		if err := each(row); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return classify(err)
}
