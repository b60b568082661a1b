package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

const family = plainTable + "; CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t)"

func TestHeirsKeepTheirRows(t *testing.T) {
	d := open(t, pg)
	d.sql(family + "; INSERT INTO heir VALUES " + series(5, ",", "(#, 'heir')"))
	l := d.loader(nil).write(ofDatabase(plainHeading, "update 1,a", "update 2,a", "delete 3,?", "update 4,a", "update 6,a was 5,?"))
	d.want("SELECT id FROM ONLY t ORDER BY id", "1 2 4 6")
	l.write(ofDatabase(plainHeading, "truncate ?,?")).wantAside("")
	d.want(plainRows, series(5, " ", "#,heir"))
}

func TestRoutingToHeirsStillWorks(t *testing.T) {
	for _, byRule := range []bool{false, true} {
		d := open(t, pg)
		d.sql(family)
		if byRule {
			d.sql("CREATE RULE route AS ON INSERT TO t DO INSTEAD INSERT INTO heir VALUES (new.*)")
		} else {
			d.onRow("route", "BEFORE INSERT ON t", "EXECUTE format('INSERT INTO %I VALUES ($1.*)', 'heir') USING new; RETURN NULL")
		}
		l := d.loader(nil).write(ofDatabase(plainHeading, "1,a", "2,a", "3,a", "update 1,b", "2,b", "delete 3,?"), records("t: id v", "4,a"))
		d.want("SELECT * FROM heir ORDER BY id", "1,b 2,b 4,a")
		l.wantAside("")
		l.wantDoubts()
		scanned := 0
		must(t, l.sink.(sdk.Scanner).Scan(t.Context(), ofDatabase(plainHeading).Table, func(run *sdk.Rows) error {
			scanned += run.Len()
			return nil
		}))
		if scanned != 3 {
			t.Errorf("a scan has %d rows", scanned)
		}

		// The source has the heir too, so its rows are not the parent's.
		l.write(ofDatabase("heir: id* v", "5,a")).write(ofDatabase(plainHeading, "truncate ?,?"))
		d.want("SELECT count(*) FROM heir", "4")
	}
}

func TestRules(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + `; CREATE TABLE seen (what text);
		CREATE RULE a AS ON INSERT TO t DO ALSO INSERT INTO seen VALUES ('I' || new.v);
		CREATE RULE b AS ON UPDATE TO t DO ALSO INSERT INTO seen VALUES ('U' || new.v);
		CREATE RULE c AS ON DELETE TO t WHERE old.id = 2 DO INSTEAD NOTHING`)
	l := d.loader(nil).write(ofDatabase(plainHeading, "1,a", "2,b", "3,c", "update 1,x", "update 1,y", "delete 2,?", "delete 3,?"))
	d.want("SELECT * FROM seen", "Ia Ib Ic Ux Uy")
	d.want(plainRows, "1,y 2,b")
	l.wantAside("2:")
}

func TestRowSecurity(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + `; INSERT INTO t VALUES (1, 'locked'), (2, 'locked'), (3, 'a'), (4, 'hidden'), (5, 'hidden');
		ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY r ON t FOR SELECT USING (true);
		CREATE POLICY i ON t FOR INSERT WITH CHECK (v <> 'barred'); CREATE POLICY u ON t FOR UPDATE USING (v <> 'locked');
		CREATE POLICY d ON t FOR DELETE USING (v <> 'locked')`)
	l := d.loader(nil).write(ofDatabase(plainHeading, "update 1,b", "delete 2,?", "delete 3,?", "delete 9,?", "6,barred", "7,a"))
	l.wantAsideRows("1", "2", "6")
	wantError(t, l.try(ofDatabase(plainHeading, "truncate ?,?")), "row security")
	l.wantDoubts()

	d.sql("ALTER POLICY r ON t USING (v <> 'hidden')")
	l.write(ofDatabase(plainHeading, "update 4,b", "delete 7,?")).wantAsideRows("4")
	l.wantDoubts()
	l.write(ofDatabase(plainHeading, "delete 5,?")).wantDoubts("hidden from this account")
}
