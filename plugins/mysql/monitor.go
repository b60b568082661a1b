package mysql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

// networkStates are those of a session that waits for its client within a statement.
var networkStates = []string{"Reading from net", "Writing to net", "Receiving from client", "Sending to client"}

// A monitor is a [watchdog.Server]. An account may see and end its own sessions.
type monitor struct{ endpoint }

func (m monitor) State(ctx context.Context, session string) watchdog.State {
	c, err := m.open(ctx)
	if _, refused := errors.AsType[*mysql.MySQLError](err); refused {
		return watchdog.Unknown
	} else if err != nil {
		return watchdog.Unreachable
	}
	defer c.Close()
	switch rows, err := c.process(ctx, session); {
	case err != nil:
		return watchdog.Unknown
	case len(rows) == 0:
		return watchdog.Gone
	case rows[0][0] == "Sleep" || slices.Contains(networkStates, rows[0][1]):
		return watchdog.Waiting
	}
	return watchdog.Working
}

// End leaves a session that has no lock to be known by to the server's own timeouts.
func (m monitor) End(ctx context.Context, session string) error {
	id, _, known := strings.Cut(session, " ")
	if !known {
		return nil
	}
	c, err := m.open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if rows, err := c.process(ctx, session); err != nil || len(rows) == 0 {
		return err
	}
	_, err = c.run(ctx, "KILL "+id)
	return err
}

// process returns a row with a session's command and state, or none if it has gone.
func (c *conn) process(ctx context.Context, session string) ([][]string, error) {
	const query = "SELECT command, state FROM information_schema.processlist WHERE id = ?"
	id, lock, known := strings.Cut(session, " ")
	if !known {
		return tables.Texts(ctx, c, query, id)
	}
	return tables.Texts(ctx, c, query+" AND id = is_used_lock(?)", id, lock)
}
