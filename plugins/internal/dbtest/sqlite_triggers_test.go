package dbtest

import (
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	driver "database/sql/driver"

	"modernc.org/sqlite"

	"github.com/xflow-etl/xflow/sdk"
)

func TestSQLiteReplaceThroughEveryIndex(t *testing.T) {
	const two = "; INSERT INTO t VALUES ('a', 1, 1), ('b', 2, 2), ('c', 3, 3)"
	cases := map[string][]string{
		"a key that ignores case": {
			"CREATE TABLE t (k TEXT COLLATE NOCASE PRIMARY KEY, u INT, v INT)" + two,
			"REPLACE INTO t VALUES ('A', 5, 5)", "UPDATE OR REPLACE t SET k = 'B' WHERE k = 'c'", "UPDATE t SET k = 'a' WHERE k = 'A'",
			"INSERT INTO t VALUES ('b', 0, 0) ON CONFLICT DO UPDATE SET k = excluded.k", "INSERT OR IGNORE INTO t VALUES ('B', 7, 7); DELETE FROM t WHERE k = 'a'",
		},
		"no rowid": {
			"CREATE TABLE t (k TEXT, u INT UNIQUE, v INT, PRIMARY KEY (k COLLATE RTRIM)) WITHOUT ROWID" + two,
			"REPLACE INTO t VALUES ('a ', 2, 5)", "UPDATE OR REPLACE t SET u = 3 WHERE u = 2",
		},
		"the rowid": {
			"CREATE TABLE t (k TEXT PRIMARY KEY, oid INT, v INT)" + two,
			"REPLACE INTO t (rowid, k) VALUES (1, 'z')", "UPDATE OR REPLACE t SET _rowid_ = 2 WHERE k = 'c'",
		},
		"clauses in the schema": {
			"CREATE TABLE t (k TEXT PRIMARY KEY, u INT NOT NULL ON CONFLICT REPLACE DEFAULT 3 UNIQUE ON CONFLICT REPLACE, v INT UNIQUE ON CONFLICT IGNORE)" + two,
			"INSERT INTO t VALUES ('x', 1, 2)", "INSERT INTO t VALUES ('x', 1, 9)", "INSERT INTO t VALUES ('y', NULL, 8)", "UPDATE t SET u = 7",
		},
		"a generated column": {
			"CREATE TABLE t (k TEXT PRIMARY KEY, u INT, v INT, sum AS (u + v) UNIQUE)" + two,
			"REPLACE INTO t VALUES ('x', 0, 2)", "UPDATE OR REPLACE t SET u = 4 WHERE k = 'b'",
		},
		"triggers that write the table meanwhile": {
			`CREATE TABLE t (k TEXT PRIMARY KEY, u INT UNIQUE, v INT UNIQUE)` + two + `;
			CREATE TRIGGER early BEFORE INSERT ON t BEGIN UPDATE t SET v = v + 10 WHERE k = 'c'; END;
			CREATE TRIGGER late AFTER INSERT ON t BEGIN UPDATE t SET v = -v WHERE k = NEW.k; END`,
			"REPLACE INTO t VALUES ('x', 1, 2)", "PRAGMA recursive_triggers = 1; REPLACE INTO t VALUES ('y', 1, 4)",
		},
		"a cascade to the table itself": {
			`PRAGMA foreign_keys = 1; CREATE TABLE t (k TEXT PRIMARY KEY, u INT UNIQUE, v INT UNIQUE, up TEXT REFERENCES t ON DELETE SET NULL);
			INSERT INTO t VALUES ('a', 1, 1, NULL), ('b', 2, 2, NULL), ('c', 3, 3, 'a'), ('d', 4, 4, 'b')`,
			"REPLACE INTO t VALUES ('x', 1, 2, NULL)",
		},
	}
	for name, script := range cases {
		t.Run(name, func(t *testing.T) {
			d := open(t, lite)
			d.sql(script[0])
			d.mirror(open(t, lite), settings{"create": true}).follows("t", script[1:]...)
		})
	}
}

func TestSQLiteTriggersThatSkipOthers(t *testing.T) {
	const skip = "CREATE TRIGGER skip AFTER %s ON t BEGIN SELECT RAISE(%s); END"
	d := open(t, lite)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b'); " + fmt.Sprintf(skip, "UPDATE", "IGNORE"))
	m := d.mirror(open(t, lite), settings{"create": true})
	m.follows("t", "UPDATE t SET v = 'c'")

	// One that is made later fires first, until xflow has seen it.
	d.sql("DROP TRIGGER skip; " + fmt.Sprintf(skip, "INSERT", "FAIL, 'no more'") + "; VACUUM")
	insert := func(id int) {
		_, err := d.query(fmt.Sprintf("INSERT INTO t VALUES (%d, 'x'), (9, 'y')", id))
		wantError(t, err, "no more")
	}
	insert(3)
	m.same(plainRows, "1,c 2,c 3,x")
	if got := m.tablesInDoubt(); got != "t" {
		t.Errorf("the tables in doubt are %q", got)
	}
	insert(4)
	m.want("insert t 4,x")
}

func TestSQLiteCascadeChangesItsParentAgain(t *testing.T) {
	d := open(t, lite)
	d.sql(`PRAGMA foreign_keys = 1; CREATE TABLE p (id INTEGER PRIMARY KEY, code TEXT UNIQUE, moves INT);
		CREATE TABLE c (id INTEGER PRIMARY KEY, code TEXT REFERENCES p (code) ON UPDATE CASCADE ON DELETE CASCADE);
		CREATE TRIGGER count AFTER UPDATE ON c BEGIN UPDATE p SET moves = moves + 1; END;
		INSERT INTO p VALUES (1, 'a', 0); INSERT INTO c VALUES (1, 'a')`)
	d.mirror(open(t, lite), settings{"create": true}).follows("p c", "UPDATE p SET code = 'b'", "REPLACE INTO p VALUES (2, 'b', 0)")
}

// xflow's SQLite, which is also the tests', lacks these modules. So their tables are entered by hand.
func TestSQLiteShadowTablesGetNoTriggers(t *testing.T) {
	const triggered = "SELECT DISTINCT tbl_name FROM sqlite_schema WHERE type = 'trigger' ORDER BY 1"
	d := open(t, lite)
	d.sql(`CREATE TABLE 'idx_content' (docid INTEGER PRIMARY KEY, c0); CREATE TABLE "idx_notes" (id INTEGER PRIMARY KEY);
		CREATE TABLE "v e_vector_chunks00" (id INTEGER PRIMARY KEY); CREATE TABLE near_data (id INTEGER PRIMARY KEY); CREATE TABLE near_misses (id INTEGER PRIMARY KEY);
		CREATE VIRTUAL TABLE five USING fts5(body); CREATE VIRTUAL TABLE box USING rtree(id, a, b)`)
	m := d.mirror(open(t, lite), settings{"create": true})
	d.want(triggered, "idx_content idx_notes near_data near_misses v e_vector_chunks00")
	d.sql(`INSERT INTO idx_content VALUES (1, 'waiting'); PRAGMA writable_schema = 1; INSERT INTO sqlite_schema VALUES
		('table', 'idx', 'idx', 0, 'CREATE VIRTUAL TABLE idx USING FTS4(body)'), ('table', 'v e', 'v e', 0, 'CREATE VIRTUAL TABLE "v e" USING vec0(x)'),
		('table', 'near', 'near', 0, 'CREATE VIRTUAL TABLE near USING other'); PRAGMA writable_schema = RESET; CREATE VIEW changed AS SELECT 1`)
	m.follows("idx_notes near_misses", "INSERT INTO idx_notes VALUES (1); INSERT INTO near_misses VALUES (1)")
	d.want(triggered, "idx_notes near_misses")

	m.restart(settings{"tables": []string{"idx_notes", "idx_content"}})
	if got := m.sync().tablesInDoubt(); got != "idx_content" {
		t.Errorf("the tables in doubt are %q", got)
	}
	d.want(triggered, "idx_notes")
}

// registerApplication makes a driver with a collation that sorts backwards and ignores case, and a function.
var registerApplication = sync.OnceValue(func() string {
	d := new(sqlite.Driver)
	d.MustRegisterCollationUtf8("LOCALIZED", func(a, b string) int { return strings.Compare(strings.ToLower(b), strings.ToLower(a)) })
	d.MustRegisterDeterministicScalarFunction("twice", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		n, _ := args[0].(int64)
		return 2 * n, nil
	})
	sql.Register("application", d)
	return "application"
})

func openApplication(t *testing.T) *database {
	d := open(t, lite)
	d.connect(registerApplication(), (&url.URL{Scheme: "file", Path: d.address, RawQuery: "_pragma=synchronous(off)"}).String())
	return d
}

func TestSQLiteApplicationsOwnCollationsAndFunctions(t *testing.T) {
	for name, script := range map[string]string{
		"in the key":     "CREATE TABLE t (k TEXT COLLATE LOCALIZED PRIMARY KEY, v INT)",
		"with no rowid":  "CREATE TABLE t (k TEXT COLLATE LOCALIZED PRIMARY KEY, v INT) WITHOUT ROWID",
		"in its index":   "CREATE TABLE t (k TEXT, v INT, PRIMARY KEY (k COLLATE LOCALIZED)) WITHOUT ROWID",
		"in other parts": "CREATE TABLE t (k TEXT PRIMARY KEY, v INT CHECK (twice(v) >= 0), w AS (twice(v)) STORED); CREATE UNIQUE INDEX i ON t (twice(v), k COLLATE LOCALIZED)",
	} {
		for _, keysOnly := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", keysOnly), func(t *testing.T) {
				d, copied := openApplication(t), open(t, lite)
				d.sql(script + "; INSERT INTO t VALUES " + series(200, ",", "('k#', #)"))
				d.copyTo(copied)
				copied.want("SELECT count(*), sum(v) FROM t", "200,20100")
				m := &mirror{d.feed(func(e *sdk.Env) { e.Batch.Rows = 50 }), open(t, lite).loader(settings{"create": true})}
				m.restart(settings{"keys_only": keysOnly})
				m.sync().follows("t", "REPLACE INTO t VALUES ('K7', 7)", "UPDATE t SET v = v + 1000 WHERE v < 30", "UPDATE t SET k = 'K9' WHERE k = 'k9'; DELETE FROM t WHERE v = 50")
			})
		}
	}
}

func TestSQLiteNeverInventsACollation(t *testing.T) {
	d := openApplication(t)
	d.sql("CREATE TABLE t (k TEXT COLLATE LOCALIZED PRIMARY KEY, v INT) WITHOUT ROWID; INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3)")
	wantError(t, d.loader(nil).try(records("t: k* v", "d,4")), "only its application")
	d.sql("CREATE TABLE u (k TEXT COLLATE LOCALIZED PRIMARY KEY, v INT)")
	wantError(t, d.loader(nil).try(records("u: k* v", "d,4")), "LOCALIZED", "only its application")
	wantError(t, d.reader(settings{"query": "SELECT * FROM t WHERE k = 'A'"}).try(-1), "only the application has")
	d.want("SELECT * FROM pragma_integrity_check", "ok")
}

func TestSQLiteWriterWithoutTheCollation(t *testing.T) {
	d := openApplication(t)
	d.sql(`CREATE TABLE t (k TEXT COLLATE LOCALIZED PRIMARY KEY, v INT); INSERT INTO t VALUES ('a', 1);
		CREATE TABLE computed (id INTEGER PRIMARY KEY, v INT, w AS (twice(v)))`)
	m := d.mirror(open(t, lite), settings{"create": true})
	d.another().sql("UPDATE t SET v = 2")
	m.same("SELECT * FROM t", "a,2")
	if got := m.tablesInDoubt(); got != "computed" {
		t.Errorf("the tables in doubt are %q", got)
	}
}
