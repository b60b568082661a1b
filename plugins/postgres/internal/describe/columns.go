package describe

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// columnsSQL sees through domains, and gathers their checks. The type e is the column's own, or its elements'.
const columnsSQL = `WITH RECURSIVE a AS (
		SELECT attnum, attname, atttypid AS t, atttypmod AS m, attcollation, attidentity, attgenerated,
			(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) AS filling, '{}'::oid[] AS domains
		FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped
		UNION ALL
		SELECT attnum, attname, typbasetype, typtypmod, attcollation, attidentity, attgenerated,
			coalesce(filling, pg_get_expr(typdefaultbin, 0)), domains || t
		FROM a JOIN pg_type y ON y.oid = t AND typtype = 'd')
	SELECT attname, format_type(t, m), attidentity, attgenerated, filling,
		(SELECT collname FROM pg_collation l WHERE l.oid = attcollation AND l.oid <> y.typcollation),
		(SELECT typname FROM pg_type e WHERE e.oid IN (t, y.typelem) AND e.typtype = 'e'),
		(SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid IN (t, y.typelem)),
		CASE WHEN domains <> '{}' THEN (SELECT coalesce(json_agg(ARRAY[conname::text, pg_get_expr(conbin, 0), convalidated::text] ORDER BY conname), '[]')
			FROM pg_constraint WHERE contypid = ANY (domains) AND contype = 'c') END
	FROM a JOIN pg_type y ON y.oid = t AND typtype <> 'd' ORDER BY attnum`

// A column is a row of [columnsSQL]. Its members and checks are JSON.
type column struct {
	name, declared, identity, generated, filling, collation, enum, members, checks string
}

func (r *reader) columns(ctx context.Context) error {
	rows, err := r.about(ctx, columnsSQL)
	if err != nil {
		return err
	}
	for _, f := range rows {
		c := column{f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8]}
		local := r.local.Column(c.name)
		if local == nil || local.Native != string(ddl.Postgres)+":"+c.declared {
			r.draft.Unsent = append(r.draft.Unsent, c.name)
			continue
		}
		if err := r.addColumn(ctx, c, local); err != nil {
			return err
		}
	}
	return nil
}

var nextValue = regexp.MustCompile(`^\(*nextval\('.*'::regclass\)+(::[a-z]+)*$`)

func (r *reader) addColumn(ctx context.Context, c column, local *tables.Column) (err error) {
	out := ddl.Column{Name: c.name, Origin: c.name, NotNull: local.NotNull, Collation: ddl.Collation{Name: c.collation}}
	if out.Type, err = c.describeType(); err != nil {
		return err
	}
	switch {
	case local.Sequence != nil && (c.identity != "" || nextValue.MatchString(c.filling)):
		if out.Identity, err = r.identity(ctx, c, local.Sequence); err != nil {
			return err
		}
	case c.generated != "":
		out.Generated = &ddl.Generated{Stored: c.generated == "s"}
		fallthrough
	case c.filling != "":
		r.draft.Fillings[c.name] = r.lexer.Lex(c.filling)
	}
	r.draft.Columns = append(r.draft.Columns, out)
	if c.checks == "" {
		return nil
	}
	r.draft.Differ(ddl.ObjectType, c.name, "its domain becomes the base type, with the domain's default and checks")
	var checks [][3]string
	if err := json.Unmarshal([]byte(c.checks), &checks); err != nil {
		return err
	}
	for _, check := range checks {
		own := ddl.Check{Name: c.name + "_" + check[0], Unvalidated: check[2] != "true"}
		r.draft.Conditions = append(r.draft.Conditions, draft.Check{Check: own, SQL: r.lexer.Lex(check[1]), Value: c.name})
	}
	return nil
}

// sequenceSQL also says whether a sequence has limits of its own, and whether several columns draw on it.
const sequenceSQL = `SELECT seqstart, seqincrement,
		seqcycle OR CASE WHEN seqincrement > 0 THEN seqmax ELSE -(seqmin + 1) END NOT IN (32767, 2147483647, 9223372036854775807),
		(SELECT count(*) > 1 FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
			WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = seqrelid
			AND NOT (SELECT relispartition FROM pg_class WHERE oid = adrelid))
	FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
	WHERE ARRAY[nspname, relname] = parse_ident(?)::name[]`

func (r *reader) identity(ctx context.Context, c column, sequence *tables.Sequence) (*ddl.Identity, error) {
	rows, err := tables.Texts(ctx, r.session, sequenceSQL, sequence.SQL)
	if err != nil {
		return nil, err
	}
	id := &ddl.Identity{Always: c.identity == "a", Serial: c.identity == "", Start: 1, Step: 1}
	for _, row := range rows {
		id.Start, _ = strconv.ParseInt(row[0], 10, 64)
		id.Step, _ = strconv.ParseInt(row[1], 10, 64)
		if row[2] == "t" {
			r.draft.Differ(ddl.ObjectIdentity, c.name, "it neither stops at its sequence's limit nor cycles")
		}
		if row[3] == "t" {
			r.draft.Differ(ddl.ObjectIdentity, c.name, "it has a counter of its own, where the source shares one among several columns")
		}
	}
	if !sequence.Readable {
		r.draft.Differ(ddl.ObjectIdentity, c.name, "it goes on from the largest value that is copied, since the source's account may not read the sequence")
	}
	return id, nil
}

func (c column) describeType() (ddl.Type, error) {
	declared, array := strings.CutSuffix(c.declared, "[]")
	t := typeOf(declared)
	if c.enum != "" && c.members != "" {
		t = ddl.Type{Kind: ddl.Enum, Name: c.enum}
		if err := json.Unmarshal([]byte(c.members), &t.Members); err != nil {
			return t, err
		}
	}
	if array {
		return ddl.Type{Kind: ddl.Array, Element: &t}, nil
	}
	return t, nil
}

var types = map[string]ddl.Type{
	"boolean": {Kind: ddl.Bool}, "smallint": {Kind: ddl.Int, Bits: 16}, "integer": {Kind: ddl.Int, Bits: 32}, "bigint": {Kind: ddl.Int, Bits: 64},
	"numeric": {Kind: ddl.Decimal}, "real": {Kind: ddl.Float, Bits: 32}, "double precision": {Kind: ddl.Float, Bits: 64},
	"text": {Kind: ddl.Text}, "character varying": {Kind: ddl.Text}, "character": {Kind: ddl.Text, Fixed: true}, "bytea": {Kind: ddl.Bytes},
	"bit": {Kind: ddl.BitString, Fixed: true}, "bit varying": {Kind: ddl.BitString}, "uuid": {Kind: ddl.UUID},
	"date": {Kind: ddl.Date}, "time without time zone": {Kind: ddl.Time},
	"timestamp without time zone": {Kind: ddl.Timestamp}, "timestamp with time zone": {Kind: ddl.Instant},
	"json": {Kind: ddl.JSON}, "jsonb": {Kind: ddl.JSON, Normalised: true},
}

func typeOf(declared string) ddl.Type {
	base, numbers := tables.SplitType(declared)
	t, known := types[base]
	switch {
	case !known:
		return ddl.Type{Kind: ddl.Other}
	case t.Kind == ddl.Decimal:
		t.Precision, t.Scale = tables.Number(numbers, 0, 0), tables.Number(numbers, 1, 0)
	case slices.Contains([]ddl.Kind{ddl.Time, ddl.Timestamp, ddl.Instant}, t.Kind):
		t.Fraction = tables.Number(numbers, 0, 6)
	default:
		t.Length = tables.Number(numbers, 0, 0)
	}
	return t
}
