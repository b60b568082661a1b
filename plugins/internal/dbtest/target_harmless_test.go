package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// Rows are read back where there is a trigger, and a column may spell a value in its own way.
func TestHarmlessTriggerRaisesNoDoubt(t *testing.T) {
	more := map[string][][2]string{
		lite: {{"REAL", "3"}, {"DATE", "'2026-01-05'"}, {"TEXT", "'ab  '"}, {"DECIMAL(10,2)", "3"}, {"JSON", `'{"b":1,  "a":2}'`}},
		pg:   {{"jsonb", `'{"b":1.0,"a":2}'`}, {"numeric", "100.00"}, {"float8", "1e20"}, {"float8", "100"}, {"boolean", "true"}, {"time", "'08:30:00.5'"}, {"bit(3)", "b'001'"}, {"numeric", "1e20"}},
		my:   {{"bit(9)", "5"}, {"double", "1e-7"}, {"char(4)", "'ab'"}, {"datetime(3)", "'2026-01-05 08:30:00.100'"}, {"json", `'{"b":1,  "a":2}'`}},
	}
	each(t, func(t *testing.T, source *database) {
		var columns, inserts []string
		for i, pair := range append(more[source.kind], ownTypes[source.kind]...) {
			columns = append(columns, fmt.Sprint("c", i, " ", pair[0]))
			inserts = append(inserts, fmt.Sprintf("INSERT INTO t (id, c%d) VALUES (%[1]d, %s)", i, pair[1]))
		}
		source.sql("CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(columns, ", ") + "); " + strings.Join(inserts, "; "))
		runs := source.reader(nil).read()
		for _, kind := range kinds {
			target := open(t, kind)
			l := target.loader(settings{"create": true}).write(runs...)
			target.sql("DELETE FROM t; CREATE TABLE updated (id int)")
			target.onRow("note", "AFTER UPDATE ON t", "INSERT INTO updated VALUES (new.id)")
			l.write(runs...).write(runs...).wantDoubts()
			target.want("SELECT * FROM updated", "")
		}
	})
}

// The release made no table of owners, and its account may have lost the right to since.
func TestGatherNeedsNoNewTable(t *testing.T) {
	for _, kind := range []string{pg, my} {
		d := open(t, kind)
		d.sql(plainTable)
		d.loader(nil).write(ofDatabase(plainHeading, "1,a"))
		admin, clerk := *d, *d
		clerk.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//clerk", 1)
		const rights = "GRANT SELECT, INSERT, UPDATE, DELETE ON "
		if kind == pg {
			admin = *d.asSuperuser()
			admin.sql("CREATE ROLE clerk LOGIN PASSWORD '" + rig.DatabasePassword + "'; REVOKE CREATE ON SCHEMA public FROM PUBLIC; " + rights + "ALL TABLES IN SCHEMA public TO clerk")
		} else {
			admin.connect(my, "admin:"+rig.DatabasePassword+"@tcp("+mariaDBServer.Address+")/?multiStatements=true")
			admin.sql("CREATE USER clerk@'127.0.0.1' IDENTIFIED BY '" + rig.DatabasePassword + "'; " + rights + d.sql("SELECT database()") + ".* TO clerk@'127.0.0.1'")
		}
		gather := settings{"conflict": "arrival"}
		l, log := clerk.loggingLoader(gather, "a", "local")
		l.mark.Stream = "second"
		l.write(ofDatabase(plainHeading, "2,b")).write(ofDatabase(plainHeading, "delete 1,?"))
		if strings.Count(log.String(), "xflow_owners_v1") == 0 {
			t.Errorf("%s: the log has no warning:\n%s", kind, log)
		}

		// On PostgreSQL, a table that another account makes is not this one's to use.
		owner, _ := d.loggingLoader(gather, "a", "local")
		owner.mark.Stream = "third"
		owner.write(ofDatabase(plainHeading, "3,c"))
		l, _ = clerk.loggingLoader(gather, "a", "local")
		l.mark.Stream = "fourth"
		l.write(ofDatabase(plainHeading, "4,d"))
		d.want(plainRows, "2,b 3,c 4,d")
		admin.sql(d.by("", "DROP OWNED BY clerk CASCADE; DROP ROLE clerk", "DROP USER clerk@'127.0.0.1'"))
	}
}

// TimescaleDB keeps a table's rows in heirs, which no trigger routes them to.
func TestChunksHoldTheirTablesRows(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + `; CREATE SCHEMA _timescaledb_internal; CREATE TABLE _timescaledb_internal._hyper_1_1_chunk () INHERITS (t);
		INSERT INTO _timescaledb_internal._hyper_1_1_chunk VALUES (1, 'a'), (2, 'a'), (3, 'a')`)
	d.loader(nil).write(ofDatabase(plainHeading, "update 1,b", "delete 2,?")).wantAside("")
	d.want(plainRows+", v", "1,b 3,a")
}

// A row that is refused must not make orphans of those whose parents may come before the commit.
func TestDeferredCircleBesideAnOrphan(t *testing.T) {
	d := open(t, pg)
	d.sql(`CREATE TABLE kind (id int PRIMARY KEY); INSERT INTO kind VALUES (1);
		CREATE TABLE a (id int PRIMARY KEY, kind int REFERENCES kind, b int NOT NULL);
		CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL REFERENCES a);
		ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b DEFERRABLE INITIALLY DEFERRED`)
	rows := append(strings.Fields(series(20, " ", "#,1,#")), "21,2,1")
	l := d.loader(nil).write(records("a: id* kind b", rows...), records("b: id* a", strings.Fields(series(20, " ", "#,#"))...))
	l.wantAsideRows("21")
	d.want("SELECT count(*) FROM b", "20")
}
