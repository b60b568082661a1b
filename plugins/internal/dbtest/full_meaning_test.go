package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// A load does not write a generated column, so nothing but verify would see a wrong value there.
func TestGeneratedColumnsHaveTheSourcesValues(t *testing.T) {
	tables := map[string][2]string{
		my: {`(id int PRIMARY KEY, v varchar(9) COLLATE utf8mb4_bin, x double,
			blank varchar(9) AS (nullif(v, '')) STORED, same int AS (CASE WHEN v = 'é' THEN 1 ELSE 0 END) STORED, loud varchar(9) AS (upper(v)) STORED,
			cut char(2) AS (substr(v, 1, 2)) STORED, whole int AS (x) STORED, next int AS (abs(id)) STORED) CHARSET utf8mb4`,
			`(id, v, x) VALUES (1, ' ', 2.5), (2, 'é ', 3.5), (3, 'ßﬁǆ', 0)`},
		pg: {`(id int PRIMARY KEY, at timestamp, second timestamp(0) GENERATED ALWAYS AS (at) STORED, next int GENERATED ALWAYS AS (abs(id)) STORED)`,
			`(id, at) VALUES (1, '2020-01-01 10:00:00.7')`},
		lite: {`(id INT PRIMARY KEY, v TEXT COLLATE RTRIM, x REAL, n DECIMAL(9,3),
			blank TEXT AS (nullif(v, '')), whole INTEGER AS (abs(x)), cents DECIMAL(9,2) AS (abs(n)), next INTEGER AS (abs(id)))`,
			`(id, v, x, n) VALUES (1, ' ', 2, 1.5), (2, 'a', 2.5, 1.5), (3, 'a', 2, 1.255)`},
	}
	t.Parallel()
	for kind, table := range tables {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			source := open(t, kind)
			source.sql("CREATE TABLE t " + table[0])
			empty := source.reader(nil).read()
			source.sql("INSERT INTO t " + table[1])
			runs := source.reader(nil).read()
			want := map[string][]sdk.Value{}
			for _, row := range rowsOf(runs) {
				want[row.Values[0].String()] = row.Values
			}
			each(t, func(t *testing.T, d *database) {
				if d.kind == kind {
					return
				}
				l := d.loader(full(nil)).write(empty...).write(runs...)
				l.wantDoubts()
				copied := d.reader(nil).read()
				if descriptionIn(t, copied, "t").Column("next").Generated == nil {
					t.Error("an exact expression is not carried")
				}
				// A row may be set aside, as any is whose value does not fit. The first fits.
				d.want("SELECT min(id) FROM t", "1")
				for _, row := range rowsOf(copied) {
					for j, v := range want[row.Values[0].String()] {
						if sense(row.Values[j]) != sense(v) {
							t.Errorf("column %s holds %q, want %q", runs[0].Table.Columns[j].Name, row.Values[j], v)
						}
					}
				}
			})
		})
	}
}

func TestChecksOrderInstantsAsTheSourceDoes(t *testing.T) {
	t.Parallel()
	source := open(t, pg)
	source.sql(`CREATE TABLE t (id int PRIMARY KEY, a timestamptz, b timestamptz,
			CONSTRAINT after CHECK (b > a), CONSTRAINT before CHECK (a < b), CONSTRAINT least CHECK (b >= a), CONSTRAINT most CHECK (a <= coalesce(b, a)));
		INSERT INTO t VALUES (1, '2020-01-01 10:00:00Z', '2020-01-01 10:00:00.5Z'), (2, '2020-01-01 10:00:00.12Z', '2020-01-01 12:00:00.123+02')`)
	runs := source.reader(nil).read()
	each(t, func(_ *testing.T, d *database) {
		l := d.loader(full(nil))
		if omitted := l.define(runs).Omitted; len(omitted) > 0 {
			d.t.Errorf("it lists %v", omitted)
		}
		l.write(runs...).wantDoubts()
		d.refuses("UPDATE t SET b = a")
	})
}

func TestAForeignKeyThatBecomesStricterIsListed(t *testing.T) {
	t.Parallel()
	source := open(t, my)
	source.sql(`CREATE TABLE t (code varchar(5) PRIMARY KEY, up varchar(5), CONSTRAINT tree FOREIGN KEY (up) REFERENCES t (code)) COLLATE utf8mb4_general_ci`)
	runs := source.reader(nil).read()
	each(t, func(t *testing.T, d *database) {
		listed := false
		for _, o := range d.loader(full(nil)).define(runs).Omitted {
			listed = listed || strings.HasPrefix(o.Text, `foreign key "tree" is carried with a difference`)
		}
		if listed != (d.kind != my) {
			t.Errorf("it is listed: %v", listed)
		}
	})
}

func TestAPrimaryKeyKeepsItsNameInPostgreSQL(t *testing.T) {
	t.Parallel()
	source, d := open(t, pg), open(t, pg)
	source.sql(`CREATE TABLE a (id int CONSTRAINT "PK_a" PRIMARY KEY); CREATE TABLE b (id int CONSTRAINT taken PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY)`)
	d.sql("CREATE SEQUENCE taken")
	runs := source.reader(nil).read()
	l := d.loader(full(nil))
	if script := strings.Join(l.define(runs).Statements, "\n"); !strings.Contains(script, `CONSTRAINT "PK_a" PRIMARY KEY`) {
		t.Errorf("the script is\n%s", script)
	}
	l.write(runs...).wantDoubts()
	d.want("SELECT conname FROM pg_constraint WHERE conrelid::regclass::text IN ('a', 'b', 'c') AND contype = 'p' ORDER BY conrelid::regclass::text", "PK_a b_pkey c_pkey")
}

func TestAForeignKeyThatIsNotCarriedLimitsNoText(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{pg, lite} {
		source := open(t, kind)
		source.sql(`CREATE TABLE p (id int PRIMARY KEY, code text UNIQUE); CREATE TABLE t (id int PRIMARY KEY, code text CONSTRAINT up REFERENCES p (code))`)
		d := open(t, my)
		l, log := d.loggingLoader(full(nil), "local")
		l.write(source.reader(nil).read()...).wantDoubts()
		l.write(ofDatabase("t: id* code", "1,"+strings.Repeat("x", 900))).wantAside("")
		if !strings.Contains(log.String(), `foreign key \"up\" is not carried`) {
			t.Errorf("the log is\n%s", log)
		}
	}
}
