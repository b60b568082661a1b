package dbtest

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// before reports whether d is a PostgreSQL older than a major version.
func (d *database) before(major int) bool {
	if d.kind != pg {
		return false
	}
	number, err := strconv.Atoi(d.sql("SELECT current_setting('server_version_num')"))
	must(d.t, err)
	return number/10000 < major
}

// extremes gives, for each kind, a type and then values that a column of it can hold.
var extremes = map[string][][]string{
	lite: {
		{"VARCHAR(2)", "'a'", "'far longer than two'"}, {"CHAR(2)", "'a  '", "12345"}, {"TEXT", "'a'", "x'ff00'"}, {"", "1", "'a'", "1.5"}, {"", "1", "x'ff'"},
		{"BLOB", "x'ff'", "'text'", "7", "1.5"}, {"TINYINT", "9223372036854775807", "-9223372036854775808"}, {"INTEGER", "1", "'n/a'", "''"},
		{"INTEGER", "1", "1.5", "1e30"}, {"INTEGER", "9007199254740993", "0.5"}, {"INTEGER", "1", "'1,234'"}, {"INTEGER", "1", "x'ff'"},
		{"REAL", "1e308", "5e-324"}, {"REAL", "0.5", "'none'"}, {"BOOLEAN", "0", "1", "-1"}, {"BOOLEAN", "NULL", "'maybe'"},
		{"DECIMAL(5,2)", "1.5", "3.14159"}, {"DECIMAL(5,2)", "1.5", "-9223372036854775808"}, {"DECIMAL(5,2)", "1.5", "'free'"}, {"DECIMAL(2,5)", "0.5", "7"},
		{"NUMERIC", "1", "1e-40"}, {"NUMERIC", "1", "1e300"}, {"DECIMAL_TEXT(4,1)", "'1.5'", "'1.23456789012345678901234567890123456789'"},
		{"DATETIME", "NULL", "1767600000123"}, {"DATETIME", "NULL", "2461045.85"}, {"DATETIME", "'2026-01-05 08:30:00'", "1767600000", "''"},
		{"DATETIME", "NULL", "'2026-01-05T08:30:00Z'"}, {"DATETIME", "'2026-01-05 08:30:00'", "'2026-01-05 08:30:00+08:00'"},
		{"DATETIME", "NULL", "'2026-01-05 08:30:00.1234567'"}, {"DATETIME", "NULL", "'2026-02-30 00:00:00'"}, {"DATETIME", "NULL", "'0000-00-00 00:00:00'"},
		{"DATE", "NULL", "'2026-01-05 08:30:00'"}, {"DATE", "'2026-01-05'", "'2026-02-30'"}, {"DATE", "NULL", "'01/02/2026'"}, {"DATE", "NULL", "2026"},
		{"TIME", "'08:30:00'", "'25:00:00'"}, {"TIME", "NULL", "3600"}, {"JSON", "'[1]'", "'{broken'"},
		{"TIMESTAMP WITH TIME ZONE", "NULL", "'2026-01-05 08:30:00'", "'soon'"},
	},
	my: {
		{"tinyint(1)", "2", "-128"}, {"int unsigned", "0", "4294967295"}, {"bigint unsigned", "0", "18446744073709551615"}, {"year", "0", "2155"},
		{"decimal(65,30)", "0", "-" + strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)}, {"decimal(65,0)", "0", strings.Repeat("9", 65)},
		{"float", "3.4e38", "1e-38"}, {"float(7,2)", "99999.99", "-0.01"}, {"double", "1.7976931348623157e308", "5e-324"},
		{"time(6)", "'08:30:00'", "'838:59:59'", "'-00:00:00.000001'"}, {"time", "'08:30:00'", "'24:00:00'"},
		{"date NOT NULL", "'9999-12-31'", "'0000-00-00'", "'2020-00-05'"}, {"date", "'0001-01-01'", "'9999-12-31'"},
		{"datetime(6) NOT NULL", "'9999-12-31 23:59:59.999999'", "'0000-00-00'"}, {"timestamp NULL", "'2038-01-19 03:14:07'", "'0000-00-00'"},
		{"enum('a','b')", "'a'", "'no member'"}, {"enum('','b')", "'b'", "''"}, {"set('a','b')", "'a,b'", "''"}, {"enum('a','\U0001f680')", "'a'", "'\U0001f680'"},
		{"tinytext CHARACTER SET latin1", "'a'", "repeat('é', 255)"}, {"char(255)", "''", "repeat('数', 255)"}, {"varchar(0)", "NULL", "''"},
		{"binary(3)", "x'00'", "x'ffffff'"}, {"mediumblob", "''", "repeat(x'ff', 70000)"},
	},
	pg: {
		{"numeric", "1", "1e40"}, {"numeric", "1", "1e-40"}, {"numeric", "1", "1 / 3.0"}, {"numeric(100,50)", "0", "1e49 + 1e-50"}, {"numeric(15,15)", "0", "0.999999999999999"},
		{"numeric(5,-2)", "0", "9999900"}, {"numeric(3,5)", "0", "0.00999"}, {"money", "'-92233720368547758.08'", "'0.01'"},
		{"smallint", "-32768", "32767"}, {"bigint", "-9223372036854775808", "9223372036854775807"}, {"real", "3.4e38", "1e-45"}, {"float8", "1.7e308", "5e-324"},
		{"character(3)", "''", "'数数数'"}, {"varchar(3)", "'a  '", "'\U0001f680\U0001f680\U0001f680'"}, {"varchar(20000)", "''", "repeat('数', 20000)"},
		{"time", "'00:00'", "'24:00'"}, {"timetz", "'00:00+15:59'", "'24:00-15:59'"}, {"interval", "'178000000 years'", "'-1 microsecond'"},
		{"timestamptz", "'0001-01-01 00:00+00'", "'9999-12-31 23:59:59.999999+00'"}, {"int[]", "'{}'", "'{{1,NULL},{3,4}}'"}, {"varchar(2)[]", "'{ab,cd,ef}'", "NULL"},
		{"code", "'ab'", "NULL"}, {"code[]", "'{ab,cd}'", "NULL"}, {"mood", "'ok'", "NULL"}, {"regclass", "NULL", "'only_here'"}, {"oid", "0", "4294967295"},
		{"varbit", "b''", "repeat('1', 100)::varbit"}, {"bytea", "''", `'\x00ff'`}, {"name", "''", "repeat('n', 63)"},
	},
}

// extremeTable makes a table of all the extremes. Each column's last value is in the last row.
func extremeTable(d *database, id string) {
	const rows = 4
	columns, values := []string{"id " + id}, make([][]string, rows)
	for i, column := range extremes[d.kind] {
		if (column[0] == "numeric(5,-2)" || column[0] == "numeric(3,5)") && d.before(15) {
			continue
		}
		columns = append(columns, fmt.Sprintf("c%d %s", i, column[0]))
		for row := range rows {
			values[row] = append(values[row], column[max(1, len(column)-rows+row)])
		}
	}
	d.sql(d.by("SELECT 1", "CREATE DOMAIN code AS varchar(2); CREATE TYPE mood AS ENUM ('ok'); CREATE SEQUENCE only_here", "SET sql_mode = ''"))
	d.sql("CREATE TABLE t (" + strings.Join(columns, ", ") + ")")
	for i, row := range values {
		d.sql(fmt.Sprintf("INSERT INTO t VALUES (%d, %s)", i, strings.Join(row, ", ")))
	}
}

// sense is the same for a value and for the text or the bytes that spell it.
func sense(v sdk.Value) string {
	text := v.String()
	if v.Type() == sdk.TypeText || v.Type() == sdk.TypeBytes {
		for _, t := range []sdk.Type{sdk.TypeDecimal, sdk.TypeFloat} {
			if number := sdk.Raw(t, v.Bytes()); number.Check() == nil {
				return meaning(number)
			}
		}
	} else if v.Type() <= sdk.TypeFloat {
		return meaning(v)
	}
	return strings.Replace(text, "T", " ", 1)
}

func rowsOf(runs []*sdk.Rows) (rows []sdk.Row) {
	for _, run := range runs {
		rows = append(rows, run.Collect()...)
	}
	return rows
}

func TestCreatedColumnsTakeTheSourcesValues(t *testing.T) {
	// The values are looked at in one run, in the table, and in a spool.
	ways := []struct {
		name, id string
		batch    int
	}{{"small", "int PRIMARY KEY", 100}, {"stepped", "int PRIMARY KEY", 1}, {"keyless", "int", 1}}
	for _, from := range kinds {
		for _, way := range ways {
			t.Run(from+" "+way.name, func(t *testing.T) {
				source := open(t, from)
				extremeTable(source, way.id)
				r := source.reader(nil)
				r.Env.Batch.Rows = way.batch
				r.reopen(nil)
				runs := r.read()
				each(t, func(t *testing.T, d *database) {
					d.loader(settings{"create": true}).write(runs...).wantAside("")
					got, want := rowsOf(d.reader(nil).read()), rowsOf(runs)
					if len(got) != len(want) {
						t.Fatalf("it has %d rows of %d", len(got), len(want))
					}
					for i := range got {
						for j, v := range want[i].Values {
							if sense(got[i].Values[j]) != sense(v) {
								t.Errorf("%v holds %.80q, want %.80q", runs[0].Table.Columns[j], got[i].Values[j], v)
							}
						}
					}
				})
			})
		}
	}
}

// typesOf returns the types of table t's columns.
func (d *database) typesOf() string {
	var types []string
	for _, c := range d.reader(nil).read()[0].Table.Columns {
		types = append(types, strings.NewReplacer(d.kind+":", "", "bigint(20)", "bigint", " without time zone", "").Replace(c.Native))
	}
	return strings.Join(types, ", ")
}

func TestOnlyColumnsThatNeedItAreWidened(t *testing.T) {
	// The one odd value is past the first step of the search.
	const script = `CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, at DATETIME, epoch DATETIME, odd DATE, price DECIMAL(5,2), name VARCHAR(3));
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 20100)
		INSERT INTO t SELECT i, i, '2026-01-05T08:30:00.120', 1767600000, iif(i = 20050, 'never', '2026-01-05'), 0.99, 'abc' FROM s`
	source := open(t, lite)
	source.sql(script)
	r := source.reader(nil)
	r.Env.Batch.Rows = 10
	r.reopen(nil)
	wantError(t, r.try(1), "crash")
	each(t, func(t *testing.T, d *database) {
		// Limits that SQLite does not enforce may be passed at any time.
		d.loader(settings{"create": true}).write(r.runs...).write(records("t: id* price name", "0,12345.5,longer")).wantAside("")
		want := d.by("INTEGER, INTEGER, DATETIME, DATETIME, DATE, DECIMAL(5,2), VARCHAR(3)",
			"bigint, bigint, timestamp, bigint, text, numeric, text", "bigint, bigint, datetime(6), bigint, longtext, decimal(65,2), longtext")
		if got := d.typesOf(); got != want {
			t.Errorf("the types are %s\nwant %s", got, want)
		}
	})
}

func TestALoadThatIsToldHowToReadDatesKeepsTheirType(t *testing.T) {
	source, target := open(t, lite), open(t, pg)
	source.sql("CREATE TABLE t (day DATE); INSERT INTO t VALUES ('01/02/2026')")
	target.loader(settings{"create": true, "date_order": "dmy"}).write(source.reader(nil).read()...)
	target.want("SELECT day + 1 FROM t", "2026-02-02")
}

func TestCreatedKeysTakeTheSourcesValues(t *testing.T) {
	long := func(n int) string { return "'" + strings.Repeat("k", n) + "'" }
	for _, c := range []struct{ kind, columns, key, values string }{
		{pg, "a int, b int, c text", "a, b, c", "1, 2, " + long(750)},
		{pg, "a varchar(600), b varchar(10), c date", "a, b, c", long(600) + ", 'b', '2026-01-05'"},
		{pg, "a text, b text, c text", "a, b, c", long(300) + ", 'b', 'c'"},
		{pg, "a text, b varchar(600), c bytea", "a, b, c", long(740) + ", 'b', " + long(90)},
		{lite, "a TEXT, b TEXT", "a, b", "'a', " + long(760)},
		{pg, "a uuid, b text", "a, b", "gen_random_uuid(), " + long(700)},
		{pg, "a numeric(80,0)", "a", strings.Repeat("9", 80)},
		{my, "a varchar(768)", "a", long(768)},
		{my, "a varbinary(2000), b varchar(200)", "a, b", long(2000) + ", " + long(200)},
		{lite, "a VARCHAR(2), b INTEGER", "a, b", long(700) + ", 1"},
		{lite, "a JSON", "a", "'[1]'"},
		{lite, "a INT", "a", "'x'"},
	} {
		script := fmt.Sprintf("CREATE TABLE t (%s, PRIMARY KEY (%s)); INSERT INTO t VALUES (%s)", c.columns, c.key, c.values)
		fanOut(t, c.kind, script, nil, func(d *database, l *loader) {
			l.wantAside("")
			d.want("SELECT count(*) FROM t", "1")
		})
	}
	fanOut(t, lite, "CREATE TABLE t (id INTEGER PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES (1), ('x')", nil, func(d *database, _ *loader) {
		d.want("SELECT id FROM t ORDER BY id", "1 x")
	})
}

func TestUUIDsAsBytes(t *testing.T) {
	const text, digits = "9f1c2e3a-0b4d-4c5e-8f60-718293a4b5c6", "9F1C2E3A0B4D4C5E8F60718293A4B5C6"
	asText, asBytes := open(t, pg), open(t, my)
	asText.sql("CREATE TABLE t (id uuid PRIMARY KEY)")
	asBytes.sql("CREATE TABLE t (id binary(16) PRIMARY KEY); INSERT INTO t VALUES (x'" + digits + "')")
	asBytes.copyTo(asText).wantAside("")
	asText.want("SELECT id FROM t", text)
	asBytes.sql("DELETE FROM t")
	asText.copyTo(asBytes).wantAside("")
	asBytes.want("SELECT hex(id) FROM t", digits)
}

func TestCreateInADatabaseWithNoEncoding(t *testing.T) {
	source, target, admin := open(t, pg), open(t, pg), &database{t: t, kind: pg, address: postgresServer.AdminURL()}
	admin.dial()
	name := target.sql("SELECT current_database()")
	admin.sql("CREATE DATABASE " + name + "_bytes OWNER " + rig.DatabaseUser + " ENCODING SQL_ASCII TEMPLATE template0")
	target.address = strings.Replace(target.address, name+"?", name+"_bytes?", 1)
	target.dial()
	source.sql("CREATE TABLE t (v varchar(2)); INSERT INTO t VALUES ('数量')")
	source.copyTo(target).wantAside("")
	target.want("SELECT v FROM t", "数量")
}
