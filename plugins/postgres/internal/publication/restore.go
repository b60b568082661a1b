package publication

import (
	"context"
	"fmt"
	"maps"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// keepNotes records the former identity of each member that is to be FULL, before it is made so.
// Any other table that has a note gets its identity back, and loses the note.
func (p *Publication) keepNotes(ctx context.Context, s *State, members []member) error {
	all, err := readNotes(ctx, p.conn)
	if err != nil {
		return err
	}
	had, kept := all[p.name], notes{}
	for _, m := range members {
		if id, found := former(all, m.relation); m.full && found {
			kept[m.oid] = note{Table: m.sql, identity: id}
		}
	}
	for oid, n := range had {
		if _, wanted := kept[oid]; wanted {
			continue
		}
		done, err := p.restore(ctx, oid, n.identity, all)
		if err != nil {
			return fmt.Errorf("restore the replica identity of %s: %w", n.Table, err)
		}
		if !done {
			kept[oid] = n
		}
	}
	if maps.Equal(had, kept) {
		return nil
	}
	if err := p.writeNotes(ctx, s.OID, kept); err != nil {
		return fmt.Errorf("comment on publication %s: %w", p.name, err)
	}
	return nil
}

const (
	// publishedSQL is whether any publication has the updates or deletes of the relation c.
	publishedSQL = `EXISTS (SELECT` + publishersSQL + `)`
	// filteredSQL is whether one has a row filter on it, whose columns must be in its identity.
	filteredSQL = `EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid IN ` + lineageSQL + ` AND to_jsonb(r) ->> 'prqual' IS NOT NULL)`
)

// restore reports whether the block has nothing more to do for a table. That stays FULL
// while another block wants it so, or a publication would fail its updates if it were not.
func (p *Publication) restore(ctx context.Context, oid string, id identity, all map[string]notes) (done bool, err error) {
	relations, err := family(ctx, p.conn, oid)
	if err != nil || len(relations) == 0 {
		return true, err
	}
	r := relations[0]
	if r.identity.Kind != byFullRow {
		return true, nil
	} else if !r.owned {
		return false, nil
	}
	for name, n := range all {
		if _, wanted := n[oid]; wanted && name != p.name && r.obstacle == "" {
			return true, nil
		}
	}
	needed := publishedSQL
	if r.index(id) != nil {
		needed = filteredSQL
	}
	neededSQL := "SELECT FROM pg_class c WHERE c.oid = " + pgsql.Literal(r.oid) + "::oid AND " + needed
	if found, err := tables.Exists(ctx, p.conn, tables.Statement(neededSQL)); err != nil || found {
		return false, err
	}
	// Another block may publish the table until this has the lock.
	body := "BEGIN IF NOT EXISTS (" + neededSQL + ") THEN " + r.alter(id) + "; END IF; END"
	return true, p.conn.Alter(ctx, "LOCK TABLE ONLY "+r.sql, "DO "+pgsql.Literal(body))
}
