package publication

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

const notesVersion = 1

// A comment is that of a publication, where it outlives the node's state and can be read by other blocks.
type comment struct {
	Version int `json:"xflow"`
	// Publication is its OID. After a dump and a restore it has another, and so have the tables.
	Publication string `json:"publication"`
	Former      notes  `json:"former_identities"`
}

// notes has, by OID, the tables whose identity a block wants to be FULL, and that had another.
type notes map[string]note

type note struct {
	// Table is its quoted name.
	Table string `json:"table"`
	identity
}

const commentsSQL = `SELECT pubname, oid, obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname ~ '` + ownPattern + `'`

// readNotes returns those of each of xflow's publications in the database, by its name.
func readNotes(ctx context.Context, s tables.Session) (map[string]notes, error) {
	rows, err := tables.Texts(ctx, s, commentsSQL)
	if err != nil {
		return nil, err
	}
	all := map[string]notes{}
	for _, row := range rows {
		c, err := parseComment(row[2])
		if err != nil {
			return nil, fmt.Errorf("publication %s: %w", row[0], err)
		}
		if c.Publication != row[1] {
			if c.Former, err = c.Former.renumbered(ctx, s); err != nil {
				return nil, err
			}
		}
		all[row[0]] = c.Former
	}
	return all, nil
}

// parseComment finds no notes in a comment that someone has replaced. The tables then stay FULL, which fails no write.
func parseComment(text string) (comment, error) {
	var c comment
	readable := json.Unmarshal([]byte(text), &c) == nil
	if c.Version > notesVersion {
		return c, fmt.Errorf("its comment has version %d, and was written by a later version of xflow", c.Version)
	}
	if !readable {
		c = comment{}
	}
	return c, nil
}

// renumbered finds the tables by their names.
func (n notes) renumbered(ctx context.Context, s tables.Session) (notes, error) {
	const oidSQL = `SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE format('%I.%I', nspname, relname) = ?`
	found := notes{}
	for _, former := range n {
		rows, err := tables.Texts(ctx, s, oidSQL, former.Table)
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			found[rows[0][0]] = former
		}
	}
	return found, nil
}

// former returns the identity that a relation had before any block made it FULL.
func former(all map[string]notes, r *relation) (_ identity, found bool) {
	if r.identity.Kind != byFullRow {
		return r.identity, true
	}
	for _, n := range all {
		if noted, ok := n[r.oid]; ok {
			return noted.identity, true
		}
	}
	return r.identity, false
}

// writeNotes replaces the comment of the publication that has an OID.
func (p *Publication) writeNotes(ctx context.Context, oid string, n notes) error {
	text, err := json.Marshal(comment{Version: notesVersion, Publication: oid, Former: n})
	if err != nil {
		return err
	}
	return p.conn.Alter(ctx, "COMMENT ON PUBLICATION "+p.name+" IS "+pgsql.Literal(string(text)))
}
