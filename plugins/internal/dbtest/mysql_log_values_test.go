package dbtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// A sample is a column's type, and literals for it.
type sample struct {
	declared string
	values   []string
}

func randomly(n int, literal func(*rand.Rand) string) []string {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	values := make([]string, n)
	for i := range values {
		values[i] = literal(random)
	}
	return values
}

func digits(r *rand.Rand, most int) string {
	text := "0"
	for range r.IntN(most + 1) {
		text += strconv.Itoa(max(0, r.IntN(14)-4))
	}
	return text
}

func sign(r *rand.Rand) string { return []string{"", "-"}[r.IntN(2)] }

func randomDouble(r *rand.Rand) string {
	mantissa, _ := strconv.ParseFloat(digits(r, 17), 64)
	return sign(r) + strconv.FormatFloat(mantissa*math.Pow(10, float64(r.IntN(50)-35)), 'e', -1, 64)
}

func momentSamples() (samples []sample) {
	for scale := range 7 {
		samples = append(samples,
			sample{fmt.Sprintf("time(%d)", scale), append(randomly(20, func(r *rand.Rand) string {
				return fmt.Sprintf("'%s%d:%d:%d.%s'", sign(r), r.IntN(838)*r.IntN(2), r.IntN(60), r.IntN(60), digits(r, 6)[1:]+"0")
			}), "'-838:59:59'", "'838:59:59'", "'-00:00:00.000001'", "'-00:00:00.9'", "'-00:00:01'", "0")},
			sample{fmt.Sprintf("datetime(%d)", scale), []string{"0", "'2020-00-00 10:00:00.5'", "'0001-01-01'", "'9999-12-31 23:59:58.123456'", "'1969-02-03 04:05:06.000001'"}},
			sample{fmt.Sprintf("timestamp(%d) NULL", scale), []string{"0", "'1970-01-01 08:00:01'", "'2038-01-19 03:14:06.987654'", "'2024-02-29 00:00:00.01'"}})
	}
	return samples
}

func commonSamples() []sample {
	samples := []sample{
		{"year", []string{"0", "1901", "2155"}},
		{"tinyint", []string{"-128", "127"}}, {"tinyint unsigned", []string{"255"}}, {"smallint", []string{"-32768"}}, {"smallint unsigned", []string{"65535"}},
		{"mediumint", []string{"-8388608", "-1"}}, {"mediumint unsigned", []string{"16777215"}}, {"int", []string{"-2147483648"}},
		{"int(12) unsigned zerofill", []string{"4294967295", "7"}}, {"bigint", []string{"-9223372036854775808"}}, {"bigint unsigned", []string{"18446744073709551615", "0"}},
		{"decimal(8,2) zerofill", []string{"0", "1.5"}}, {"float", []string{"0.1", "-3.4e38", "16777217", "1e-40"}}, {"float(7,3)", []string{"1234.567"}},
		{"double", randomly(10, randomDouble)}, {"bit(1)", []string{"0", "1"}}, {"bit(13)", []string{"4097"}}, {"bit(64)", []string{"18446744073709551615", "2"}},
		{"date", []string{"0", "'2020-02-00'", "'9999-12-31'", "'0001-01-01'"}},
		{"point", []string{"point(1, 2.5)"}}, {"geometry", []string{"ST_GeomFromText('LINESTRING(0 0, 1 1)', 3857)"}},
		{"binary(4)", []string{"''", "X'0100'", "X'00000020'"}}, {"varbinary(300)", []string{"X'00ff00'", "''"}},
		{"tinyblob", []string{"X'ff'"}}, {"mediumblob", []string{"repeat(X'00', 70000)"}}, {"longtext", []string{"''", "'😀\\0 '"}},
		{"char(4)", []string{"'a  '", "''", "' 😀'"}}, {"char(255)", []string{"repeat('😀', 255)", "'a'"}}, {"varchar(63)", []string{"'a '"}}, {"varchar(64)", []string{"'b '"}},
		{"enum('a', '😀', 'it''s', '')", []string{"1", "2", "3", "4", "'none'"}}, {"enum('甲', '乙') CHARSET gbk", []string{"2"}},
		{"enum(" + series(300, ",", "'v#'") + ")", []string{"300"}}, {"set(" + series(64, ",", "'m#'") + ")", []string{"''", "'m64,m1'", "'m9'"}},
		{"set('é', 'b') CHARSET latin1", []string{"3"}}, {"enum('é', 'b') CHARSET utf16", []string{"1"}},
		{"varchar(256) CHARSET latin1", []string{"_latin1 X'" + series(9, "", "8#9#f#") + "005c7f80'"}}, {"char(3) CHARSET swe7", []string{"'Åa'"}},
		{"json", []string{
			`'{"b": [1, 1.0, -0.0, 1e15, 1e14, 70000, -70000, 5000000000, 18446744073709551615, true, null], "aa": {"": "\\u0001\\n\\"/\\\\é😀\\u007f"}, "c": {}, "d": []}'`,
			`'"a"'`, `'null'`, `'-1'`, "json_array(repeat('x', 70000), 70000, -2, json_object('k', false))",
			"json_array(1.50, -0.001, DATE '2020-01-02', TIME '-10:00:00.5', TIMESTAMP '2020-01-02 03:04:05')",
			"'[" + strings.Join(randomly(400, randomDouble), ",") + "]'",
		}},
		{"int AS (length(c1) + 1) STORED", []string{"DEFAULT"}}, {"int INVISIBLE", []string{"5"}},
	}
	for _, size := range [][2]int{{65, 30}, {10, 0}, {9, 9}, {18, 9}, {20, 1}, {1, 0}} {
		samples = append(samples, sample{fmt.Sprintf("decimal(%d,%d)", size[0], size[1]), randomly(20, func(r *rand.Rand) string {
			return sign(r) + digits(r, size[0]-size[1]) + "." + digits(r, size[1])[1:]
		})})
	}
	for charset, text := range map[string]string{
		"gbk": "水质 乗縗a?", "gb2312": "水质", "big5": "許功蓋", "sjis": "表ｱ\\\\~", "cp932": "①ｿ", "ujis": "丂ｱ水", "euckr": "한글", "cp1251": "вода",
		"ucs2": "水 a", "utf16": "😀?", "utf16le": "😀水", "utf32": "😀", "utf8mb3": "水", "ascii": "a", flavour("koi8r", "gb18030"): flavour("да", "😀€水"),
	} {
		samples = append(samples, sample{"char(9) CHARSET " + charset, []string{"'" + text + " '", "''"}}, sample{"text CHARSET " + charset, []string{"'" + text + " '"}})
	}
	return append(samples, momentSamples()...)
}

func mariaDBSamples() []sample {
	long := []string{"''", "'a'", "repeat('水', 200)"}
	return []sample{
		{"varchar(255) COMPRESSED", long}, {"text COMPRESSED CHARSET gbk", long}, {"varbinary(255) COMPRESSED", []string{"repeat('a', 255)", "'b'"}}, {"blob COMPRESSED", long},
		{"uuid", []string{"'123e4567-e89b-12d3-a456-426655440000'", "'f47ac10b-58cc-4372-a567-0e02b2c3d479'", "'01890a5d-ac96-774b-bcce-b302099a8057'", "'00000000-0000-0000-0000-000000000000'"}},
		{"inet4", []string{"'10.0.0.0'", "'0.0.0.0'"}},
		{"inet6", append(randomly(60, func(r *rand.Rand) string {
			groups := make([]string, 8)
			for i := range groups {
				groups[i] = []string{"0", "0", "0", "ffff", "1a"}[r.IntN(5)]
			}
			return "'" + strings.Join(groups, ":") + "'"
		}), "'::'", "'::1'", "'::1.2.3.4'", "'::ffff:1.2.3.4'", "'1:2:3:0:5:6:7:8'", "'1::'")},
		{"varchar(9) COLLATE utf8mb4_uca1400_ai_ci", []string{"'é'"}}, {"text UNIQUE", []string{"uuid()"}},
	}
}

// wantLoggedAsCopied deletes the rows before their changes are read, so that none can be read again from the table.
func wantLoggedAsCopied(d *database, samples []sample) {
	d.t.Helper()
	var columns, names string
	rows := 0
	for i, s := range samples {
		columns += fmt.Sprintf(", c%d %s", i, s.declared)
		names += fmt.Sprintf(", c%d", i)
		rows = max(rows, len(s.values))
	}
	d.sql("SET sql_mode = '', time_zone = '+08:00'; CREATE TABLE t (id int PRIMARY KEY" + columns + ")")
	f := d.begun(nil)
	for row := range rows {
		values := strconv.Itoa(row)
		for _, s := range samples {
			if row < len(s.values) || s.values[0] == "DEFAULT" {
				values += ", " + s.values[row%len(s.values)]
			} else {
				values += ", NULL"
			}
		}
		d.sql("INSERT INTO t (id" + names + ") VALUES (" + values + ")")
	}
	var copied [][]string
	for _, run := range d.reader(nil).read() {
		for _, row := range run.All() {
			var texts []string
			for _, v := range row.Values {
				texts = append(texts, v.Type().String()+" "+v.String())
			}
			copied = append(copied, texts)
		}
	}
	d.sql("DELETE FROM t ORDER BY id")
	n := 0
	for _, run := range f.read() {
		for _, row := range run.All() {
			for i, v := range row.Values[1:] {
				if got, want := v.Type().String()+" "+v.String(), copied[n%rows][i+1]; got != want {
					d.t.Errorf("%.40s in the %s of row %d\n got %.9000q\nwant %.9000q", samples[i].declared, row.Op, n%rows, got, want)
				}
			}
			n++
		}
	}
	if n != 2*rows {
		d.t.Errorf("there are %d changes to %d rows", n, rows)
	}
	f.wantHeals("")
}

func TestBinlogValuesAreThoseOfACopy(t *testing.T) {
	t.Run("common", func(t *testing.T) { wantLoggedAsCopied(open(t, my), commonSamples()) })
	if mariaDBServer.IsMySQL {
		return
	}
	t.Run("MariaDB's own", func(t *testing.T) { wantLoggedAsCopied(open(t, my), mariaDBSamples()) })
	t.Run("old times", func(t *testing.T) {
		d := open(t, my)
		d.setGlobal("mysql56_temporal_format", "OFF", "ON")
		wantLoggedAsCopied(d, momentSamples())
	})
}

func TestBinlogReadsAgainWhatItCannotDecode(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (k varchar(9) CHARSET gbk PRIMARY KEY, a varchar(9) CHARSET cp1250, j json" + flavour(", y year(2)", ", y year, KEY ((y + 1))") + ")")
	m := d.loggedMirror(open(t, lite), settings{"create": true})
	m.follows("t",
		"SET sql_mode = ''; INSERT INTO t VALUES ('水', _cp1250 X'81', NULL, NULL), ('火', 'a', "+flavour("'1'", "json_array(X'01')")+", 2020)",
		"UPDATE t SET k = '木' WHERE k = '水'")
}

func TestBinlogLeavesOutHistory(t *testing.T) {
	if mariaDBServer.IsMySQL {
		return
	}
	d := open(t, my)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, v int) WITH SYSTEM VERSIONING;
		CREATE TABLE u (id int PRIMARY KEY, v int, s timestamp(6) AS ROW START, e timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING;
		CREATE TABLE x (id int PRIMARY KEY, v int, s bigint unsigned AS ROW START, e bigint unsigned AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING`)
	m := d.loggedMirror(open(t, my), settings{"create": true})
	for _, table := range []string{"t", "u"} {
		for _, statement := range []string{
			"INSERT INTO # (id, v) VALUES (1, 1), (2, 2), (3, 3)", "UPDATE # SET v = v + 1", "UPDATE # SET id = 4 WHERE id = 1",
			"DELETE FROM # WHERE id = 2", "REPLACE INTO # (id, v) VALUES (3, 9)", "DELETE HISTORY FROM #",
		} {
			m.follows(table, strings.Replace(statement, "#", table, 1))
		}
	}
	d.sql("INSERT INTO x (id, v) VALUES (1, 1); UPDATE x SET v = 2")
	m.read()
	if got := m.heals(); got != "x" && got != "*" {
		t.Errorf("after changes that are versioned by transaction, it heals %q", got)
	}
}
