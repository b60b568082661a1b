package dbtest

import "testing"

func TestValuesAreExactBehindAPooler(t *testing.T) {
	const (
		table = "CREATE TABLE t (id int PRIMARY KEY, f float8, b bytea, i interval, at timestamptz, name text)"
		row   = ", 0.1::float8 + 0.2, 'abcd12', '-1 day +2 hours', '2026-01-02 03:04:05+00', '数')"
		odd   = "0,escape,sql_standard"
		knobs = "SELECT current_setting('extra_float_digits'), current_setting('bytea_output'), current_setting('IntervalStyle')"
	)
	pooler, source, target := startPooler(t), open(t, pg), open(t, pg)
	var neighbours []*database
	for _, d := range []*database{source, target} {
		d.sql(table)
		for _, setting := range []string{
			"extra_float_digits = 0", "bytea_output = escape", "IntervalStyle = sql_standard", "DateStyle = 'SQL, DMY'",
			"TimeZone = 'Asia/Shanghai'", "client_encoding = LATIN1",
		} {
			d.sql("ALTER DATABASE " + d.sql("SELECT current_database()") + " SET " + setting)
		}
		// Other clients open the server connections among which xflow's statements are then dealt.
		d.address = pooler.URL(d.address)
		for range 5 {
			other := d.another()
			other.sql("BEGIN")
			neighbours = append(neighbours, other)
		}
	}
	for _, other := range neighbours {
		other.sql("COMMIT")
	}

	source.sql("INSERT INTO t VALUES (1" + row)
	m := source.mirror(target, nil)
	source.sql("INSERT INTO t VALUES (2" + row)
	const values = ",0.30000000000000004,\\x616263643132,-1 days +02:00:00,2026-01-02 03:04:05+00,数"
	m.same(plainRows, "1"+values+" 2"+values)
	if got, want := show(source.reader(nil).read()), show(target.reader(nil).read()); got != want || got == "" {
		t.Errorf("copies of the two ends give\n%s\nand\n%s", got, want)
	}

	for _, other := range neighbours {
		other.sql("BEGIN")
		other.want(knobs, odd)
	}
}
