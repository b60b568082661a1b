package publication

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// DDL can leave a published table with no replica identity that the server accepts. It then refuses the table's updates
// and deletes. No identity is safe from that: an index can be dropped, and FULL does not go with a virtual column.

const (
	// refusedSQL lists the leaves whose updates fail because of one publication: each one's name, why, and the member that it is published through.
	// It locks no table. The last test is only for an edit of the publication by hand.
	refusedSQL = `WITH RECURSIVE own AS (SELECT oid, to_jsonb(p) ->> 'pubgencols' = 'n' AS omits FROM pg_publication p WHERE pubname = ? AND (pubupdate OR pubdelete)),
		reach (member, id, narrowed) AS (
			SELECT prrelid, prrelid, coalesce(to_jsonb(r) ->> 'prattrs', to_jsonb(r) ->> 'prqual') IS NOT NULL FROM own JOIN pg_publication_rel r ON prpubid = own.oid
			UNION ALL SELECT member, inhrelid, false FROM reach JOIN pg_inherits ON inhparent = id JOIN pg_class c ON c.oid = inhrelid AND relispartition),
		judged AS MATERIALIZED (SELECT id, member, CASE
			WHEN relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = id AND indisvalid AND indimmediate
					AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
				THEN 'it has no replica identity'
			WHEN relreplident = 'f' AND current_setting('server_version_num')::int >= 180000 AND EXISTS (SELECT FROM pg_attribute
					WHERE attrelid = id AND NOT attisdropped AND (attgenerated = 'v' OR (attgenerated = 's' AND (SELECT omits FROM own))))
				THEN 'its replica identity is FULL, and the log leaves out a generated column'
			WHEN narrowed THEN 'the publication has a row filter or a list of columns for it' END AS cause
			FROM reach JOIN pg_class c ON c.oid = id AND relkind = 'r')
		SELECT id::regclass, cause, (SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = member)
		FROM judged WHERE cause IS NOT NULL`
	// obstructedSQL lists the tables whose updates fail because they are FULL: each one's OID, its name, and why.
	obstructedSQL = `WITH judged AS MATERIALIZED (SELECT c.oid, ` + obstacleSQL + ` AS obstacle FROM pg_class c WHERE relreplident = 'f' AND relkind = 'r')
		SELECT c.oid, c.oid::regclass, obstacle FROM judged c WHERE CASE WHEN obstacle IS NOT NULL THEN ` + publishedSQL + ` END`
)

// Free is [logfeed.Guard.Free]. It mends nothing, since that needs a lock which waits for readers. The next Publish does.
func (p *Publication) Free(ctx context.Context) ([]logfeed.Refusal, error) {
	withdrawn, err := p.withdraw(ctx)
	if err != nil {
		return nil, err
	}
	restored, err := p.restoreObstructed(ctx)
	return append(withdrawn, restored...), err
}

// withdraw takes the tables whose updates fail out of the publication.
func (p *Publication) withdraw(ctx context.Context) ([]logfeed.Refusal, error) {
	rows, err := tables.Texts(ctx, p.conn, refusedSQL, p.name)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	var refusals []logfeed.Refusal
	members := map[string]bool{}
	for _, row := range rows {
		refusals = append(refusals, logfeed.Refusal{Table: row[0], Cause: row[1]})
		members[row[2]] = true
	}
	list := tables.Join(slices.Sorted(maps.Keys(members)), ", ", func(name string) string { return "ONLY " + name })
	err = p.conn.Alter(ctx, "SET LOCAL lock_timeout = '500ms'", "ALTER PUBLICATION "+p.name+" DROP TABLE "+list)
	if pgsql.Code(err) == pgsql.LockNotAvailable {
		err = p.suspend(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("stop publishing %s: %w", refusals[0].Table, err)
	}
	return slices.Compact(refusals), nil
}

// suspend follows a failed try to lock a table, as during the long build of an index.
// It needs no table's lock, and stops the capture of every table's updates and deletes.
func (p *Publication) suspend(ctx context.Context) error {
	if _, err := p.conn.Exec(ctx, tables.Statement("ROLLBACK")); err != nil {
		return err
	}
	return p.conn.Alter(ctx, "ALTER PUBLICATION "+p.name+" SET (publish = 'insert')")
}

// restoreObstructed gives their former identities to the tables that this block
// has made FULL, and whose updates fail for that because of another publication.
func (p *Publication) restoreObstructed(ctx context.Context) (refusals []logfeed.Refusal, err error) {
	others, err := tables.Texts(ctx, p.conn, "SELECT 1 FROM pg_publication WHERE pubname <> ? LIMIT 1", p.name)
	if err != nil || len(others) == 0 {
		return nil, err
	}
	rows, err := tables.Texts(ctx, p.conn, obstructedSQL)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	all, err := readNotes(ctx, p.conn)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		n, noted := all[p.name][row[0]]
		if !noted {
			continue
		}
		done, err := p.restore(ctx, row[0], n.identity, all)
		if err != nil {
			return refusals, fmt.Errorf("restore the replica identity of %s: %w", n.Table, err)
		}
		if done {
			refusals = append(refusals, logfeed.Refusal{Table: row[1], Cause: "its replica identity is FULL, and " + row[2]})
		}
	}
	return refusals, nil
}
