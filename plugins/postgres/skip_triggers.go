package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var _ tables.TriggerSkipper = (*conn)(nil)

// beReplica lasts for a transaction, so a pooler's other clients never get it. xflow's own triggers are ENABLE ALWAYS.
const beReplica = "SET LOCAL session_replication_role = replica"

// inspectAsReplicaSQL lists the triggers and rules that fire after beReplica.
var inspectAsReplicaSQL = strings.ReplaceAll(inspectSQL, "IN ('O', 'A')", "IN ('R', 'A')")

// SkipTriggers implements [tables.TriggerSkipper].
func (c *conn) SkipTriggers(ctx context.Context) (caveat string, err error) {
	const insufficientPrivilege = "42501"
	if !c.replica {
		err = c.pg.Exec(ctx, beReplica+"; SELECT").Close()
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == insufficientPrivilege {
		return "", c.explainReplica(ctx)
	}
	c.replica = err == nil
	return "PostgreSQL also skips rules, foreign keys with their cascades, and the checks of deferrable unique constraints", err
}

// explainReplica says how the account can get the right to skip triggers.
func (c *conn) explainReplica(ctx context.Context) error {
	const refusal = "this account may not set session_replication_role"
	rows, err := tables.Texts(ctx, c, "SELECT quote_ident(current_user), current_setting('server_version_num')::int >= 150000")
	if err != nil {
		return err
	}
	if rows[0][1] != "t" {
		return errors.New(refusal + ", which before PostgreSQL 15 only a superuser may; load as one, or remove the setting")
	}
	return fmt.Errorf("%s; have an administrator run GRANT SET ON PARAMETER session_replication_role TO %s", refusal, rows[0][0])
}
