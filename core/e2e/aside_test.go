package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// readings is a world that loads the CSV files of in/ into a table, through transforms.
func readings(t *testing.T, transforms ...string) (*world, *database) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	w.configure(db, parseCSV, transforms...)
	return w, db
}

func (w *world) configure(db *database, parse string, transforms ...string) {
	w.write("main.hcl", pipeline("p", inbox(), parse, strings.Join(transforms, ""), db.block("load", intoReadings)))
}

func below(limit int) string {
	return block(`transform "validate"`, fmt.Sprintf(`rules = { "too high" = row.ph < %d }`, limit))
}

const allIDs = `SELECT id FROM readings ORDER BY id`

func TestExportIsMendedAndSentAgain(t *testing.T) {
	w, db := readings(t, below(14))
	w.write("in/a.csv", "id,site,ph\n1,weir,7\n2,=HYPERLINK(1),7.x\n3,\"two\nlines\",70\n4,,6\n")
	w.contains(w.once(3), `a.csv line 3, column \"ph\"`, "the row is set aside (xflow aside show 1)")
	w.contains(w.command(0, "aside", "show", "2"), "line 4", "too high", `"two\nlines"`)
	w.command(0, "aside", "export", "--out", "mend")
	export := w.read("mend/a.csv")
	if strings.Contains(export, ",=HYPERLINK") {
		t.Errorf("a spreadsheet would run this: %s", export)
	}
	w.write("in/mended.csv", strings.NewReplacer("7.x", "7.5", "70", "7.0").Replace(export))
	w.once(0)
	db.has(`SELECT id, site FROM readings WHERE id IN (2, 3) ORDER BY id`, "2,=HYPERLINK(1);3,two\nlines")
	w.contains(w.command(0, "aside", "list"), "Nothing is set aside")
}

func TestRetryGoesOnFromTheStageThatRefused(t *testing.T) {
	double := block(`transform "map"`, `set = { ph = row.ph * 2 }`)
	w, db := readings(t, double, below(10))
	w.write("in/a.csv", "id,site,ph\n1,a,1\n2,b,6\n3,c,9\n")
	w.once(3)
	w.contains(w.command(3, "aside", "retry", "--all"), "2 items still set aside")
	w.configure(db, parseCSV, double, below(15))
	w.write("in/unread.csv", numbered(8, 9))
	w.contains(w.command(3, "aside", "retry", "1-2"), "1 item still set aside")
	db.has(`SELECT id, CAST(ph AS int) FROM readings ORDER BY id`, "1,2;2,12")
	w.contains(w.command(0, "aside", "drop", "2"), "Dropped 1 item")
	w.contains(w.command(1, "aside", "show", "2"), "there is no item 2")
	w.contains(w.command(2, "aside", "drop"), "--all")
}

func TestParserReadsItsRowsAgainUnderNewSettings(t *testing.T) {
	w, db := readings(t)
	w.configure(db, block(`parse "csv"`, `types = { id = "int", day = "date" }`))
	w.write("in/a.csv", "id,day\n1,2026-01-05\n2,01/02/2026\n")
	w.contains(w.once(3), "date_order")
	w.configure(db, block(`parse "csv"`, `types = { id = "int", day = "date" }`, `date_order = "dmy"`))
	w.command(0, "aside", "retry", "1")
	db.has(`SELECT id, '' || day FROM readings ORDER BY id`, "1,2026-01-05;2,2026-02-01")
}

func TestRunningNodeRetriesAtTheLoad(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("postgres", "")
	db.exec(`CREATE TABLE readings (id int, site varchar(3), ph numeric)`)
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV, db.block("load", at("bureau"), `table = "readings"`)))
	w.write("in/a.csv", "id,site,ph\n1,a,1\n2,too long,2\n")
	p := w.start()
	w.awaitOutput(p, "the recipient has set items aside")
	db.exec(`ALTER TABLE readings ALTER site TYPE text`)
	w.command(0, "aside", "retry", "1")
	w.write("in/b.csv", numbered(3, 3))
	db.await(allIDs, "1;2;3")
}

func TestUnreadableFileIsKeptWhole(t *testing.T) {
	w, db := readings(t)
	only := func(pattern string) string {
		return block(`parse "csv"`, readingTypes, fmt.Sprintf("pattern = %q", pattern))
	}
	w.configure(db, only("*.csv"))
	w.write("in/a.csv", numbered(1, 1))
	w.write("in/b.txt", numbered(2, 3))
	w.contains(w.once(3), "b.txt", "the file is set aside")
	if w.command(0, "aside", "export", "--out", "kept"); w.read("kept/b.txt") != numbered(2, 3) {
		t.Errorf("the export is %q", w.read("kept/b.txt"))
	}
	w.command(3, "aside", "retry", "1")
	w.configure(db, only("*.{csv,txt}"))
	w.command(0, "aside", "retry", "1")
	db.has(allIDs, "1;2;3")
	if kept := w.holding(w.path(".xflow/local/spool"), "site"); len(kept) > 0 {
		t.Errorf("the spool keeps %v", kept)
	}
}

func TestLaterRowSupersedesOneSetAside(t *testing.T) {
	w, db := readings(t, below(14))
	w.write("in/a.csv", "id,site,ph\n1,old,20\n2,old,20\n3,old,20\n3,new,7\n")
	w.once(3)
	w.write("in/b.csv", "id,site,ph\n1,new,7\n")
	w.once(0)
	w.configure(db, parseCSV, below(99))
	w.contains(w.command(0, "aside", "retry", "--all"), "Retried 1 item")
	db.has(`SELECT id, site FROM readings ORDER BY id`, "1,new;2,old;3,new")
}

func TestRowIsRetriedWhenItsParentComes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("mysql", "")
	db.exec(`CREATE TABLE sites (id int PRIMARY KEY)`, `CREATE TABLE readings (id int PRIMARY KEY, site int, FOREIGN KEY (site) REFERENCES sites (id))`)
	w.write("main.hcl", pipeline("p", inbox(), block(`parse "csv"`), db.block("load")))
	w.write("in/readings.csv", "id,site\n1,5\n")
	w.once(3)
	w.write("in/sites.csv", "id\n5\n")
	w.once(0)
	db.has(allIDs, "1")
	w.contains(w.command(0, "aside", "list"), "Nothing is set aside")
}

func TestFileOfOnlyBadRows(t *testing.T) {
	w, _ := readings(t)
	const rows = 30_000
	w.write("main.hcl", strings.Replace(w.read("main.hcl"), "{\n", "{\nbatch { rows = 2000 }\n", 1))
	w.write("in/a.csv", strings.ReplaceAll(numbered(1, rows), ".5", ".x"))
	output := w.once(3)
	if w.contains(output, fmt.Sprintf("%d items set aside", rows)); strings.Count(output, "\n") > 1000 {
		t.Error("every row was logged")
	}
}
