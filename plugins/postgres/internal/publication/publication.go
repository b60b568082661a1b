// Package publication keeps an extract block's publication in step with its tables.
//
// The server refuses to update or delete the rows of a published table that has no replica identity. So a table
// is published only once it has one, which by default is FULL: that outlasts its key, and logs whole old rows.
package publication

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// ownPattern matches the names of xflow's publications.
const ownPattern = "^" + tables.OwnPrefix

// A Conn is a session, outside any transaction.
type Conn interface {
	tables.Session
	// Alter runs statements as one transaction, which waits only briefly for a lock.
	Alter(ctx context.Context, statements ...string) error
}

// Options say how tables are published.
type Options struct {
	// Version is the server's major one.
	Version int
	// KeepIdentity leaves each table's replica identity as it is.
	KeepIdentity bool
}

// A Publication keeps nothing but its name, so any session may have one for the same block.
type Publication struct {
	conn    Conn
	name    string
	options Options
}

// New does no I/O. The name must need no quotes.
func New(conn Conn, name string, o Options) *Publication {
	return &Publication{conn: conn, name: name, options: o}
}

func (p *Publication) sendsGenerated() bool { return p.options.Version >= 18 }

// A State is what the catalog says of a publication.
type State struct {
	// OID is "" if there is none. Revision changes with its name, owner or options.
	OID, Revision string
	// Members has a mark for each relation, by its OID. One that left and came back has another.
	Members map[string]string

	// usual is set if its options are xflow's.
	usual bool
	// names has the quoted names of the members, but for xflow's own tables, which a load may add at
	// any time. narrowed has the members with a row filter or a list of columns.
	names    map[string]string
	narrowed []string
}

const (
	stateSQL = `SELECT oid, xmin, pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot
		AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's' FROM pg_publication p WHERE pubname = ?`
	membersSQL = `SELECT prrelid, r.oid, format('%I.%I', nspname, relname), coalesce(to_jsonb(r) ->> 'prattrs', to_jsonb(r) ->> 'prqual') IS NOT NULL, relname
		FROM pg_publication_rel r JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE prpubid = ?::oid`
)

// State reads all of the publication if only is nil, or else just the members that are that table or its partitions.
func (p *Publication) State(ctx context.Context, only *tables.Table) (*State, error) {
	s := &State{Members: map[string]string{}, names: map[string]string{}}
	rows, err := tables.Texts(ctx, p.conn, stateSQL, p.name)
	if err != nil || len(rows) == 0 {
		return s, err
	}
	s.OID, s.Revision = rows[0][0], rows[0][1]
	s.usual = rows[0][2] == "t"
	if only == nil {
		rows, err = tables.Texts(ctx, p.conn, membersSQL, s.OID)
	} else {
		rows, err = tables.Texts(ctx, p.conn, pgsql.Family+membersSQL+" AND prrelid IN (SELECT id FROM family)", only.SQL, s.OID)
	}
	for _, row := range rows {
		s.Members[row[0]] = row[1]
		if !tables.Own(row[4]) {
			s.names[row[0]] = row[2]
		}
		if row[3] == "t" {
			s.narrowed = append(s.narrowed, row[0])
		}
	}
	return s, err
}

// ensure makes the publication, or gives it xflow's options again. Changes are sent as their
// partitions', since the truncation of one would otherwise not be sent at all.
func (p *Publication) ensure(ctx context.Context) (*State, error) {
	s, err := p.State(ctx, nil)
	if err != nil || s.usual {
		return s, err
	}
	// With other options a table's updates may have been refused, or left out of the log. So each is added anew, under a lock.
	if err := p.dropStrangers(ctx, s, nil); err != nil {
		return nil, err
	}
	options := "(publish = 'insert, update, delete, truncate', publish_via_partition_root = false"
	if p.sendsGenerated() {
		options += ", publish_generated_columns = stored"
	}
	statement := "ALTER PUBLICATION " + p.name + " SET " + options + ")"
	if s.OID == "" {
		statement = "CREATE PUBLICATION " + p.name + " WITH " + options + ")"
	}
	if err := p.conn.Alter(ctx, statement); err != nil {
		return nil, fmt.Errorf("set up publication %s: %w", p.name, err)
	}
	return p.State(ctx, nil)
}

// A member is a relation that is to be published.
type member struct {
	*relation
	// full is set if its identity is to be FULL.
	full bool
}

// members lists each table's leaves, and then the table itself if it is partitioned and has a primary key.
// Then a new partition is published from its first row, and that key is its replica identity meanwhile.
func (p *Publication) members(ctx context.Context, list []*tables.Table) (members []member, err error) {
	seen := map[string]bool{}
	add := func(m member) {
		if !seen[m.oid] {
			members = append(members, m)
		}
		seen[m.oid] = true
	}
	for _, t := range list {
		relations, err := family(ctx, p.conn, t.SQL)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
		for _, r := range slices.Backward(relations) {
			keyedRoot := r == relations[0] && r.index(identity{Kind: byPrimaryKey}) != nil
			if r.kind == "r" || keyedRoot {
				add(member{relation: r, full: p.widens(t, r)})
			}
		}
	}
	return members, nil
}

// Publish makes the publication have just these tables, which [Publication.Judge] has accepted.
func (p *Publication) Publish(ctx context.Context, list []*tables.Table) error {
	s, err := p.ensure(ctx)
	if err != nil {
		return err
	}
	members, err := p.members(ctx, list)
	if err != nil {
		return err
	}
	if err := p.dropStrangers(ctx, s, members); err != nil {
		return err
	}
	if err := p.keepNotes(ctx, s, members); err != nil {
		return err
	}
	for _, m := range members {
		if err := p.add(ctx, s, m); err != nil {
			return fmt.Errorf("publish table %s: %w", m.sql, err)
		}
	}
	return nil
}

// dropStrangers takes out of the publication, and out of s, all but the members that it has in full.
func (p *Publication) dropStrangers(ctx context.Context, s *State, members []member) error {
	strangers := maps.Clone(s.names)
	for _, m := range members {
		if !slices.Contains(s.narrowed, m.oid) {
			delete(strangers, m.oid)
		}
	}
	for oid, name := range strangers {
		if err := p.conn.Alter(ctx, "ALTER PUBLICATION "+p.name+" DROP TABLE ONLY "+name); err != nil {
			return fmt.Errorf("take table %s out of publication %s: %w", name, p.name, err)
		}
		delete(s.Members, oid)
	}
	return nil
}

// add has one relation at a time locked. Either lock waits for the transactions
// that have written to it, whose changes so far are not in the log.
func (p *Publication) add(ctx context.Context, s *State, m member) error {
	published := s.Members[m.oid] != ""
	if published && (!m.full || m.identity.Kind == byFullRow) {
		return nil
	}
	statements := []string{"LOCK TABLE ONLY " + m.sql + " IN SHARE MODE"}
	if m.full {
		// It may be FULL for another block, which may be letting go.
		statements = []string{m.alter(identity{Kind: byFullRow})}
	}
	if !published {
		statements = append(statements, "ALTER PUBLICATION "+p.name+" ADD TABLE ONLY "+m.sql)
	}
	return p.conn.Alter(ctx, statements...)
}

// Remove drops the publication, if there is one, and gives the tables their former identities.
func (p *Publication) Remove(ctx context.Context) error {
	s, err := p.State(ctx, nil)
	if err != nil || s.OID == "" {
		return err
	}
	if err := p.dropStrangers(ctx, s, nil); err != nil {
		return err
	}
	if err := p.keepNotes(ctx, s, nil); err != nil {
		return err
	}
	if err := p.conn.Alter(ctx, "DROP PUBLICATION IF EXISTS "+p.name); err != nil {
		return fmt.Errorf("drop publication %s: %w", p.name, err)
	}
	return nil
}

// lackingSQL lists those of xflow's publications that the account may add a table to, and that lack it.
const lackingSQL = `SELECT quote_ident(pubname) FROM pg_publication p, pg_class c
	WHERE c.oid = ?::regclass AND pubname ~ '` + ownPattern + `' AND NOT puballtables AND pg_has_role(pubowner, 'USAGE') AND pg_has_role(relowner, 'USAGE')
		AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid)`

// AddToAll adds one of xflow's own tables, which has a primary key, to each of xflow's publications that the account may alter.
func AddToAll(ctx context.Context, conn Conn, t *tables.Table) error {
	rows, err := tables.Texts(ctx, conn, lackingSQL, t.SQL)
	if err != nil {
		return err
	}
	for _, row := range rows {
		// Its block may add the table first, or drop the publication.
		body := "BEGIN ALTER PUBLICATION " + row[0] + " ADD TABLE ONLY " + t.SQL +
			"; EXCEPTION WHEN duplicate_object OR unique_violation OR undefined_object THEN NULL; END"
		if err := conn.Alter(ctx, "DO "+pgsql.Literal(body)); err != nil {
			return fmt.Errorf("add table %s to publication %s: %w", t.Name, row[0], err)
		}
	}
	return nil
}
