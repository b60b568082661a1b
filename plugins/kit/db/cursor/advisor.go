package cursor

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
)

// manyStrays is how many rows that never leave the overlap are worth a warning.
const manyStrays = 10_000

// An advisor tells what makes a table's polls slow or unsure, once for each table while the source runs.
type advisor struct {
	env  *sdk.Env
	told map[advice]bool
}

type advice struct{ table, topic string }

// first reports whether a topic has not come up before for a table.
func (a *advisor) first(t table, topic string) bool {
	key := advice{table: t.ID, topic: topic}
	told := a.told[key]
	a.told[key] = true
	return !told
}

// review is given a poll that has run.
func (a *advisor) review(ctx context.Context, conn Conn, p *poll) error {
	t := p.track.table
	log := a.env.Log.With("table", t.Sent.Name, "cursor", t.sentCursor())
	if p.doubled && p.out.changed > 0 {
		reason := fmt.Sprintf("several of its rows have one value of the key %q, so a target keeps only one; set key to columns that are unique", t.Sent.Key)
		if err := a.env.Doubt(ctx, sdk.Doubt{Table: t.Sent.Name, Reason: reason}); err != nil {
			return err
		}
	}
	if t.cursor.kind == nothing {
		return nil
	}
	if p.stray >= manyStrays && a.first(t, "strays") {
		log.Warn("each poll reads again the many rows whose cursor is null, in the future, or neither a time nor a number; "+
			"give them values, or set cursor_zone if they are in a zone east of UTC", "rows", p.stray)
	}
	if !a.first(t, "index") {
		return nil
	}
	if !t.cursor.narrows(conn) {
		log.Warn("the cursor is text, so each poll reads the whole table; use a column of a time's or a number's type")
		return nil
	}
	statement, err := t.missingIndex(ctx, conn)
	if statement != "" {
		log.Warn("the cursor has no index, so each poll reads the whole table; have its owner run " + statement)
	}
	return err
}

// missingIndex is "" for a view or a query, whose indexes are not known.
func (t table) missingIndex(ctx context.Context, conn Conn) (string, error) {
	if t.Local.SQL == "" || t.Local.Derived {
		return "", nil
	}
	return conn.MissingIndex(ctx, t.Local, t.cursor.Column)
}
