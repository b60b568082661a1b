package dbtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql"
	"github.com/xflow-etl/xflow/plugins/postgres"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
)

const plainHeading = "t: id* v"

// audit notes each trigger that fires on t, and returns a check of those since the last.
func (d *database) audit() func(want string) {
	d.sql("CREATE TABLE fired (n " + d.by("integer", "serial", "int AUTO_INCREMENT") + " PRIMARY KEY, what varchar(30))")
	for event, row := range map[string]string{"INSERT": "new", "UPDATE": "new", "DELETE": "old"} {
		what := "'" + event[:1] + "' || " + row + ".v"
		if d.kind == my {
			what = "concat('" + event[:1] + "', " + row + ".v)"
		}
		d.onRow("on_"+strings.ToLower(event), "BEFORE "+event+" ON t", "INSERT INTO fired (what) VALUES ("+what+")")
	}
	return func(want string) {
		d.t.Helper()
		d.want("SELECT what FROM fired ORDER BY n", want)
		d.sql("DELETE FROM fired")
	}
}

func TestEachChangeFiresItsOwnTrigger(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		fired := d.audit()
		l := d.loader(nil).write(ofDatabase(plainHeading, "1,a", "2,b", "3,c"))
		fired("Ic")
		l.write(ofDatabase(plainHeading, "update 1,x", "update 2,b", "update 1,y", "update 1,z", "4,d", "update 4,e", "update 5,e was 4,e", "delete 3,?", "delete 9,?"))
		fired("Ux Uy Uz Id Ue Ue Dc")
		d.want(plainRows, "1,z 2,b 5,e")
		l.wantAside("")
		l.wantDoubts()
	})
}

func TestIdenticalRowsOfAnyTypeAreLeftAlone(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(9), n decimal(9,3), f float, z double precision, b boolean, at " + d.by("datetime", "timestamp", "datetime(3)") +
			", u " + d.by("uuid", "uuid", "varchar(36)") + ", j " + d.by("json", "jsonb", "json") + ", x " + d.by("", "int[]", "set('2','1')") + ")")
		fired := d.audit()
		run := ofDatabase("t: id* v n f z b at u j x", `1,a,1.5,0.1,-0,1,2020-01-02 03:04:05.5,A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11,{"a":1},`+d.by("1", "{ 1 }", "1"))
		l := d.loader(nil).write(run).write(run)
		l.wantAside("")
		fired("Ia")
		l.wantDoubts()
	})
}

func TestUpdateKeepsTheSourcesTimestamp(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(9), at datetime ON UPDATE current_timestamp); INSERT INTO t VALUES (1, 'a', '2001-01-01'), (2, 'a', '2001-01-01')")
	l := d.loader(nil).write(ofDatabase(plainHeading, "1,a", "2,a"))
	d.audit()
	l.write(ofDatabase("t: id* v at", "update 1,b,2001-01-01 00:00:00")).wantDoubts()
	d.want("SELECT v, year(at) FROM t ORDER BY id", "b,2001 a,2001")
}

func TestValuesThatATriggerAltersAreInDoubt(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(plainTable)
		d.onRow("g", d.by("AFTER", "BEFORE", "BEFORE")+" INSERT ON t", d.by("UPDATE t SET v = upper(v) WHERE id = new.id", "new.v = upper(new.v)", "SET new.v = upper(new.v)"))
		l := d.loader(nil).write(ofDatabase(plainHeading, "1,A", "2,b", "update 2,c"), records(plainHeading, "3,file"))
		l.wantDoubts()
		l.write(ofDatabase(plainHeading, "4,d", "5,e")).wantDoubts(`t: a trigger or rule has given column "v" of table "t"`)
		d.want(plainRows, "1,A 2,c 3,FILE 4,D 5,E")
	})
}

func TestTriggerThatWritesToALoadedTable(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE stock (id int PRIMARY KEY, n int); CREATE TABLE sale (id int PRIMARY KEY); CREATE TABLE notes (id int)")
		take := "UPDATE stock SET n = n - 1"
		if d.kind != lite {
			d.sql("CREATE PROCEDURE take() " + d.by("", "LANGUAGE sql AS '"+take+"'", take))
			take = "CALL take()"
		}
		d.onRow("g", "AFTER INSERT ON sale", "INSERT INTO notes VALUES (new.id); "+take)
		l, log := d.loggingLoader(nil)
		empty := ofDatabase("sale: id*")
		empty.File, empty.First, empty.Last = &sdk.File{ID: "1", Name: "sale"}, true, true
		l.write(ofDatabase("stock: id* n", "1,9")).write(empty)
		if !strings.Contains(log.String(), "table=sale trigger=g writes=stock") {
			t.Errorf("the log lacks the trigger:\n%s", log)
		}
		l.write(ofDatabase("stock: id* n", "update 1,8"), ofDatabase("sale: id*", "1")).wantDoubts(`stock: a trigger or rule has given column "n"`)
		if strings.Count(log.String(), "writes=") != 1 {
			t.Errorf("the log should have one warning:\n%s", log)
		}
	})
}

func TestSkippedChangesAreSetAside(t *testing.T) {
	for _, kind := range []string{lite, pg} {
		d := open(t, kind)
		d.sql(plainTable + "; CREATE TABLE bare (id int, v text); INSERT INTO t VALUES (1, 'no'), (2, 'a'), (3, 'a'), (7, 'a')")
		for name, when := range map[string]string{"a": "INSERT ON t", "b": "UPDATE ON t", "c": "DELETE ON t", "d": "INSERT ON bare"} {
			row := map[bool]string{true: "old", false: "new"}[name == "c"]
			d.onRow(name, "BEFORE "+when, d.by("SELECT RAISE(IGNORE) WHERE "+row+".v = 'no'", "IF "+row+".v = 'no' THEN RETURN NULL; END IF", ""))
		}
		l := d.loader(nil).write(ofDatabase(plainHeading, "4,a", "5,no", "6,a", "update 2,no", "update 8,no was 7,a", "delete 1,?", "delete 3,?"), records("bare: id v", "10,a", "11,no"))
		l.wantAsideRows("5", "2", "8", "1", "11")
		d.want(plainRows, "1,no 2,a 4,a 6,a 7,a")
		wantError(t, l.try(ofDatabase(plainHeading, "truncate ?,?")), "rows stay", `"c"`)
	}
}

func TestDivertedChangesStandAndAreInDoubt(t *testing.T) {
	for _, kind := range []string{lite, pg} {
		d := open(t, kind)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		d.onRow("soft", "BEFORE DELETE ON t", "UPDATE t SET v = 'gone' WHERE id = old.id; "+d.by("SELECT RAISE(IGNORE)", "RETURN NULL", ""))
		l := d.loader(nil).write(ofDatabase(plainHeading, "delete 1,?"))
		l.wantAside("")
		l.wantDoubts(`not deleted in table "t", whose trigger or rule "soft"`)
		d.want(plainRows, "1,gone")
	}
}

func TestViewsAreLoaded(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE base (id int PRIMARY KEY, v varchar(9)); CREATE VIEW t AS SELECT id, v FROM base")
		if d.kind != my {
			d.onRow("a", "INSTEAD OF INSERT ON t", "INSERT INTO base VALUES (new.id, new.v)")
			d.onRow("b", "INSTEAD OF UPDATE ON t", "UPDATE base SET id = new.id, v = new.v WHERE id = old.id")
			d.onRow("c", "INSTEAD OF DELETE ON t", "DELETE FROM base WHERE id = old.id")
		}
		l := d.loader(nil).write(ofDatabase(plainHeading, "1,a", "2,b", "3,c", "update 1,x", "update 4,b was 2,b", "delete 3,?"), records("t: id v", "5,e"))
		d.want("SELECT * FROM base ORDER BY id", "1,x 4,b 5,e")
		l.wantAside("")
		l.wantDoubts()
	})
}

func TestATriggersOwnErrorSetsItsRowAside(t *testing.T) {
	refusals := map[string][]string{
		lite: {"RAISE(ABORT, 'no')", "RAISE(FAIL, 'no')", "RAISE(ROLLBACK, 'no')"},
		pg: {
			"RAISE 'no' USING errcode = 'AP001'", "RAISE insufficient_privilege", "ASSERT false", "RAISE SQLSTATE '55000'",
			"SELECT id INTO STRICT new.id FROM t WHERE false",
		},
		my: {
			"SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1205", "SIGNAL SQLSTATE 'AP001' SET MYSQL_ERRNO = 1001", "SIGNAL SQLSTATE '02000'",
			"SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 30001", "SIGNAL SQLSTATE '42000' SET MESSAGE_TEXT = 'not yours', MYSQL_ERRNO = 1142",
		},
	}
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		l := d.loader(nil)
		for i, refusal := range refusals[d.kind] {
			name := "g" + string(rune('a'+i))
			body := "IF new.v = '" + name + "' THEN " + refusal + "; END IF"
			d.onRow(name, "BEFORE INSERT ON t", d.by("SELECT "+refusal+" WHERE new.v = '"+name+"'", body, body))
			l.write(records(plainHeading, "truncate ?,?", "1,a", "2,"+name, "3,a", "4,"+name, "5,a")).wantAsideRows("2", "4")
			d.want("SELECT id FROM t ORDER BY id", "1 3 5")
		}
		d.sql("CREATE TABLE gone (id int)")
		d.onRow("broken", "BEFORE INSERT ON t", "INSERT INTO gone VALUES (1)")
		d.sql("DROP TABLE gone")
		wantError(t, l.try(records(plainHeading, "6,a")), "gone")
	})
}

func TestManyRowsThatRollBack(t *testing.T) {
	d := open(t, lite)
	d.sql(plainTable)
	d.onRow("g", "BEFORE INSERT ON t", "SELECT RAISE(ROLLBACK, 'no') WHERE new.id % 2 = 0")
	l := d.loader(nil).write(records(plainHeading, strings.Fields(series(600, " ", "#,a"))...))
	d.want("SELECT count(*), sum(id % 2) FROM t", "300,300")
	if len(l.Aside) != 300 {
		t.Errorf("%d rows are set aside", len(l.Aside))
	}
}

func TestConflictClausesNeitherSkipNorEvict(t *testing.T) {
	for _, clause := range []string{"REPLACE", "IGNORE", "FAIL", "ROLLBACK"} {
		for _, triggered := range []bool{false, true} {
			d := open(t, lite)
			d.sql("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE ON CONFLICT " + clause + "); CREATE TABLE seen (n int UNIQUE); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
			if triggered {
				d.onRow("g", "AFTER INSERT ON t", "INSERT OR IGNORE INTO seen VALUES (1)")
			}
			l := d.loader(nil).write(ofDatabase(plainHeading, "3,c", "4,a", "5,e", "update 2,a"))
			l.wantAsideRows("4", "2")
			d.want(plainRows, "1,a 2,b 3,c 5,e")
		}
	}
	d := open(t, lite)
	d.sql("CREATE TABLE t (id int, v text UNIQUE ON CONFLICT IGNORE)")
	d.loader(nil).write(records("t: id v", "1,a", "2,a")).wantAside("")
	d.want(plainRows, "1,a")
}

func TestTriggersThatTheAccountIsNotShown(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'a')")
	d.onRow("g", "BEFORE INSERT ON t", "SET new.v = upper(new.v)")
	admin, writer := *d, *d
	admin.connect(my, "admin:"+rig.DatabasePassword+"@tcp("+mariaDBServer.Address+")/?multiStatements=true")
	admin.sql("CREATE USER writer@'127.0.0.1' IDENTIFIED BY '" + rig.DatabasePassword + "'; GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON " +
		d.sql("SELECT database()") + ".* TO writer@'127.0.0.1'")
	defer admin.sql("DROP USER writer@'127.0.0.1'")
	writer.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//writer", 1)
	l := writer.loader(nil).write(ofDatabase(plainHeading, "update 1,b", "update 2,b"))
	l.wantDoubts()
	l.write(ofDatabase(plainHeading, "3,c")).wantDoubts(`column "v"`)
	d.want(plainRows, "1,b 2,b 3,C")
}

// Such a table is written by bulk upsert.
func TestPlainTableNeedsNoCare(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		d.feed().read()
		dialect := sqlite.Dialect(sdk.Path(d.address), false)
		if connect := map[string]func(sdk.Secret) (tables.Dialect, error){pg: postgres.Dialect, my: mysql.Dialect}[d.kind]; connect != nil {
			var err error
			dialect, err = connect(sdk.Secret(d.address))
			must(t, err)
		}
		conn, err := dialect.Connect(t.Context())
		must(t, err)
		defer conn.Close()
		refs, err := conn.Tables(t.Context())
		must(t, err)
		ref, _ := tables.Named(refs, "t")
		table, err := conn.Describe(t.Context(), ref)
		must(t, err)
		got, err := conn.(tables.Inspector).Inspect(t.Context(), table)
		must(t, err)
		if len(got.Triggers) > 0 || got.View || got.Unknown || got.Restricted || got.Resolves || slices.Contains(got.Loose, table.Primary[0]) {
			t.Errorf("the table is %+v", got)
		}
	})
}
