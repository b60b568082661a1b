package mysql

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/describe"
	"github.com/xflow-etl/xflow/sdk"
)

var _ draft.Reader = (*conn)(nil)

const (
	typesSQL = `SELECT column_name, column_type, collation_name, table_name FROM information_schema.columns
		WHERE table_schema = database() AND table_name = ? ORDER BY ordinal_position`
	objectsSQL = `SELECT IF(table_type = 'VIEW', 'view', 'sequence'), table_name FROM information_schema.tables
			WHERE table_schema = database() AND table_type IN ('VIEW', 'SEQUENCE')
		UNION SELECT 'routine', routine_name FROM information_schema.routines WHERE routine_schema = database()
		UNION SELECT 'event', event_name FROM information_schema.events WHERE event_schema = database() ORDER BY 1, 2`
)

// ReadSchema implements [draft.Reader].
func (c *conn) ReadSchema(ctx context.Context, t *tables.Table) (*draft.Table, error) {
	d := draft.New(ddl.MySQL, t)
	rows, err := c.about(ctx, typesSQL, t)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		local := t.Column(row[0])
		if local == nil {
			continue
		}
		column := ddl.Column{Name: local.Name, Origin: local.Name, NotNull: local.NotNull, Type: typeOf(local, c.mariaDB)}
		if row[2] != "" && column.Type.Kind != ddl.JSON {
			column.Collation = ddl.Collation{Name: row[2], Ignores: foldingOf(row[2])}
		}
		if column.Type.Kind == ddl.Text && local.Unordered {
			d.Omit(ddl.ObjectType, local.Name, "the catalogue does not show its members exactly")
		}
		d.Columns = append(d.Columns, column)
	}
	if t.Derived {
		return d, nil
	}
	triggers, err := c.about(ctx, firingSQL, t)
	if err != nil {
		return nil, err
	}
	for _, row := range triggers {
		if !tables.Own(row[0]) {
			d.Omit(ddl.ObjectTrigger, row[0], draft.IsCode)
		}
	}
	return d, readDefinition(ctx, c, t, d)
}

func readDefinition(ctx context.Context, c *conn, t *tables.Table, d *draft.Table) error {
	rows, err := tables.Texts(ctx, c, "SHOW CREATE TABLE "+t.SQL)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == errTableWithheld {
		d.Omit(ddl.ObjectProperty, "defaults, checks, indexes and foreign keys", "the source shows them only to an account with a privilege on the whole table")
		return nil
	}
	if err != nil {
		return err
	}
	describe.Definition(d, rows[0][1])
	for i, column := range d.Columns {
		sql := d.Fillings[column.Name]
		if column.Type.Kind == ddl.Bool && counts(sql) {
			d.Columns[i].Type = ddl.Type{Kind: ddl.Int, Bits: 8, Unsigned: strings.Contains(t.Column(column.Name).Native, "unsigned")}
		}
		if len(sql) != 1 || sql[0].Kind != syntax.String {
			continue
		}
		if c.mariaDB && strings.Contains(sql[0].Text, "?") && column.Collation.Name != "" {
			if sql[0], err = spellDefault(ctx, c, t, column.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// counts reports whether a default is an integer that no boolean holds, as in TINYINT(1) DEFAULT -1.
func counts(sql syntax.Tokens) bool {
	n, err := strconv.Atoi(tables.Join(sql, "", func(t syntax.Token) string { return t.Text }))
	return err == nil && n != 0 && n != 1
}

// spellDefault is for a default in which MariaDB may have shown a character of four bytes as a question mark.
// The server gives that of a column that is NOT NULL only beside a row.
func spellDefault(ctx context.Context, c *conn, t *tables.Table, column string) (syntax.Token, error) {
	query := fmt.Sprintf("SELECT hex(CONVERT(DEFAULT(%[1]s.%[2]s) USING utf8mb4)) FROM (SELECT 1) xflow_one LEFT JOIN %[1]s ON true LIMIT 1", t.SQL, quote(column))
	rows, err := tables.Texts(ctx, c, query)
	if err != nil || rows[0][0] == "" {
		return syntax.Token{Kind: syntax.Unclear}, err
	}
	text, err := hex.DecodeString(rows[0][0])
	return syntax.Token{Kind: syntax.String, Text: string(text)}, err
}

var kinds = map[string]ddl.Kind{
	"decimal": ddl.Decimal, "float": ddl.Float, "double": ddl.Float, "bit": ddl.BitString, "year": ddl.Year, "uuid": ddl.UUID, "json": ddl.JSON,
	"date": ddl.Date, "time": ddl.Time, "datetime": ddl.Timestamp, "timestamp": ddl.Instant,
	"char": ddl.Text, "varchar": ddl.Text, "tinytext": ddl.Text, "text": ddl.Text, "mediumtext": ddl.Text, "longtext": ddl.Text,
	"binary": ddl.Bytes, "varbinary": ddl.Bytes, "tinyblob": ddl.Bytes, "blob": ddl.Bytes, "mediumblob": ddl.Bytes, "longblob": ddl.Bytes,
}

func typeOf(c *tables.Column, mariaDB bool) ddl.Type {
	declared := strings.TrimPrefix(c.Native, code+":")
	if word, _, _ := strings.Cut(declared, "("); word == "enum" || word == "set" {
		return ddl.Type{Kind: ddl.Kind(word), Members: members(declared)}
	}
	base, numbers := tables.SplitType(declared)
	base, flags, _ := strings.Cut(base, " ")
	size := tables.Number(numbers, 0, 0)
	t := ddl.Type{Kind: kinds[base], Unsigned: strings.Contains(flags, "unsigned")}
	switch {
	case size == 1 && (base == "bit" || base == "tinyint"):
		return ddl.Type{Kind: ddl.Bool}
	case intBits[base] > 0:
		t.Kind, t.Bits = ddl.Int, intBits[base]
	case t.Kind == ddl.Decimal:
		t.Precision, t.Scale = size, tables.Number(numbers, 1, 0)
	case t.Kind == ddl.Float:
		t.Bits = map[string]int{"float": 32, "double": 64}[base]
	case t.Kind == ddl.JSON:
		t.Normalised = !mariaDB
	case c.Type == sdk.TypeTimestampTZ:
		t.Kind, t.Fraction = ddl.Instant, size
	case t.Kind == ddl.Time || t.Kind == ddl.Timestamp:
		t.Fraction = size
	case t.Kind == ddl.Text || t.Kind == ddl.Bytes || t.Kind == ddl.BitString:
		t.Length, t.Fixed = size, slices.Contains([]string{"char", "binary", "bit"}, base)
	case t.Kind == "":
		t.Kind = ddl.Other
	}
	return t
}

// ListObjects implements [draft.Reader].
func (c *conn) ListObjects(ctx context.Context) ([]ddl.Omission, error) {
	rows, err := tables.Texts(ctx, c, objectsSQL)
	if err != nil {
		return nil, fmt.Errorf("list views and routines: %w", err)
	}
	objects := draft.Objects(rows)
	shown, err := c.showsTriggers(ctx, new(tables.Table))
	if !shown {
		objects = append(objects, ddl.Omission{Object: ddl.ObjectRoutine,
			Reason: "there may be triggers, routines and events that the source lists only for an account with the TRIGGER, EXECUTE and EVENT privileges"})
	}
	return objects, err
}
