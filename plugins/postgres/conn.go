package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// setUp pins all that the text of a value depends on, and makes a commit durable.
const setUp = `SET client_encoding = 'UTF8'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; SET TimeZone = 'UTC';
	SET extra_float_digits = 3; SET bytea_output = 'hex'; SET jit = off;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SELECT scale(0::money::numeric)`

type conn struct {
	pg         *pgconn.PgConn
	moneyScale int
	// traits holds what the last description of each table found, by its SQL.
	traits map[string]*traits
	// sequences has the sequence behind each column that has one, and narrow the
	// type of each that only the server can check. Both last for a transaction.
	sequences map[*tables.Column]*sequence
	narrow    map[*tables.Column]string
	// layouts holds the lists of column names that entries have had, by their text.
	layouts map[string][]string
	buffer  []byte
}

func connect(ctx context.Context, config *pgconn.Config) (tables.Conn, error) {
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, connectError(config, err)
	}
	c := &conn{pg: pg, traits: map[string]*traits{}, sequences: map[*tables.Column]*sequence{}, narrow: map[*tables.Column]string{}}
	results, err := pg.Exec(ctx, setUp).ReadAll()
	if err == nil {
		c.moneyScale, err = strconv.Atoi(string(results[len(results)-1].Rows[0][0]))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("set up the session: %w", err), c.Close())
	}
	return c, nil
}

// connectError gives each cause once. The driver tries every address with TLS and
// without, and reports each try on a line that names the address again.
func connectError(config *pgconn.Config, err error) error {
	_, address := pgconn.NetworkAddress(config.Host, config.Port)
	tries := []error{cmp.Or(errors.Unwrap(err), err)}
	if joined, ok := tries[0].(interface{ Unwrap() []error }); ok {
		tries = joined.Unwrap()
	}
	oneHost := !slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port })
	var causes []string
	for _, try := range tries {
		if refusal, ok := errors.AsType[*pgconn.PgError](try); ok && oneHost {
			try = refusal
		} else if op, ok := errors.AsType[*net.OpError](try); ok && oneHost {
			try = op.Err
		} else if oneHost {
			try = cmp.Or(errors.Unwrap(try), try)
		}
		for cause := range strings.SplitSeq(try.Error(), "\n") {
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	if !oneHost {
		return fmt.Errorf("connect to PostgreSQL: %s", strings.Join(causes, "; "))
	}
	return fmt.Errorf("connect to PostgreSQL at %s: %s", address, strings.Join(causes, "; "))
}

func (c *conn) Alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return c.pg.Ping(ctx) == nil
}

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	return c.pg.Close(ctx)
}

func (c *conn) run(ctx context.Context, script string) error {
	return classify(c.pg.Exec(ctx, script).Close())
}

func (c *conn) Begin(ctx context.Context, m tables.Mode) error {
	return c.run(ctx, [...]string{
		tables.ReadOnly:     "BEGIN READ ONLY",
		tables.Write:        "BEGIN ISOLATION LEVEL READ COMMITTED",
		tables.WriteEagerly: "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE",
	}[m])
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
		clear(c.sequences)
		clear(c.narrow)
	}
	return err
}

func (c *conn) start(ctx context.Context, s *tables.SQL) *pgconn.ResultReader {
	params := make([][]byte, len(s.Args))
	text := s.Render(func(dst []byte, i int) []byte {
		a := s.Args[i]
		if !a.Value.IsNull() {
			params[i] = appendText([]byte{}, a.Value)
		}
		if dst = strconv.AppendInt(append(dst, '$'), int64(i+1), 10); a.Column != nil {
			dst = append(append(dst, "::"...), a.Column.Cast...)
		}
		return dst
	})
	return c.pg.ExecParams(ctx, text, params, nil, nil, nil)
}

func (c *conn) Exec(ctx context.Context, s *tables.SQL) (int64, error) {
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
	result := c.start(ctx, s)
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
