package postgres

import (
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// The usual trigger function names no table or column, so no ALTER TABLE can break it. It stores
// rows as their text, many to an entry, with the names of their columns. Its arguments
// are the table's tag, the op, and a setting that notes how deep in triggers the
// transaction has written the table: an entry from less deep may be older than one before it.
// A fourth asks for the number of the partition's file, after the names and an empty one.
const (
	functionHead = `() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
	SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET extra_float_digits = 3
	SET bytea_output = 'hex' SET lc_monetary = 'C' AS `
	functionBody = `
BEGIN{shortcut}
DECLARE
	trail text := current_setting('xflow.trail', true);
	deepest int := coalesce(nullif(current_setting(TG_ARGV[2], true), '')::int, 1);
	op int := TG_ARGV[1]::int;
	image text;
	images text[];
	size int := 0;{declare}
BEGIN
	IF strpos(trail, '{pipeline}') > 0 THEN
		RETURN NULL;
	ELSIF pg_trigger_depth() > deepest THEN
		PERFORM set_config(TG_ARGV[2], pg_trigger_depth()::text, true);
	ELSIF pg_trigger_depth() < deepest THEN
		op := op | {doubtful};
	END IF;
	{choose}IF TG_LEVEL = 'ROW' THEN
		{row}
		size := octet_length(images[1]);
	ELSIF TG_OP <> 'TRUNCATE' THEN
		FOR image IN {changed} {loop}
	ELSIF TG_WHEN = 'BEFORE' THEN
		FOR image IN {all} {loop}
	ELSE
		images := ARRAY[''];
	END IF;
	IF images IS NOT NULL THEN
		{store}
	END IF;
	RETURN NULL;
END;
END`
	// functionShortcut stores the usual row: the application's own, from no other trigger, in a table
	// with no partitions. The server readies each expression anew in every transaction, so it has few.
	functionShortcut = `
IF concat(current_setting('xflow.trail', true), current_setting(TG_ARGV[2], true), pg_trigger_depth(), TG_LEVEL, TG_NARGS) = '1ROW3'
	AND to_regclass({name}) IS NOT NULL THEN
	DECLARE
		image text := concat(OLD::text, NEW::text);
	BEGIN
		INSERT INTO {buffer} (tbl, op, clock, txn, items, size, layout, images)
			VALUES (TG_ARGV[0], TG_ARGV[1]::smallint, ` + entryClock + `, txid_current(), 1, octet_length(image), to_json({names}), image);
		RETURN NULL;
	END;
END IF;`
	functionLoop = `LOOP
			images := array_append(images, image);
			size := size + octet_length(image);
			IF size > 131072 OR cardinality(images) >= {rows} THEN
				{store}
				images := NULL;
				size := 0;
			END IF;
		END LOOP;`
	// functionStore looks for the buffer beside the function if their schema has been renamed.
	functionStore = `IF to_regclass({name}) IS NOT NULL THEN
			INSERT INTO {buffer} ` + entryColumns + ` VALUES (` + entryValues + `);
		ELSE
			EXECUTE (SELECT format('INSERT INTO %s.%I ` + entryColumns + ` VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)', pronamespace::regnamespace, {table})
				FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE tgrelid = TG_RELID AND tgname = TG_NAME) USING ` + entryValues + `;
		END IF;`
	entryClock   = `date_part('epoch', statement_timestamp()) * 1000000`
	entryColumns = `(tbl, op, clock, trail, txn, items, size, layout, images)`
	entryValues  = `TG_ARGV[0], op, ` + entryClock + `, trail, txid_current(), cardinality(images), size,
			to_json({names}
				|| CASE WHEN TG_NARGS > 3 THEN ARRAY['', pg_relation_filenode(TG_RELID)::text]::name[] END),
			array_to_string(images, '')`
)

// wholeRows are the parts of the function that stores every column.
var wholeRows = strings.NewReplacer(
	"{declare}", "", "{choose}", "", "{table}", "proname",
	"{row}", "images := ARRAY[concat(OLD::text, NEW::text)];",
	"{changed}", "SELECT (xflow_row.*)::text FROM xflow_rows xflow_row",
	"{all}", "EXECUTE format('SELECT (xflow_row.*)::text FROM ONLY %s xflow_row', TG_RELID::regclass)",
	"{names}", "ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
)

func function(w *buffer.Watch) string {
	parts, shortcut := wholeRows, functionShortcut
	if isNarrow(w) {
		parts, shortcut = narrowRows(w), ""
	}
	body := strings.NewReplacer("{loop}", functionLoop, "{shortcut}", shortcut).Replace(functionBody)
	body = strings.ReplaceAll(body, "{store}", functionStore)
	body = strings.NewReplacer(
		"{pipeline}", w.Pipeline, "{doubtful}", strconv.Itoa(buffer.Doubtful), "{rows}", strconv.Itoa(w.Rows),
		"{buffer}", w.Buffer.SQL, "{name}", pgsql.Literal(w.Buffer.SQL),
	).Replace(body)
	return "CREATE OR REPLACE FUNCTION " + functionName(w) + functionHead + pgsql.Literal(parts.Replace(body))
}
