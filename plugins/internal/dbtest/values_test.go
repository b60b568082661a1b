package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// fanOut makes a table t in one database, copies it to a new one of each kind,
// which first runs what prepare returns, and calls check.
func fanOut(t *testing.T, from, script string, prepare func(*database) string, check func(*database, *loader)) {
	source := open(t, from)
	source.sql(script)
	runs := source.reader(nil).read()
	t.Run("from "+from, func(t *testing.T) {
		each(t, func(_ *testing.T, d *database) {
			if prepare != nil && prepare(d) != "" {
				d.sql(prepare(d))
			}
			check(d, d.loader(settings{"create": true}).write(runs...))
		})
	})
}

func TestLongDecimal(t *testing.T) {
	const long = "12345678901234567890.0123456789"
	script := "CREATE TABLE t (id int PRIMARY KEY, v DECIMAL(30,10)); INSERT INTO t VALUES " + series(2000, ",", "(#,5)") + ", (2001," + long + ")"
	for _, from := range []string{pg, my} {
		fanOut(t, from, script, nil, func(d *database, l *loader) {
			l.wantAside("")
			d.want("SELECT v FROM t WHERE id >= 2000 ORDER BY id", "5.0000000000 "+long)
		})
	}
}

func TestUnsignedKey(t *testing.T) {
	const script = "CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY); INSERT INTO t VALUES (1), (9223372036854775808)"
	fanOut(t, my, script, nil, func(d *database, _ *loader) { d.want("SELECT id FROM t ORDER BY id", "1 9223372036854775808") })
	fanOut(t, my, script, func(*database) string { return "CREATE TABLE t (id BIGINT PRIMARY KEY)" }, func(d *database, l *loader) {
		l.wantAside("9223372036854775808:id")
		d.want("SELECT id FROM t", "1")
	})
}

func TestServerZones(t *testing.T) {
	source, admin := open(t, my), &database{t: t, kind: my}
	admin.connect(my, "admin:"+rig.DatabasePassword+"@tcp("+mariaDBServer.Address+")/")
	defer admin.sql("SET GLOBAL time_zone = SYSTEM")
	admin.sql("SET GLOBAL time_zone = '+08:00'")
	source.sql(`SET time_zone = '+08:00'; CREATE TABLE t (wall DATETIME(6), instant TIMESTAMP(6) NULL);
		INSERT INTO t VALUES ('2026-01-05 08:30:00.123456', '2026-01-05 08:30:00.123456')`)
	runs := source.reader(nil).read()
	admin.sql("SET GLOBAL time_zone = '-06:00'")
	each(t, func(_ *testing.T, d *database) {
		if d.kind == pg {
			d.sql("ALTER DATABASE " + d.sql("SELECT current_database()") + " SET timezone = 'America/Chicago'")
		}
		d.loader(settings{"create": true}).write(runs...)
		d.want(d.by("SELECT +wall, +instant FROM t", "SELECT * FROM t", "SELECT * FROM t"),
			"2026-01-05 08:30:00.123456,2026-01-05 00:30:00.123456"+d.by("Z", "+00", ""))
	})
}

func TestZeroDates(t *testing.T) {
	const script = "CREATE TABLE t (id int PRIMARY KEY, v DATE); INSERT INTO t VALUES (1, '0000-00-00'), (2, '2020-05-00'), (3, '0007-05-05')"
	fanOut(t, my, script, nil, func(d *database, l *loader) {
		l.wantAside("")
		d.want("SELECT "+d.by("+v", "v", "v")+" FROM t ORDER BY id", "0000-00-00 2020-05-00 0007-05-05")
	})
	fanOut(t, my, script, func(*database) string { return "CREATE TABLE t (id int PRIMARY KEY, v DATE)" }, func(d *database, l *loader) {
		l.wantAside(d.by("", "1:v 2:v", ""))
	})
}

func TestNaNAndInfinities(t *testing.T) {
	last := "-Infinity"
	if open(t, pg).before(14) {
		last = "NaN"
	}
	script := `CREATE TABLE t (id int PRIMARY KEY, f float8, n numeric);
		INSERT INTO t VALUES (1, 'NaN', 0), (2, 'Infinity', 0), (3, 0, 'NaN'), (4, 0, '` + last + "')"
	fanOut(t, pg, script, nil, func(d *database, l *loader) {
		l.wantAside(d.by("1:f", "", "1:f 2:f 3:n 4:n"))
		d.want("SELECT f, n FROM t ORDER BY id", d.by("+Inf,0 0,NaN 0,"+last, "NaN,0 Infinity,0 0,NaN 0,"+last, ""))
	})
}

func TestNULAndWideCharacters(t *testing.T) {
	const script = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, '\U0001f680'), (2, CAST(x'610062' AS char)), (3, '\U00020000')"
	for _, from := range []string{lite, my} {
		fanOut(t, from, script, nil, func(d *database, l *loader) {
			l.wantAside(d.by("", "2:v", ""))
			l.write(records("t: id* v", "update 1,\U00020000\U0001f680"))
			d.want("SELECT v FROM t ORDER BY id", "\U00020000\U0001f680 "+d.by("a\x00b ", "", "a\x00b ")+"\U00020000")
		})
	}
}

func TestJSONNulls(t *testing.T) {
	const script = `CREATE TABLE t (id int PRIMARY KEY, v jsonb); INSERT INTO t VALUES (1, NULL), (2, 'null'), (3, '"null"'), (4, '{}')`
	fanOut(t, pg, script, nil, func(d *database, _ *loader) {
		d.want("SELECT v FROM t ORDER BY id", `NULL null "null" {}`)
		if got := show(d.reader(nil).read()); got != "int:1 null\nint:2 json:null\nint:3 json:\"null\"\nint:4 json:{}" {
			d.t.Errorf("read back as %s", got)
		}
	})
}

func TestBits(t *testing.T) {
	wide := "1" + strings.Repeat("0", 62) + "1"
	for _, from := range []string{my, pg} {
		script := "CREATE TABLE t (a BIT(1), b BIT(12), c BIT(64)); INSERT INTO t VALUES (b'1', b'000000000101', b'" + wide + "')"
		fanOut(t, from, script, nil, func(d *database, _ *loader) {
			numbers, digits := "1,5,9223372036854775809", "1,000000000101,"+wide
			d.want(d.by("SELECT * FROM t", "SELECT * FROM t", "SELECT a+0, b+0, CAST(c AS UNSIGNED) FROM t"),
				d.by(map[string]string{my: numbers, pg: digits}[from], digits, numbers))
		})
	}
	fanOut(t, pg, "CREATE TABLE t (b BIT(4)); INSERT INTO t VALUES (b'0101')", func(*database) string { return "CREATE TABLE t (b int)" },
		func(d *database, _ *loader) { d.want("SELECT b FROM t", "5") })
}

func TestBytes(t *testing.T) {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	for _, from := range kinds {
		script := fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY, v blob); INSERT INTO t VALUES (1, x'%x'), (2, x''), (3, NULL)", all)
		if from == pg {
			script = strings.NewReplacer("blob", "bytea", "x'", `'\x`).Replace(script)
		}
		fanOut(t, from, script, nil, func(d *database, _ *loader) {
			d.want("SELECT "+d.by("iif(v IS NULL, v, hex(v))", "upper(encode(v, 'hex'))", "hex(v)")+" FROM t ORDER BY id", fmt.Sprintf("%X  NULL", all))
		})
	}
}

func TestSQLiteStorageClasses(t *testing.T) {
	const script = `CREATE TABLE t (id INTEGER PRIMARY KEY, b BLOB, n INTEGER, at DATETIME);
		INSERT INTO t VALUES (1, 'text', 1, '2026-01-05T08:30:00.500'), (2, x'00', 'n/a', NULL), (3, x'00', '', NULL), (4, x'00', 1.5, NULL)`
	typed := func(d *database) string {
		return d.by("", "CREATE TABLE t (id int PRIMARY KEY, b bytea, n int, at timestamp)", "CREATE TABLE t (id int PRIMARY KEY, b blob, n int, at datetime(6))")
	}
	fanOut(t, lite, script, typed, func(d *database, l *loader) {
		if d.kind == lite {
			d.want("SELECT typeof(b), quote(n), +at FROM t", "text,1,2026-01-05T08:30:00.500 blob,'n/a',NULL blob,'',NULL blob,1.5,NULL")
			return
		}
		l.wantAside("2:n 3:n 4:n")
		d.want("SELECT b, at FROM t", d.by("", `\x74657874,2026-01-05 08:30:00.5`, "text,2026-01-05 08:30:00.500000"))
	})
}

func TestGeneratedColumn(t *testing.T) {
	const table = "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)"
	fanOut(t, pg, table+"; INSERT INTO t VALUES (1), (2)", func(*database) string { return strings.Replace(table, "2", "3", 1) }, func(d *database, l *loader) {
		l.wantAside("")
		d.want("SELECT * FROM t ORDER BY id", "1,3 2,6")
	})
}

func TestIdentity(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE t (id " + d.by("INTEGER", "int GENERATED ALWAYS AS IDENTITY", "int AUTO_INCREMENT") + " PRIMARY KEY, v int)")
		d.loader(nil).write(records("t: id v", "0,0", "1,0")).write(records("t: id v", "1,1", "2,1", "3,1")).wantAside("")
		d.sql("INSERT INTO t (v) VALUES (9)")
		d.want("SELECT * FROM t ORDER BY id", "0,0 1,1 2,1 3,1 4,9")
	})
}

// Each row gives a type, a value that it holds, and values that it would change.
var limits = map[string][][]string{
	lite: {
		{"NUMERIC(30,10)", "1.25", "12345678901234567890.0123456789", "9223372036854775808"}, {"UUID", "7", "007", "1e3"},
		{"JSON", "[1.10]", "1e400", "{"}, {"REAL", "0.1", "NaN", "9007199254740993"}, {"INTEGER", "7", "7.5"},
	},
	pg: {
		{"numeric(5,2)", "999.99", "1.234e0", "1000"}, {"numeric(5,-2)", "100", "150"}, {"varchar(2)", "数量", "ab ", "\xff"}, {"real", "0.1", "16777217"},
		{"timestamp(0)", "2026-01-05 08:30:00", "2026-01-05 08:30:00.5"}, {"time", "24:00:00", "24:00:01", "-01:00:00", "08:30:00.1234567"},
		{"smallint", "-32768", "32768"}, {"date", "2026-01-05", "2026-01-05 08:30"}, {"timestamptz", "2026-01-05 08:30:00+00", "2026-01-05 08:30"},
		{"numeric(3,1)[]", "{1.5}", "{1.55}"}, {"interval(0)", "00:00:01", "1.5 seconds"}, {"bit(3)", "011", "8", "01"}, {"short", "ab", "abc", "no"},
		{"uuid", "00000000-0000-0000-0000-000000000001", "x"}, {"jsonb", "[1.10]", `"\u0000"`}, {"tsvector", "'a'", "'a"},
	},
	my: {
		{"decimal(5,2)", "999.99", "1.234e0", "1000"}, {"varchar(2)", "数量", "ab ", "\xff"}, {"char(3)", "a", "a "}, {"float", "0.1", "16777217"},
		{"double(5,2)", "1.25", "1.255e0"}, {"datetime", "2026-01-05 08:30:00", "2026-01-05 08:30:00.5", "10000-01-01"}, {"year", "2026", "26"},
		{"time", "-838:59:59", "839:00:00"}, {"enum('a''s','b')", "a's", "2", "B"}, {"tinyint unsigned", "255", "256", "-1"},
		{"text CHARACTER SET latin1", "é", "数"}, {"text CHARACTER SET utf8mb3", "数", "\U0001f680"}, {"tinytext", "a", strings.Repeat("a", 255) + " "},
	},
}

func TestNothingIsRounded(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		if d.kind == pg {
			d.sql("CREATE DOMAIN short AS varchar(2) CHECK (VALUE <> 'no')")
		}
		l := d.loader(nil)
		for i, limit := range limits[d.kind] {
			if limit[0] == "numeric(5,-2)" && d.before(15) {
				continue // It has no such type.
			}
			name := fmt.Sprint("t", i)
			d.sql("CREATE TABLE " + name + " (id int PRIMARY KEY, v " + limit[0] + ")")
			// The second round meets rows that are there already.
			for round := range 2 {
				run := records(name + ": id v")
				for id, text := range append([]string{limit[1]}, limit[1:]...) {
					run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(int64(id)), sdk.Text(text)}})
				}
				if l.write(run); len(l.Aside) != len(limit)-2 {
					t.Errorf("%s set aside %d of %q in round %d", limit[0], len(l.Aside), limit[2:], round)
				}
				l.Aside = nil
				d.sql(fmt.Sprintf("INSERT INTO %s (id) VALUES (%d)", name, 2+round*9))
			}
			d.want("SELECT v FROM "+name+" WHERE v IS NOT NULL", limit[1]+" "+limit[1])
		}
	})
}

func TestRowPastPacketLimit(t *testing.T) {
	d := open(t, my)
	var limit int
	_, err := fmt.Sscan(d.sql("SELECT @@max_allowed_packet"), &limit)
	must(t, err)
	l := d.loader(settings{"create": true}).write(records("t: id* v", "1,a", "2,"+strings.Repeat("x", limit), "3,c"))
	wantError(t, l.Aside[0].Reason, "max_allowed_packet")
	d.want("SELECT * FROM t", "1,a 3,c")
}
