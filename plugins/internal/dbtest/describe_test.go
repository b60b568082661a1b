package dbtest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// descriptionIn returns the description on the one run of a table that has any.
func descriptionIn(t *testing.T, runs []*sdk.Rows, table string) *ddl.Table {
	t.Helper()
	described := slices.DeleteFunc(slices.Clone(runs), func(run *sdk.Rows) bool { return run.Table.Name != table || !ddl.Has(run.Table) })
	if len(described) != 1 {
		t.Fatalf("%d runs describe table %s", len(described), table)
	}
	d, err := ddl.Of(described[0].Table)
	must(t, err)
	return d
}

// facts has a line for each thing that a description says.
func facts(d *ddl.Table) (lines []string) {
	add := func(format string, args ...any) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
	}
	word := func(set bool, text string) string { return map[bool]string{true: text}[set] }
	for _, c := range d.Columns {
		y := c.Type
		if y.Element != nil {
			y = *y.Element
		}
		add("%s %s%s%s %s %s %s %s", c.Name, y.Kind, word(y.Bits+y.Length+y.Precision+y.Fraction > 0, fmt.Sprint(y.Bits+y.Length+y.Precision+y.Fraction)),
			word(c.Type.Element != nil, "[]"), word(y.Unsigned, "unsigned"), word(y.Fixed, "fixed"), strings.Join(y.Members, "|"), word(c.NotNull, "needed"))
		switch {
		case c.Default != nil:
			add("%s = %s %s", c.Name, c.Default, word(c.OnUpdateNow, "and on update"))
		case c.Generated != nil:
			add("%s as %s %s", c.Name, c.Generated.Expr, word(c.Generated.Stored, "stored"))
		case c.Identity != nil:
			add("%s counts from %d by %d %s", c.Name, c.Identity.Start, c.Identity.Step, word(c.Identity.Always, "always")+word(c.Identity.Reuses, "reusing"))
		}
		if c.Collation.Ignores&(sdk.FoldCase|sdk.FoldASCIICase) != 0 {
			add("%s ignores case", c.Name)
		}
	}
	for _, c := range d.Checks {
		add("check %s %s %s", c.Name, c.Expr, word(c.Unvalidated, "unvalidated"))
	}
	for _, x := range d.Indexes {
		var parts []string
		for _, p := range x.Parts {
			parts = append(parts, p.Column+p.Expr.String()+word(p.Prefix > 0, fmt.Sprint(":", p.Prefix))+word(p.Descending, " desc")+word(p.Collation != nil, " collated"))
		}
		add("%s %s %s %s %s %s", word(x.Primary, "primary")+word(x.Unique && !x.Primary, "unique")+word(!x.Unique, "index"), word(!x.Primary, x.Name),
			strings.Join(parts, ","), word(x.Where != nil, "where "+x.Where.String()), string(x.Method)+word(x.Include != nil, fmt.Sprint(x.Include)), x.Deferral)
	}
	for _, k := range d.ForeignKeys {
		add("key %s %v to %s%v %s/%s %s", k.Name, k.Columns, k.Parent, k.To, k.OnDelete, k.OnUpdate, k.Deferral)
	}
	for _, o := range d.Omitted {
		add("%s", o)
	}
	return lines
}

// wantFacts wants, for each line of want, a fact that is just so, or that starts so if the line ends in "…".
func wantFacts(t *testing.T, d *ddl.Table, want string) {
	t.Helper()
	got := facts(d)
	for line := range strings.Lines(strings.TrimSpace(want)) {
		start, open := strings.CutSuffix(strings.TrimSpace(line), "…")
		if !slices.ContainsFunc(got, func(fact string) bool { return fact == start || (open && strings.HasPrefix(fact, start)) }) {
			t.Errorf("the description lacks: %s", strings.TrimSpace(line))
		}
	}
	if t.Failed() {
		t.Logf("it has:\n%s", strings.Join(got, "\n"))
	}
}

// readOnly returns the settings for a new account that may only read the tables.
func (d *database) readOnly() settings {
	if d.kind == lite {
		return nil
	}
	name, _, _ := strings.Cut(filepath.Base(d.address), "?")
	user := "viewer_" + name
	if d.kind == pg {
		must(d.t, postgresServer.Admin(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", user, rig.DatabasePassword)))
		d.sql("GRANT SELECT ON ALL TABLES IN SCHEMA public TO " + user)
	} else {
		must(d.t, mariaDBServer.Admin(fmt.Sprintf("CREATE USER %s@'127.0.0.1' IDENTIFIED BY '%s'", user, rig.DatabasePassword)))
		must(d.t, mariaDBServer.Admin("GRANT SELECT ON "+name+".* TO "+user+"@'127.0.0.1'"))
	}
	return settings{"url": strings.Replace(d.address, "//"+rig.DatabaseUser+":", "//"+user+":", 1)}
}

func TestEachCatalogueGivesTheSameDescription(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE p (a int, b int, PRIMARY KEY (a, b));
			CREATE TABLE t (id int PRIMARY KEY, a int DEFAULT -1, b int, s varchar(9) DEFAULT 'it''s 😀', n decimal(5,2) NOT NULL DEFAULT 1.50,
				ok boolean DEFAULT true, day date DEFAULT '2020-01-02', twice int GENERATED ALWAYS AS (id * 2) STORED,
				CONSTRAINT listed CHECK (s IN ('é', 'b''')), CONSTRAINT ranged CHECK (n BETWEEN -1.5 AND 9), CONSTRAINT either CHECK (ok OR b IS NOT NULL),
				CONSTRAINT pair UNIQUE (b, a), CONSTRAINT up FOREIGN KEY (a, b) REFERENCES p (a, b) ON DELETE CASCADE);
			CREATE INDEX sorted ON t (day DESC, n); CREATE VIEW v AS SELECT id FROM t`)
		runs := d.reader(d.readOnly()).read()
		wantFacts(t, descriptionIn(t, runs, "t"), `
			a = -1
			s text9
			s = "it's 😀"
			n decimal5 needed
			n = 1.50
			ok bool
			ok = true
			day = date:2020-01-02
			twice as (* id 2) stored
			check listed (in s "é" "b'")
			check ranged (AND (>= n -1.5) (<= n 9))
			check either (OR ok (not (is_null b)))
			primary id
			unique pair b,a
			index sorted day desc,n
			key up [a b] to p[a b] CASCADE/`)
		wantFacts(t, descriptionIn(t, runs, "p"), `view "v" is not carried…`)
	})
}

func TestPostgresDescribesItsOwnFeatures(t *testing.T) {
	d := open(t, pg)
	d.sql(`CREATE TYPE mood AS ENUM ('sad', 'o''k'); CREATE DOMAIN age AS smallint NOT NULL DEFAULT 3 CONSTRAINT grown CHECK (VALUE > 0);
		CREATE SEQUENCE loose; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
		CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5) PRIMARY KEY, serial serial, m mood DEFAULT 'sad', moods mood[], years age,
			u uuid DEFAULT gen_random_uuid(), at timestamptz(3) DEFAULT now(), since timestamptz DEFAULT '2020-01-01 00:00+02', day date DEFAULT now(),
			utc timestamp DEFAULT (now() AT TIME ZONE 'utc'), tags text[] DEFAULT ARRAY['a"', 'b'], j jsonb DEFAULT '{}', raw bytea DEFAULT '\x00ff',
			bits bit(3) DEFAULT B'101', span interval DEFAULT '1 day', s varchar(9) DEFAULT '\', r int4range, up bigint, n numeric,
			CONSTRAINT matched CHECK (s ~ '^a' AND s NOT IN ('x', 'y') AND trim(s) <> ''), CONSTRAINT one CHECK ((up IS NULL)::int + (n IS NULL)::int = 1),
			CONSTRAINT hashed CHECK (md5(s) <> ''), CONSTRAINT halved CHECK (up::numeric / 2 > 1), CONSTRAINT mixed CHECK (n * up > 0),
			CONSTRAINT apart EXCLUDE USING gist (r WITH &&), CONSTRAINT late UNIQUE (s) DEFERRABLE INITIALLY DEFERRED,
			CONSTRAINT tree FOREIGN KEY (up) REFERENCES t ON UPDATE SET NULL DEFERRABLE);
		ALTER TABLE t ADD CONSTRAINT new CHECK (up > 0) NOT VALID; COMMENT ON COLUMN t.s IS 'x';
		CREATE UNIQUE INDEX folded ON t (lower(s) DESC) WHERE m <> 'sad'; CREATE INDEX words ON t USING gin (j); CREATE INDEX wide ON t (s COLLATE "C") INCLUDE (u);
		CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f();
		CREATE TABLE parts (k int, t bigint REFERENCES t) PARTITION BY RANGE (k); CREATE TABLE part PARTITION OF parts DEFAULT`)
	runs := d.reader(nil).read()
	wantFacts(t, descriptionIn(t, runs, "t"), `
		id counts from 10 by 5 always
		serial counts from 1 by 1
		m enum sad|o'k
		m = "sad"
		moods enum[] sad|o'k
		years int16 needed
		years = 3
		check years_grown (> years 0)
		u = new_uuid
		at instant3
		at = now
		since = timestamp:2019-12-31 22:00:00
		day = today
		default of column "utc" is not carried…
		tags = "{\"a\\\"\",\"b\"}"
		j = "{}"
		raw = bytes:00ff
		bits = bits:101
		span = "1 day"
		s = "\\"
		check matched (AND (matches s "^a") (not (in s "x" "y")) (<> (trim s) ""))
		check one (= (+ (case (is_null up) 1 (not (is_null up)) 0 null) (case (is_null n) 1 (not (is_null n)) 0 null)) 1)
		check mixed (> (* n up) 0)
		check new (> up 0) unvalidated
		check "hashed" is not carried: it calls md5()
		check "halved" is not carried: it casts a number…
		index "apart" is not carried: it is an exclusion constraint
		unique late s DEFERRABLE INITIALLY DEFERRED
		unique folded (lower s) desc where (<> m "sad")
		index words j gin
		index wide s collated [u]
		key tree [up] to t[id] /SET NULL DEFERRABLE
		trigger "touch" is not carried…
		property "comments" is not carried…
		routine "f" is not carried…
		sequence "loose" is not carried…`)
	wantFacts(t, descriptionIn(t, runs, "parts"), `
		property "partitioning" is not carried…
		key parts_t_fkey [t] to t[id] /`)
}

func TestMySQLDescribesItsOwnFeatures(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE t (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, flag tinyint(1) DEFAULT 1 CHECK (flag = 1), level tinyint(1) DEFAULT 1, bit bit(1) DEFAULT b'0',
			bits bit(5) DEFAULT 5, y year DEFAULT 2001, e enum('a', 'b''c') DEFAULT 'a', tags set('x', 'y'), z mediumint(5) zerofill DEFAULT 3, j json,
			at timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), u char(36) DEFAULT (uuid()), raw varbinary(4) DEFAULT 0xff00,
			word varchar(9) DEFAULT 'NULL' COMMENT 'x', asked varchar(9) DEFAULT '\\?', s varchar(20) COLLATE utf8mb4_general_ci, body text, whole varchar(40) AS (concat(s, ' é')) VIRTUAL,
			CONSTRAINT low CHECK (level < 9), CONSTRAINT hashed CHECK (md5(s) <> ''), KEY start (s(3)), FULLTEXT KEY words (body)) CHARSET utf8mb4;
		INSERT INTO t (level) VALUES (2); CREATE TABLE parts (k int) PARTITION BY HASH (k); CREATE PROCEDURE f() SELECT 1`)
	d.sql("CREATE TRIGGER touch BEFORE INSERT ON t FOR EACH ROW SET @a = 1")
	runs := d.reader(nil).read()
	wantFacts(t, descriptionIn(t, runs, "t"), `
		id int64 unsigned needed
		id counts from 1 by 1
		flag bool
		flag = true
		level int8
		level = 1
		check low (< level 9)
		bit bool
		bit = false
		bits = bits:00101
		y year
		y = 2001
		e enum a|b'c
		tags set x|y
		z int24 unsigned
		z = 3
		j json
		at instant3 needed
		at = now and on update
		u text36 fixed
		u = new_uuid
		raw = bytes:ff00
		word = "NULL"
		asked = "\\?"
		s ignores case
		whole as (concat s " é")
		index start s:3
		index "words" is not carried…
		check "hashed" is not carried: it calls md5()
		trigger "touch" is not carried…
		property "comments" is not carried…
		routine "f" is not carried…`)
	wantFacts(t, descriptionIn(t, runs, "parts"), `property "partitioning" is not carried…`)
}

func TestSQLiteDescribesItsOwnFeatures(t *testing.T) {
	d := open(t, lite)
	d.sql(`CREATE TABLE p (id INTEGER PRIMARY KEY);
		CREATE TABLE t ( -- a comment (with a bracket
			id INTEGER PRIMARY KEY AUTOINCREMENT, [check] TEXT COLLATE nocase UNIQUE DEFAULT "a,b" CHECK (t."CHECK" != "x"), n INT DEFAULT '7', mask INT DEFAULT 0x10,
			at DATETIME DEFAULT (datetime('now')), made TEXT DEFAULT CURRENT_TIMESTAMP, local DATETIME DEFAULT (datetime('now', 'localtime')), gone BOOLEAN DEFAULT 0,
			a INT REFERENCES P DEFERRABLE INITIALLY DEFERRED, b INT CONSTRAINT second REFERENCES p (ID) ON DELETE SET NULL, c INT REFERENCES nowhere,
			v AS (n + 1), k INT UNIQUE ON CONFLICT REPLACE, CHECK (made GLOB '2*'), CHECK (n));
		CREATE UNIQUE INDEX live ON t (lower(made) DESC, made COLLATE NOCASE) WHERE NOT gone AND n IS NOT 3;
		CREATE TRIGGER touch AFTER INSERT ON t BEGIN SELECT 1; END`)
	runs := d.reader(nil).read()
	wantFacts(t, descriptionIn(t, runs, "p"), "id counts from 1 by 1 reusing")
	wantFacts(t, descriptionIn(t, runs, "t"), `
		id counts from 1 by 1
		check = "a,b"
		check ignores case
		check t_check_check (<> check "x")
		unique t_check_key check
		n = 7
		mask = 16
		at = now
		made = now
		default of column "local" is not carried: it calls datetime()
		gone = false
		key t_a_fkey [a] to p[id] / DEFERRABLE INITIALLY DEFERRED
		key second [b] to p[id] SET NULL/
		foreign key "t_c_fkey" is not carried…
		expression of generated column "v" is not carried…
		property "ON CONFLICT REPLACE" is not carried…
		check "t_check_2" is not carried: it uses GLOB
		check t_check_3 (<> n 0)
		unique live (lower made) desc,made collated where (AND (not gone) (not (coalesce (= n 3) (AND (is_null n) (is_null 3)))))
		trigger "touch" is not carried…`)
}

func TestTheDescriptionTravelsInEveryMode(t *testing.T) {
	eachMode(t, func(t *testing.T, d *database, mode settings) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL DEFAULT 4); CREATE TABLE unused (id int PRIMARY KEY, v int NOT NULL DEFAULT 5)")
		d.sql("INSERT INTO t (id) VALUES " + series(5, ",", "(#)"))
		f := d.feed(func(e *sdk.Env) { e.Batch.Rows = 2 })
		f.restart(mode)
		runs := f.read()
		wantFacts(t, descriptionIn(t, runs, "unused"), "v = 5")
		described := descriptionIn(t, runs, "t")
		wantFacts(t, described, "v = 4")
		if slices.ContainsFunc(described.Omitted, func(o ddl.Omission) bool { return strings.Contains(o.Name, "xflow") }) {
			t.Errorf("xflow's own objects are listed: %v", described.Omitted)
		}

		var listed []*sdk.Rows
		request := sdk.Table{Attributes: sdk.Attributes{}.With(wire.HintDescribe, "true")}
		must(t, f.source.(sdk.Scanner).Scan(t.Context(), request, func(run *sdk.Rows) error {
			listed = append(listed, run)
			return nil
		}))
		wantFacts(t, descriptionIn(t, listed, "t"), "v = 4")
	})
}

func TestTheDescriptionKeepsBackWhatIsNotSent(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE hidden (id int PRIMARY KEY); CREATE TABLE p (id int PRIMARY KEY, ssn int UNIQUE); CREATE VIEW hushed AS SELECT 1 AS one;
			CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int, ssn varchar(9) DEFAULT 'hush' CHECK (ssn <> 'hush2'), size int GENERATED ALWAYS AS (length(ssn)) STORED,
				CONSTRAINT t_ssn_key UNIQUE (a, ssn), CONSTRAINT mixed CHECK (a > 0 OR "ssn" = 'hush3'),
				CONSTRAINT one FOREIGN KEY (a) REFERENCES hidden (id), CONSTRAINT two FOREIGN KEY (b) REFERENCES p (ssn), CONSTRAINT three FOREIGN KEY (c) REFERENCES p (id))`)
		runs := d.reader(settings{"tables": []string{"[pt]"}, "exclude_columns": []string{"*.ssn"}, "alias": map[string]any{
			"parents": map[string]any{"table": "p", "columns": map[string]string{"number": "id"}},
			"t":       map[string]any{"columns": map[string]string{"parent": "c"}},
		}}).read()
		wantFacts(t, descriptionIn(t, runs, "t"), `
			index "t_*_key" is not carried: it needs a column that is not sent
			check "mixed" is not carried: it needs a column that is not sent
			expression of generated column "size" is not carried: it needs a column that is not sent
			foreign key "one" is not carried: the table that it refers to is not sent
			foreign key "two" is not carried: a column that it refers to is not sent
			key three [parent] to parents[number] /`)
		data, err := (&sdk.Batch{Rows: runs}).Bytes()
		must(t, err)
		for _, secret := range []string{"ssn", "hush", "hidden"} {
			if strings.Contains(string(data), secret) {
				t.Errorf("the records have %q", secret)
			}
		}
	})
}

func TestMySQLSaysWhatAColumnGrantHides(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v smallint DEFAULT 4, password int)")
	runs := d.reader(d.asReader("id, v")).read()
	wantFacts(t, descriptionIn(t, runs, "t"), `
		v int16
		property "defaults, checks, indexes and foreign keys" is not carried…
		routine is not carried: there may be triggers…`)
}
