package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/publication"
)

// letGo is how long a connection that has been closed may take to free its slot.
const letGo = 10 * time.Second

// A slot is a block's replication slot, which may not exist.
type slot struct {
	conn  publication.Conn
	block string
}

// A slotState is what the server says of a slot, and of its log.
type slotState struct {
	name     string
	identity identity
	// run is when the server started.
	run string
	// inserted and flushed are as [ends] gives them, or 0 on a standby.
	inserted, flushed pglogrepl.LSN

	exists bool
	// foreign is set if it has the name but is of a kind that xflow never makes.
	foreign, invalid   bool
	restart, confirmed pglogrepl.LSN
	// reader is the ID of the process that is using it, or "", and client is where that one's client is.
	reader, client string
}

// slotSQL names the slot for the database's OID, since all databases share the slots' names, and one may be renamed.
const slotSQL = `SELECT name, (SELECT system_identifier FROM pg_control_system()), left(pg_walfile_name(flushed), 8), d.oid,
		(SELECT oid FROM pg_publication WHERE pubname = block), inserted, flushed,
		slot_name IS NOT NULL, plugin IS DISTINCT FROM 'pgoutput' OR datoid IS DISTINCT FROM d.oid OR temporary,
		wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, restart_lsn, confirmed_flush_lsn,
		active_pid, (SELECT host(client_addr) FROM pg_stat_activity WHERE pid = active_pid), extract(epoch FROM pg_postmaster_start_time())
	FROM pg_database d CROSS JOIN LATERAL (SELECT block, block || '_' || d.oid AS name,
			CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END AS inserted,
			CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() END AS flushed FROM (SELECT ?::text AS block) b) x
		LEFT JOIN pg_replication_slots s ON slot_name = name
	WHERE datname = current_database()`

func (s slot) read(ctx context.Context) (*slotState, error) {
	rows, err := tables.Texts(ctx, s.conn, slotSQL, s.block)
	if err != nil {
		return nil, fmt.Errorf("look at the replication slot: %w", err)
	}
	row := rows[0]
	return &slotState{
		name: row[0], identity: identity{system: row[1], timeline: row[2], database: row[3], publication: row[4]},
		inserted: parseLSN(row[5]), flushed: parseLSN(row[6]),
		exists: row[7] == "t", foreign: row[7] == "t" && row[8] == "t", invalid: row[9] == "t",
		restart: parseLSN(row[10]), confirmed: parseLSN(row[11]), reader: row[12], client: row[13], run: row[14],
	}, nil
}

func (s *slotState) errorf(format string, args ...any) error {
	return fmt.Errorf("replication slot %s %s", s.name, fmt.Sprintf(format, args...))
}

// awaitFree returns the state once no process is using the slot. One that goes on may be
// another node's, which has been given the same names, so it is left alone.
func (s slot) awaitFree(ctx context.Context) (state *slotState, err error) {
	free, err := poll(ctx, letGo, func() (bool, error) {
		state, err = s.read(ctx)
		return err == nil && (state.reader == "" || state.foreign), err
	})
	switch {
	case err != nil:
		return nil, err
	case state.foreign:
		return nil, state.errorf("was not made by xflow, which needs its name; if nothing uses it, run SELECT pg_drop_replication_slot('%s')", state.name)
	case !free:
		const busy = "is in use by process %s, for a client at %s; stop any other xflow that runs this node, or run SELECT pg_terminate_backend(%[1]s)"
		return nil, state.errorf(busy, state.reader, cmp.Or(state.client, "an unknown address"))
	}
	return state, nil
}

// drop removes the slot if it is there and is xflow's, and first ends the process that is using it.
func (s slot) drop(ctx context.Context) error {
	state, err := s.read(ctx)
	if err != nil || !state.exists || state.foreign {
		return err
	}
	where := " FROM pg_replication_slots WHERE slot_name = '" + state.name + "'"
	if state.reader != "" {
		if err := s.endReader(ctx, where); err != nil {
			return fmt.Errorf("end process %s, which is using replication slot %s: %w", state.reader, state.name, err)
		}
	}
	if err := s.conn.Alter(ctx, pgsql.AsAccount, "SELECT pg_drop_replication_slot(slot_name)"+where); err != nil {
		return fmt.Errorf("drop replication slot %s: %w", state.name, err)
	}
	return nil
}

// endReader is given the FROM and WHERE of the slot's row. A process whose client is not reading
// blocks again as it sends its last message, and gives that up only when it is told to end once more.
func (s slot) endReader(ctx context.Context, where string) error {
	free, err := poll(ctx, letGo, func() (bool, error) {
		if err := s.conn.Alter(ctx, pgsql.AsAccount, "SELECT pg_terminate_backend(active_pid)"+where); err != nil {
			return false, err
		}
		state, err := s.read(ctx)
		return err == nil && state.reader == "", err
	})
	if err == nil && !free {
		return errors.New("it is still running")
	}
	return err
}
