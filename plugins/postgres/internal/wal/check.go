package wal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/walsender"
)

const leastVersion = 13

// needsSQL gives a sentence for each thing that is missing. Amazon RDS has a role in place of the attribute REPLICATION.
const needsSQL = `WITH block AS (SELECT ?::text AS publication, ?::text AS slot), needs (missing, sentence) AS (
	SELECT current_setting('wal_level') <> 'logical',
		format('wal_level is %s: run ALTER SYSTEM SET wal_level = logical, and restart the server', current_setting('wal_level'))
	UNION ALL SELECT NOT EXISTS (SELECT FROM pg_roles WHERE (rolname = session_user AND (rolreplication OR rolsuper))
			OR (rolname = 'rds_replication' AND pg_has_role(session_user, oid, 'USAGE'))),
		format('the account may not read the log: run ALTER ROLE %I REPLICATION', session_user)
	UNION ALL SELECT NOT has_database_privilege(current_database(), 'CREATE') AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = publication),
		format('the account may not create a publication: run GRANT CREATE ON DATABASE %I TO %I', current_database(), current_user) FROM block
	UNION ALL SELECT NOT pg_has_role(pubowner, 'USAGE'),
		format('another role owns the publication: run ALTER PUBLICATION %I OWNER TO %I', pubname, current_user) FROM block JOIN pg_publication ON pubname = publication
	UNION ALL SELECT count(*) >= current_setting('max_replication_slots')::int AND count(*) FILTER (WHERE slot_name = (SELECT slot FROM block)) = 0,
		format('no replication slot is free: drop one that is not needed, or run ALTER SYSTEM SET max_replication_slots = %s, and restart the server', count(*) + 10)
		FROM pg_replication_slots
	UNION ALL SELECT count(*) >= current_setting('max_wal_senders')::int,
		format('no WAL sender is free: run ALTER SYSTEM SET max_wal_senders = %s, and restart the server', count(*) + 10)
		FROM pg_stat_replication WHERE pid IS DISTINCT FROM (SELECT active_pid FROM pg_replication_slots, block WHERE slot_name = slot))
	SELECT sentence FROM needs WHERE missing`

// Check implements [logfeed.Log].
func (l *Log) Check(ctx context.Context, limit int64) ([]string, error) {
	if l.config.Version < leastVersion {
		return nil, fmt.Errorf(`the server is PostgreSQL %d, and mode = "log" needs PostgreSQL %d or later`, l.config.Version, leastVersion)
	}
	s, err := l.slot.read(ctx)
	if err != nil {
		return nil, err
	} else if s.inserted == 0 {
		return nil, errors.New(`the server is a standby, where no publication can be made; give the primary's url, or set mode = "cursor"`)
	}
	missing, err := tables.Texts(ctx, l.conn, needsSQL, l.name, s.name)
	if err != nil {
		return nil, err
	} else if len(missing) > 0 {
		needs := tables.Join(missing, "; also, ", func(row []string) string { return row[0] })
		return nil, fmt.Errorf(`mode = "log" needs an administrator, since %s`, needs)
	}
	// A slot shows that replication connections have worked.
	if !s.exists {
		if err := l.checkConnection(ctx, s); err != nil {
			return nil, err
		}
	}
	return l.warnings(ctx, limit)
}

// checkConnection makes sure that a replication connection reaches this server, before any table is altered.
func (l *Log) checkConnection(ctx context.Context, s *slotState) error {
	ctx, cancel := context.WithTimeout(ctx, walsender.CommandTimeout)
	defer cancel()
	session, err := l.config.Server.Dial(ctx, nil)
	if err != nil {
		return adviseDial(err)
	}
	defer session.Close(ctx)
	system, err := pglogrepl.IdentifySystem(ctx, session.PgConn)
	if err != nil {
		return adviseDial(err)
	} else if system.SystemID != s.identity.system {
		return errElsewhere
	}
	return nil
}

var errElsewhere = errors.New("a replication connection reached another server than an ordinary one; give the primary's own address in url")

// adviseDial says how to mend the failure of a replication connection, where ordinary ones work.
func adviseDial(err error) error {
	var advice string
	switch pgsql.Code(err) {
	case "08P01", "42601", "0A000":
		advice = "; a pooler seems to be in the way, so give the server's own address in url"
	case "28000":
		advice = "; give the account a line for this database in pg_hba.conf, and run SELECT pg_reload_conf()"
	case "53300":
		advice = "; raise max_wal_senders with ALTER SYSTEM, and restart the server"
	}
	return fmt.Errorf("open a replication connection: %w%s", err, advice)
}

const settingsSQL = `SELECT (SELECT setting FROM pg_settings WHERE name = 'max_slot_wal_keep_size'), current_setting('synchronous_standby_names')`

func (l *Log) warnings(ctx context.Context, limit int64) (warnings []string, err error) {
	rows, err := tables.Texts(ctx, l.conn, settingsSQL)
	if err != nil {
		return nil, err
	}
	serverLimit, err := strconv.ParseInt(rows[0][0], 10, 64)
	if err != nil {
		return nil, err
	}
	const mebibyte = 1 << 20
	if wanted := (limit + mebibyte - 1) / mebibyte; limit > 0 && (serverLimit < 0 || serverLimit > wanted) {
		const warning = "while xflow is stopped, the server may keep more log for it than log_limit, and could fill its disk; " +
			"have an administrator run ALTER SYSTEM SET max_slot_wal_keep_size = '%dMB'; SELECT pg_reload_conf()"
		warnings = append(warnings, fmt.Sprintf(warning, wanted))
	}
	if strings.Contains(rows[0][1], "*") {
		warnings = append(warnings, "synchronous_standby_names has *, so the server may take xflow's confirmation for a standby's; name the standbys there")
	}
	return warnings, nil
}
