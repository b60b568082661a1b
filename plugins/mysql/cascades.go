package mysql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A foreign key's cascade fires no trigger. So each table from which one can start has
// triggers that follow it by joins, and make a doubtful entry for each row that it reaches.
// Rows that will be deleted or lose their link are found before the statement's row changes,
// and those that follow a new key after it.

// cascadeSQL makes an entry with no key, which asks for a fresh copy, if a table or a column has gone.
const cascadeSQL = `%[1]s ON %[2]s FOR EACH ROW
BEGIN
	DECLARE xflow_key LONGBLOB;
	DECLARE xflow_lost, xflow_used BOOL DEFAULT FALSE;
	DECLARE xflow_zone VARCHAR(64) CHARACTER SET utf8mb4;
	DECLARE xflow_trail BLOB DEFAULT @xflow_trail;
	IF @@session.foreign_key_checks AND (xflow_trail IS NULL OR LOCATE(_binary'%[3]s', xflow_trail) = 0) THEN
		%[4]s
		BEGIN
			DECLARE EXIT HANDLER FOR SQLEXCEPTION SET xflow_lost = TRUE;
			%[5]s
		END;
		%[6]s
		IF xflow_lost THEN %[7]s END IF;
	END IF;
END`

// noteSQL inserts a row at a time. INSERT ... SELECT would keep the buffer's
// AUTO_INCREMENT lock, and so every other writer waiting, until the statement ended.
const noteSQL = `BEGIN
	DECLARE xflow_rows CURSOR FOR SELECT CONCAT(%s) %s;
	DECLARE EXIT HANDLER FOR NOT FOUND CLOSE xflow_rows;
	OPEN xflow_rows;
	LOOP FETCH xflow_rows INTO xflow_key; %s END LOOP;
END;
`

// chooseSQL falls back on shared locks if the server refuses FOR UPDATE, as it does for a table
// that the application's statement also uses. It asks first, since a cursor that has failed stays in the way.
const chooseSQL = `BEGIN
	DECLARE EXIT HANDLER FOR 1442 SET xflow_used = TRUE;
	%s
END;
IF xflow_used THEN %s ELSE %s END IF;
`

// A tracer writes one trigger that follows a cascade.
type tracer struct {
	*buffer.Watch
	storedField func(field string, column *tables.Column) string
	// after is set if the trigger runs when the rows have followed a new key.
	after bool
	// shared is set if it takes only shared locks. The cascade must then raise them,
	// and on MariaDB deadlocks with a writer that has come to wait for the row in between.
	shared bool
}

func (c *conn) cascadeTriggers(w *buffer.Watch, f *family) (triggers []buffer.Trigger) {
	for _, root := range f.cascades() {
		for _, after := range []bool{false, true} {
			t := tracer{Watch: w, storedField: c.storedField, after: after, shared: !c.mariaDB}
			if (after && root.op == sdk.OpDelete) || !root.reaches(t.wants) {
				continue
			}
			trigger := newTrigger(w, "cascade", quote(root.table), t.body(root))
			trigger.Vital = true
			triggers = append(triggers, trigger)
		}
	}
	return triggers
}

// wants reports whether the trigger notes a step's rows.
func (t tracer) wants(s *step) bool {
	return s.table == t.Table.Name && (t.after == s.follows() || t.respelled(s) != "")
}

// respelled returns the condition that a row which will follow a new key spells the old one
// otherwise than its parent, as a collation may allow. Its own spelling is noted beforehand.
func (t tracer) respelled(s *step) string {
	var conditions []string
	for _, column := range t.Table.Key() {
		if origin := s.changed[column.Name]; !t.after && s.follows() && origin != "" && column.Loose {
			conditions = append(conditions, fmt.Sprintf("CAST(%s.%s AS BINARY) <> CAST(OLD.%s AS BINARY)", t.alias(s), column.SQL, quote(origin)))
		}
	}
	return strings.Join(conditions, " OR ")
}

func (t tracer) body(root *step) string {
	event := "BEFORE " + root.op.String()
	if t.after {
		event = "AFTER " + root.op.String()
	}
	toUTC, fromUTC := inUTC(t.Table.Key())
	return fmt.Sprintf(cascadeSQL, event, quote(root.table), t.Pipeline, toUTC, t.start(root), fromUTC, t.insert(sdk.OpDelete, "NULL"))
}

// start returns the statements for all the steps from the statement's own row.
func (t tracer) start(root *step) string {
	var statements strings.Builder
	for _, s := range root.next {
		text := t.follow(s)
		if text != "" && !t.shared && !s.returns() {
			shared := t
			shared.shared = true
			text = fmt.Sprintf(chooseSQL, probe(s), shared.follow(s), text)
		}
		if text != "" && root.op == sdk.OpUpdate {
			kept := tables.Join(s.via.to, " AND ", func(column string) string { return sameAsOld("NEW", quote(column)) })
			text = "IF NOT (" + kept + ") THEN " + text + "END IF;\n"
		}
		statements.WriteString(text)
	}
	return statements.String()
}

// probe returns statements that would lock the tables from a step on, but read no row.
func probe(from *step) string {
	var names []string
	for steps := []*step{from}; len(steps) > 0; steps = steps[1:] {
		if s := steps[0]; !s.returns() {
			names = append(names, s.table)
			steps = append(steps, s.next...)
		}
	}
	slices.Sort(names)
	return tables.Join(slices.Compact(names), "\n", func(name string) string {
		return "SET xflow_key = (SELECT 1 FROM " + quote(name) + " xflow_probe WHERE FALSE FOR UPDATE);"
	})
}

// follow returns the statements for a step and those after it. Children are noted before
// their parents are deleted, and after they are updated, as a target's own keys would have it.
func (t tracer) follow(s *step) string {
	t.shared = t.shared || s.returns()
	if s.beyond {
		return "IF EXISTS (SELECT 1 " + t.rows(s, false) + ") THEN SET xflow_lost = TRUE; END IF;\n"
	}
	own, further := "", tables.Join(s.next, "", t.follow)
	if t.wants(s) {
		op := s.op
		if t.respelled(s) != "" {
			op = sdk.OpDelete
		}
		own = fmt.Sprintf(noteSQL, t.keys(s, op), t.rows(s, true), t.insert(op, "xflow_key"))
	}
	if further != "" {
		further = "IF EXISTS (SELECT 1 " + t.rows(s, false) + ") THEN " + further + "END IF;\n"
	}
	if t.after {
		return own + further
	}
	return further + own
}

func (t tracer) insert(op sdk.Op, key string) string {
	return insertEntry(t.Watch, "tbl, op, clock, trail, size, row_key", fmt.Sprintf("'%s', %d, %s, xflow_trail, 1000, %s", t.Tag, op|buffer.Doubtful, clockSQL, key))
}

// alias names a step's table. The server gives all of a trigger's uses of an alias the strongest of their locks.
func (t tracer) alias(s *step) string {
	if t.shared {
		return "xflow_shared_" + strconv.Itoa(s.depth)
	}
	return "xflow_" + strconv.Itoa(s.depth)
}

// keys returns what an entry stores of a step's row, as [buffer.Fields] would.
func (t tracer) keys(s *step, op sdk.Op) string {
	var old, now []string
	for _, column := range t.Table.Key() {
		field := t.alias(s) + "." + column.SQL
		now = append(now, t.storedField(field, column))
		if origin := s.changed[column.Name]; t.after && origin != "" {
			field = "OLD." + quote(origin)
		}
		old = append(old, t.storedField(field, column))
	}
	if op == sdk.OpUpdate {
		old = append(old, now...)
	}
	return strings.Join(old, ", ")
}

// rows returns the clauses that find a step's rows. It is a locking read, which like the cascade
// sees what has been committed since the transaction began. With whole set it locks the rows,
// and not just their index, so that no other writer's entry for one can follow this one's.
func (t tracer) rows(s *step, whole bool) string {
	var sources, conditions []string
	for at := s; at.from != nil; at = at.from {
		parent := t.alias(at.from)
		if at.depth == 1 && t.after {
			parent = "NEW"
		} else if at.depth == 1 {
			parent = "OLD"
		}
		sources = append(sources, quote(at.table)+" "+t.alias(at))
		for i, column := range at.via.columns {
			conditions = append(conditions, t.alias(at)+"."+quote(column)+" = "+parent+"."+quote(at.via.to[i]))
		}
	}
	slices.Reverse(sources)
	if whole {
		row := t.alias(s) + "_row"
		sources = append(sources, t.Table.SQL+" "+row)
		for _, column := range t.Table.Key() {
			conditions = append(conditions, row+"."+column.SQL+" = "+t.alias(s)+"."+column.SQL)
		}
		if respelled := t.respelled(s); respelled != "" {
			conditions = append(conditions, "("+respelled+")")
		}
	}
	lock := " FOR UPDATE"
	if t.shared {
		lock = " LOCK IN SHARE MODE"
	}
	return "FROM " + strings.Join(sources, " STRAIGHT_JOIN ") + " WHERE " + strings.Join(conditions, " AND ") + lock
}
