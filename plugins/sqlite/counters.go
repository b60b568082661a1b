package sqlite

import (
	"context"
	"regexp"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	autoIncrement = regexp.MustCompile(`(?i)\bautoincrement\b`)
	// notKeywords finds the comments, strings and quoted names of a statement.
	notKeywords = regexp.MustCompile("(?s)--[^\n]*|/\\*.*?\\*/|'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^]]*]")
)

// hasCounter reports whether t is declared AUTOINCREMENT, which no pragma tells.
func (c *conn) hasCounter(ctx context.Context, t *tables.Table) (bool, error) {
	rows, err := tables.Texts(ctx, c, "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", t.Name)
	if err != nil || len(rows) == 0 || len(t.Primary) != 1 {
		return false, err
	}
	return autoIncrement.MatchString(notKeywords.ReplaceAllString(rows[0][0], " ")), nil
}

func (c *conn) ListCounters(ctx context.Context, t *tables.Table) ([]tables.Counter, error) {
	if has, err := c.hasCounter(ctx, t); err != nil || !has {
		return nil, err
	}
	rows, err := tables.Texts(ctx, c, "SELECT max(seq) FROM sqlite_sequence WHERE name = ?", t.Name)
	if err != nil {
		return nil, err
	}
	last, _ := strconv.ParseInt(rows[0][0], 10, 64)
	return []tables.Counter{{Column: t.Primary[0], Last: last}}, nil
}

func (c *conn) PassID(ctx context.Context, t *tables.Table, column *tables.Column, id int64) (stuck string, err error) {
	if id < 0 || len(t.Primary) != 1 || t.Primary[0] != column || !column.Default {
		return "", nil
	}
	counters, err := c.ListCounters(ctx, t)
	if err != nil {
		return "", err
	}
	name, last := sdk.Text(t.Name), sdk.Int(id)
	if len(counters) == 0 {
		// A plain rowid follows the highest that is there.
		if there, err := tables.Exists(ctx, c, tables.Statement("SELECT 1 FROM ", t.SQL, " WHERE ", column.SQL, " >= ").Value(column, last)); there || err != nil {
			return "", err
		}
		return "declare the column INTEGER PRIMARY KEY AUTOINCREMENT", nil
	}
	if counters[0].Last >= id {
		return "", nil
	}
	// The table has no row there until it has had one of its own.
	_, err = c.Exec(ctx, tables.Statement("INSERT INTO sqlite_sequence SELECT ").Value(nil, name).
		Add(", 0 WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = ").Value(nil, name).Add(")"))
	if err != nil {
		return "", err
	}
	_, err = c.Exec(ctx, tables.Statement("UPDATE sqlite_sequence SET seq = max(seq, ").Value(nil, last).Add(") WHERE name = ").Value(nil, name))
	return "", err
}
