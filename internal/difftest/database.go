package difftest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	begin    = "BEGIN"
	commit   = "COMMIT"
	rollback = "ROLLBACK"
	// eachRow ends a query whose rows are statements to run, as in psql.
	eachRow = ` \gexec`
)

// A database is the application's session with one end.
type database struct {
	location
	kind Kind
	pool *sql.DB
	conn *sql.Conn
}

func connect(ctx context.Context, kind Kind, at location) (*database, error) {
	pool, err := sql.Open(at.driver, at.dsn)
	if err != nil {
		return nil, err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &database{location: at, kind: kind, pool: pool, conn: conn}, nil
}

// anotherSession connects again. The caller closes only its conn.
func (d *database) anotherSession(ctx context.Context) (*database, error) {
	other := *d
	var err error
	other.conn, err = d.pool.Conn(ctx)
	return &other, err
}

// close also drops the database.
func (d *database) close() error { return errors.Join(d.conn.Close(), d.pool.Close(), d.drop()) }

func (d *database) execute(ctx context.Context, statement string) error {
	if query, ok := strings.CutSuffix(statement, eachRow); ok {
		statements, err := d.texts(ctx, query)
		for _, s := range statements {
			err = errors.Join(err, d.execute(ctx, s))
		}
		return err
	}
	if statement == begin && d.kind == SQLite {
		// A transaction that reads first cannot wait for xflow's.
		statement = "BEGIN IMMEDIATE"
	}
	_, err := d.conn.ExecContext(ctx, statement)
	return err
}

// An attempt is a statement that was run, and the database's refusal if there was one.
type attempt struct {
	statement string
	refusal   error
}

// executeEach runs statements, passing over those that are refused.
func (d *database) executeEach(ctx context.Context, statements []string) (attempts []attempt) {
	for i, statement := range statements {
		err := d.execute(ctx, statement)
		attempts = append(attempts, attempt{statement, err})
		switch {
		case err == nil:
		case statement == commit:
			// SQLite leaves the transaction open.
			_ = d.execute(ctx, rollback)
		case d.kind == Postgres && statements[0] == begin && i > 0:
			// The transaction is lost, so it is run again without this statement.
			_ = d.execute(ctx, rollback)
			return d.executeEach(ctx, slices.Delete(slices.Clone(statements), i, i+1))
		}
	}
	return attempts
}

// executeAll runs statements up to the first that is refused, and returns that refusal.
func (d *database) executeAll(ctx context.Context, statements []string) (attempts []attempt, err error) {
	for _, statement := range statements {
		err := d.execute(ctx, statement)
		attempts = append(attempts, attempt{statement, err})
		if err != nil {
			// There may be no transaction to end.
			_ = d.execute(ctx, rollback)
			return attempts, fmt.Errorf("%s: %w", statement, err)
		}
	}
	return attempts, nil
}

// texts returns the result of a query for one column.
func (d *database) texts(ctx context.Context, query string) (texts []string, err error) {
	rows, err := d.query(ctx, query)
	for _, r := range rows {
		for _, value := range r {
			texts = append(texts, value)
		}
	}
	return texts, err
}

func (d *database) query(ctx context.Context, query string) (result []row, err error) {
	rows, err := d.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	pointers := make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		r := row{}
		for i, column := range columns {
			r[column] = textOf(values[i])
		}
		result = append(result, r)
	}
	return result, rows.Err()
}

// read returns the rows of each of a case's tables that the database has, by its present name.
func (d *database) read(ctx context.Context, c *Case) (map[string][]row, error) {
	dialect := dialects[d.kind]
	names, err := d.texts(ctx, dialect.listTables())
	if err != nil {
		return nil, err
	}
	contents := map[string][]row{}
	for _, name := range names {
		t, ok := c.table(name)
		if !ok {
			continue
		}
		rows, err := d.query(ctx, dialect.selectAll(name))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		for _, r := range rows {
			r["x"] = canonical(t.extra, r["x"])
		}
		contents[name] = rows
	}
	return contents, nil
}
