package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// REPLACE deletes the rows that are in a new one's way, and fires no trigger for them.
// So a trigger before each write notes the keys of such suspects, in a table of this
// suffix, and the one after it reports those that have gone.
const suspectsSuffix = "_suspects"

const (
	uniqueSQL = `SELECT l.name, s.sql FROM pragma_index_list(?) l LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = l.name
		WHERE l."unique" AND l.origin <> 'pk' ORDER BY l.name`
	termsSQL = `SELECT cid < 0, name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno`
)

// rivals returns, for each unique index but the primary key, the condition that a row clashes with NEW.
func (c *conn) rivals(ctx context.Context, t *tables.Table) (conditions []string, err error) {
	indexes, err := tables.Texts(ctx, c, uniqueSQL, t.Name)
	if err != nil {
		return nil, err
	}
	for _, index := range indexes {
		terms, err := tables.Texts(ctx, c, termsSQL, index[0])
		if err != nil {
			return nil, err
		}
		written, where := splitIndex(index[1])
		var parts []string
		for i, term := range terms {
			own, next := quote(term[1]), "NEW."+quote(term[1])
			if term[0] == "1" && i < len(written) {
				own, next = "("+written[i]+")", onNew(written[i], t)
			}
			parts = append(parts, own+" = "+next+" COLLATE "+quote(term[2]))
		}
		if where != "" {
			parts = append(parts, "("+where+")")
		}
		conditions = append(conditions, strings.Join(parts, " AND "))
	}
	return conditions, nil
}

// onNew returns an expression's value for the row NEW.
func onNew(expression string, t *tables.Table) string {
	fields := []string{"NULL"}
	for _, word := range token.FindAllString(expression, -1) {
		for _, c := range t.Columns {
			if field := "NEW." + c.SQL + " AS " + c.SQL; strings.EqualFold(strings.Trim(word, "\"`[]"), c.Name) && !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return "(SELECT " + expression + " FROM (SELECT " + strings.Join(fields, ", ") + "))"
}

var (
	token     = regexp.MustCompile("(?s)--[^\n]*|/\\*.*?(?:\\*/|$)|(?:'[^']*')+|(?:\"[^\"]*\")+|(?:`[^`]*`)+|\\[[^\\]]*\\]|[\\w$\\x{80}-\\x{10ffff}]+|.")
	direction = regexp.MustCompile(`(?i)\s(asc|desc)\s*$`)
)

// splitIndex takes CREATE INDEX apart, into its terms and the condition of a partial index.
func splitIndex(statement string) (terms []string, where string) {
	var text strings.Builder
	depth, closed := 0, false
	for _, word := range token.FindAllString(statement, -1) {
		switch {
		case strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*"):
			word = " "
		case closed:
		case word == "(":
			if depth++; depth == 1 {
				text.Reset()
				continue
			}
		case depth == 1 && (word == "," || word == ")"):
			terms, closed = append(terms, direction.ReplaceAllString(text.String(), "")), word == ")"
			text.Reset()
			continue
		case word == ")":
			depth--
		}
		text.WriteString(word)
	}
	if tail := strings.TrimSpace(text.String()); len(tail) > len("WHERE") {
		where = tail[len("WHERE"):]
	}
	return terms, where
}

func noteSuspects(w *buffer.Watch, op sdk.Op, rivals []string) string {
	suspects, key, itself := quote(w.Buffer.Name+suspectsSuffix), w.Table.Key(), ""
	if op == sdk.OpUpdate {
		itself = " AND NOT (" + tables.Join(key, " AND ", func(c *tables.Column) string { return c.SQL + " IS OLD." + c.SQL }) + ")"
	}
	// A write that was ignored has left its suspects behind.
	statements := fmt.Sprintf("DELETE FROM %s WHERE tbl = '%s';", suspects, w.Tag)
	for _, rival := range rivals {
		statements += fmt.Sprintf("\nINSERT INTO %s (tbl, %s) SELECT '%s', %s FROM %s WHERE %s%s;",
			suspects, valueColumns(len(key)), w.Tag, tables.List(key), w.Table.SQL, rival, itself)
	}
	return statements
}

func storeEvicted(w *buffer.Watch) string {
	suspects, key := quote(w.Buffer.Name+suspectsSuffix), w.Table.Key()
	same := tables.Join(key, " AND ", func(c *tables.Column) string {
		return "t." + c.SQL + " IS s.v" + strconv.Itoa(slices.Index(key, c)+1)
	})
	return fmt.Sprintf("INSERT INTO %s (tbl, op, clock, trail, size, whole, %s) SELECT DISTINCT tbl, %d, %s, 100, 0, %[2]s FROM %[5]s s "+
		"WHERE tbl = '%[6]s' AND NOT EXISTS (SELECT 1 FROM %[7]s t WHERE %[8]s);\nDELETE FROM %[5]s WHERE tbl = '%[6]s';\n",
		w.Buffer.SQL, valueColumns(len(key)), sdk.OpDelete, entrySQL, suspects, w.Tag, w.Table.SQL, same)
}
