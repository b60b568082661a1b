package wal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

const (
	// quietWait is how long open transactions are waited for before that is logged.
	quietWait = 2 * time.Second
	// longestWait is how long they are waited for before the stream holds. A slot that is being made keeps log too.
	longestWait = 5 * time.Minute
)

// A writer is an open transaction that has written.
type writer struct{ xid, process, database string }

// writersSQL finds transactions by the locks on their own IDs, which are freed only once they are visible. The oldest comes first.
const writersSQL = `SELECT transactionid, coalesce('process ' || pid, (SELECT format('prepared transaction %L', gid) FROM pg_prepared_xacts WHERE transaction = transactionid)),
		nullif(coalesce(datname, (SELECT database FROM pg_prepared_xacts WHERE transaction = transactionid)), current_database())
	FROM pg_locks LEFT JOIN pg_stat_activity USING (pid) WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted ORDER BY age(transactionid) DESC`

// writers lists those of all databases. The database of one in this session's own is "".
func writers(ctx context.Context, s tables.Session) (list []writer, err error) {
	rows, err := tables.Texts(ctx, s, writersSQL)
	for _, row := range rows {
		list = append(list, writer{xid: row[0], process: row[1], database: row[2]})
	}
	return list, err
}

// awaited says what a new slot waits for.
func awaited(list []writer) string {
	const most = 3
	var names []string
	for _, w := range list[:min(len(list), most)] {
		name := w.process
		if w.database != "" {
			name += fmt.Sprintf(" in database %q", w.database)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	const waits = "the replication slot cannot be made until the server's open transactions have ended"
	if len(names) == 0 {
		return waits
	}
	return waits + "; the oldest: " + strings.Join(names, ", ")
}

// createSlot returns once each transaction that the new slot will not give is visible.
// It does not ask for a failover slot, which may lack changes unless the server is set up to wait for its standbys.
func createSlot(ctx context.Context, s tables.Session, c Config, name string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	created := make(chan error, 1)
	go func() { created <- requestSlot(ctx, c, name) }()
	err := awaitWriters(ctx, c, func() ([]writer, bool, error) {
		select {
		case err := <-created:
			return nil, true, err
		case <-time.After(quietWait / 10):
		}
		list, err := writers(ctx, s)
		return list, false, err
	})
	if err != nil {
		return err
	}

	// A commit that is in the log before the slot's start may still wait, as for a standby.
	open, err := writers(ctx, s)
	if err != nil {
		return err
	}
	return awaitWriters(ctx, c, func() ([]writer, bool, error) {
		list, err := writers(ctx, s)
		list = slices.DeleteFunc(list, func(w writer) bool { return w.database != "" || !slices.Contains(open, w) })
		return list, len(list) == 0, err
	})
}

// awaitWriters calls check until it is done. It logs what is waited for if that takes long, and at last gives up.
func awaitWriters(ctx context.Context, c Config, check func() (list []writer, done bool, err error)) error {
	var list []writer
	finished := func() (done bool, err error) {
		list, done, err = check()
		return done, err
	}
	if done, err := poll(ctx, quietWait, finished); done || err != nil {
		return err
	}
	if len(list) > 0 {
		c.Logger.Warn(awaited(list))
	}
	if done, err := poll(ctx, longestWait, finished); done || err != nil {
		return err
	}
	return errors.New(awaited(list))
}

func requestSlot(ctx context.Context, c Config, name string) error {
	session, err := c.Server.Dial(ctx, nil)
	if err != nil {
		return adviseDial(err)
	}
	defer session.Close(ctx)
	// An exported snapshot would be of no use, since a copy must be able to resume in another session.
	options := pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if _, err = pglogrepl.CreateReplicationSlot(ctx, session.PgConn, name, "pgoutput", options); err != nil {
		return fmt.Errorf("create replication slot %s: %w", name, err)
	}
	return nil
}
