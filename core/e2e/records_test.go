package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
)

func pipeline(name string, blocks ...string) string {
	return fmt.Sprintf("pipeline %q {\n%s\n}\n", name, strings.Join(blocks, "\n"))
}

func block(head string, settings ...string) string {
	return fmt.Sprintf("%s {\n%s\n}\n", head, strings.Join(settings, "\n"))
}

func at(nodes ...string) string { return `at = ["` + strings.Join(nodes, `", "`) + `"]` }

func inbox(settings ...string) string {
	return block(`extract "folder"`, append(settings, `path = "in"`, `settle = "50ms"`)...)
}

const (
	readingTypes = `types = { id = "int", ph = "decimal" }`
	parseCSV     = `parse "csv" { ` + readingTypes + " }\n"
	intoReadings = "table = \"readings\"\nkey = [\"id\"]\ncreate = true"
)

func TestFilesAreValidatedAtTheCentre(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	pg, my := w.database("postgres", ""), w.database("mysql", "")
	for _, db := range []*database{pg, my} {
		db.exec(`CREATE TABLE readings (id int PRIMARY KEY, site varchar(40), ph decimal(4,2))`)
	}
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")),
		block(`parse "csv"`, `pattern = "*.csv"`, readingTypes), block(`parse "xlsx"`, `pattern = "*.xlsx"`, readingTypes),
		block(`transform "validate"`, at("centre"), `rules = { "ph is off the scale" = row.ph <= 14 }`),
		`protocol "xml" {}`, `encode "charset" { name = "gb18030" }`, sealed,
		pg.block("load", at("bureau"), intoReadings), my.block("load", at("bureau"), intoReadings)))
	gbk, err := simplifiedchinese.GBK.NewEncoder().String("id,site,ph\r\n1,辽河大桥监测站,7.1\r\n2,浑河上游,7.x\r\n3,太子河入海口,15\r\n4,大伙房水库,6.95\r\n")
	w.check(err)
	w.write("in/a.csv", gbk)
	book := excelize.NewFile()
	for i, row := range [][]any{{"ID", "Site", " pH"}, {5, "weir", 8.25}, {6, "outfall", 99}, {7, "=1+1", 7}} {
		w.check(book.SetSheetRow("Sheet1", fmt.Sprintf("A%d", i+1), &row))
	}
	w.check(book.SaveAs(w.path("in/b.xlsx")))

	w.node("centre")
	w.node("bureau")
	w.contains(w.once(3, "--node", "station", "--wait"), "done, with 3 items set aside")
	for _, db := range []*database{pg, my} {
		db.has(`SELECT id, site, ph FROM readings ORDER BY id`, "1,辽河大桥监测站,7.10;4,大伙房水库,6.95;5,weir,8.25;7,=1+1,7.00")
	}
	w.contains(w.command(0, "aside", "list"), `a.csv line 3, column "ph"`, `a.csv line 4, column "ph"`, `b.xlsx sheet "Sheet1" line 3`, "ph is off the scale")
}

func TestTablesGoToEachFormatAndBack(t *testing.T) {
	const rows = `SELECT id, name, quote(note), price, seen FROM things ORDER BY id`
	for _, format := range []string{"csv", "jsonl", "json", "xml", "xlsx"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			from, to := w.database("sqlite", "from"), w.database("sqlite", "to")
			for _, db := range []*database{from, to} {
				db.exec(`CREATE TABLE things (id INTEGER PRIMARY KEY, name TEXT, note TEXT, price NUMERIC(10,2), seen DATETIME)`)
			}
			from.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
				INSERT INTO things SELECT i, '00' || i || ' "数量", <a>' || char(10) || 'b', CASE i % 3 WHEN 0 THEN '' WHEN 1 THEN '-1+1' END, i + 0.25, '2026-01-05 08:30:00' FROM n`)
			w.write("main.hcl", pipeline("out", "batch { rows = 70 }", from.block("extract", `mode = "copy"`), block(`format "`+format+`"`), block(`load "folder"`, `path = "in"`)))
			w.once(0)
			w.write("main.hcl", pipeline("back", "batch { rows = 70 }", inbox(`pattern = "things.`+format+`"`), block(`parse "`+format+`"`), to.block("load")))
			w.once(0)
			to.has(rows, from.text(rows))
		})
	}
}

func numbered(from, to int) string {
	var text strings.Builder
	text.WriteString("id,site,ph\n")
	for id := from; id <= to; id++ {
		fmt.Fprintf(&text, "%d,site %d,%d.5\n", id, id%7, id%14)
	}
	return text.String()
}

// Each kill takes a node or one of its plugins, after more rows have arrived.
func TestKillsNeitherLoseNorDoubleRows(t *testing.T) {
	for i, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, rows, random := newWorld(t, ""), *killRows, rand.New(rand.NewPCG(7, uint64(i)))
			db := w.database(kind, "out")
			db.exec(`CREATE TABLE readings (id int, site varchar(20), ph decimal(4,1))`)
			w.write("main.hcl", limited(threeNodes, `outbox_limit = "64KiB"`)+pipeline("p", fmt.Sprintf("batch {\nrows = %d\nbytes = %d\n}", rows/200, rows),
				inbox(at("station")), parseCSV, block(`transform "filter"`, at("centre"), `where = row.id > 0`), db.block("load", at("bureau"), `table = "readings"`)))
			w.write("in/a.csv", numbered(1, rows/2)+"x,bad,1\n")
			w.write("in/b.csv", numbered(rows/2+1, rows))
			for packets := 0; packets < 170; packets += 5 + random.IntN(25) {
				p := w.start()
				w.await("more rows have arrived", func() bool { return w.applied("bureau") > packets })
				if random.IntN(2) == 0 {
					loaded := func() bool { return w.applied("bureau") >= 200 }
					killPlugin(w, p, loaded, []string{"csv", "filter", kind}[random.IntN(3):]...)
				}
				time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
				p.Kill()
			}
			w.start("--once").Wait()
			db.has(`SELECT count(*), count(DISTINCT id) FROM readings`, fmt.Sprintf("%d,%[1]d", rows))
			if items := w.count("station", `SELECT count(*) FROM aside`); items != 1 {
				t.Errorf("%d items are set aside", items)
			}
			if left, _ := os.ReadDir(w.path(".xflow/station/spool")); len(left) > 0 {
				t.Errorf("the spool keeps %v", left)
			}
		})
	}
}

func TestKillsLeaveAFormattedFileWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pipeline("p", "batch {\nrows = 100\nbytes = \"4KiB\"\n}", inbox(`after = "delete"`), parseCSV, block(`format "csv"`), block(`load "folder"`, `path = "out"`)))
	want := numbered(1, 12_000)
	w.write("in/a.csv", want)
	for _, packets := range []int{10, 50, 90} {
		p := w.start()
		w.await("more rows have arrived", func() bool { return w.applied("local") > packets })
		if p.Kill(); !w.exists("out/a.csv") && len(w.tree("in")) < 2 {
			t.Fatal("the source has gone before its rows arrived")
		}
	}
	w.once(0)
	if got := strings.TrimPrefix(strings.ReplaceAll(w.read("out/a.csv"), "\r", ""), "\ufeff"); got != want || w.exists("in/a.csv") {
		t.Fatalf("got %d bytes for %d, or the source stayed", len(got), len(want))
	}
}

const twoShops = threeNodes + `node "north" { hub = "centre" }
node "south" { hub = "centre" }
`

func TestRouteGivesEachRecipientItsOwnRows(t *testing.T) {
	for _, where := range []string{"station", "centre"} {
		t.Run("after a transform at the "+where, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, twoShops+pipeline("p", inbox(at("station")), block(`parse "csv"`),
				block(`transform "map"`, at(where), `set = { shop = lower(row.shop) }`),
				block(`transform "map"`, at("south"), `set = { via = "${meta.origin}>${node.name}" }`),
				block(`format "jsonl"`), block(`load "folder"`, at("north", "south"), `path = "out/${node.name}"`, `route = row.shop == to.name`)))
			w.write("in/stock.csv", "shop,item\nNorth,ice\nSOUTH,sand\nwest,wind\nnorth,snow\n")
			w.once(0)
			w.awaitFile("out/north/stock.jsonl", `{"shop":"north","item":"ice"}`+"\n"+`{"shop":"north","item":"snow"}`+"\n")
			w.awaitFile("out/south/stock.jsonl", `{"shop":"south","item":"sand","via":"station>south"}`+"\n")
		})
	}
}

func TestHubHasTheOriginCopyForANewRecipient(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	north, south := w.database("sqlite", "north"), w.database("sqlite", "south")
	configure := func(nodes ...string) {
		w.write("main.hcl", twoShops+pipeline("p", "batch { rows = 40 }", inbox(at("station")), parseCSV, block(`transform "filter"`, at("centre"), `where = row.id > 10`),
			block(`load "sqlite"`, at(nodes...), `path = "${node.name}.db"`, `table = "readings"`, `create = true`)))
	}
	configure("north")
	w.write("in/a.csv", numbered(1, 100))
	w.once(0)
	configure("north", "south")
	w.write("in/b.csv", numbered(101, 200))
	w.once(0)
	for _, db := range []*database{north, south} {
		db.has(`SELECT count(*), count(DISTINCT id) FROM readings`, "190,190")
	}
}

func TestHoldBeyondAHubReachesTheOrigin(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	db := w.database("postgres", "")
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV, block(`transform "filter"`, at("centre"), `where = row.id > 0`),
		db.block("load", at("bureau"), `table = "readings"`)))
	w.write("in/a.csv", numbered(1, 3))
	w.node("centre")
	w.node("bureau")
	w.contains(w.once(1, "--node", "station", "--wait", "--patience", "1s"), "at bureau: ", `readings`)
	db.exec(`CREATE TABLE readings (id int, site text, ph numeric)`)
	w.once(0, "--node", "station", "--wait", "--patience", "2m")
	db.has(`SELECT count(*) FROM readings`, "3")
}
