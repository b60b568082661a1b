package e2e

import (
	"strings"
	"testing"
)

func TestRepairKeepsARowWhoseChangeIsSetAside(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE readings (id int PRIMARY KEY, ph int)`, `INSERT INTO readings VALUES (1, 7), (2, 7)`)
	w.write("main.hcl", pipeline("p", source.block("extract"), below(14), target.block("load", "create = true")))
	w.once(0)
	source.exec(`UPDATE readings SET ph = 70 WHERE id = 2`)
	w.once(3)
	w.contains(w.command(0, "verify", "p", "--repair"), "other rows are not judged")
	target.has(allIDs, "1;2")
}

func TestRepairKeepsWhatElseFillsATable(t *testing.T) {
	const all = "table = \"readings\"\ncreate = true"
	for name, config := range map[string]func(source, target, other *database) string{
		"another table": func(source, target, other *database) string {
			return pipeline("p", source.block("extract"), target.block("load", all),
				block(`load "sqlite" "apart"`, other.setting, "create = true"))
		},
		"another pipeline": func(source, target, _ *database) string {
			return pipeline("p", source.block("extract", `tables = ["a"]`), target.block("load", all)) +
				pipeline("q", source.block("extract", `tables = ["b"]`), target.block("load", all))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
			source.exec(`CREATE TABLE a (id int PRIMARY KEY)`, `CREATE TABLE b (id int PRIMARY KEY)`, `INSERT INTO a VALUES (1)`, `INSERT INTO b VALUES (2)`)
			files := config(source, target, w.database("sqlite", "other"))
			w.write("main.hcl", strings.ReplaceAll(files, `load "sqlite" {`, `load "sqlite" "together" {`))
			w.once(0)
			w.contains(w.command(0, "verify", "p", "--repair"), "other rows are not judged")
			target.has(allIDs, "1;2")
		})
	}
}

// crowded runs in/ from the station to the bureau, each of which keeps two items at most.
func crowded(t *testing.T) (w *world, db *database, configure func(blocks ...string)) {
	t.Parallel()
	w = newWorld(t, "")
	return w, w.database("sqlite", "out"), func(blocks ...string) {
		nodes := strings.ReplaceAll(threeNodes, `{ hub = "centre" }`, "{\nhub = \"centre\"\naside_limit = 2\n}")
		w.write("main.hcl", nodes+pipeline("p", inbox(at("station")), parseCSV, strings.Join(blocks, "")))
	}
}

func TestRetryAtTheLimitPutsNoOldRowOverANewer(t *testing.T) {
	w, db, configure := crowded(t)
	db.exec(`CREATE TABLE readings (id int PRIMARY KEY, site text, ph numeric)`, `CREATE TABLE closed (site text)`, `INSERT INTO closed VALUES ('old'), ('bad')`,
		`CREATE TRIGGER refuse BEFORE INSERT ON readings WHEN NEW.site IN closed BEGIN SELECT RAISE(ABORT, 'closed'); END`)
	configure(db.block("load", at("bureau"), `table = "readings"`))
	w.write("in/a.csv", "id,site,ph\n1,old,1\n2,old,1\n3,old,1\n")
	w.once(3)
	w.write("in/b.csv", "id,site,ph\n1,new,1\n4,bad,1\n")
	w.awaitOutput(w.start(), "has reached its aside_limit")
	db.exec(`DELETE FROM closed WHERE site = 'old'`)
	w.command(0, "aside", "retry", "1-3")
	db.await(`SELECT id, site FROM readings ORDER BY id`, "1,new;2,old;3,old")
}

func TestRetryMakesRoomForAFileThatIsPartlyParsed(t *testing.T) {
	w, db, configure := crowded(t)
	const small = "batch { rows = 2 }\n"
	load := db.block("load", at("bureau"), intoReadings)
	configure(small, below(14), load)
	w.write("in/a.csv", "id,site,ph\n1,a,20\n2,a,20\n")
	w.once(3)
	configure(small, below(30), load)
	w.write("in/b.csv", numbered(3, 8)+"9,a,40\n")
	w.awaitOutput(w.start(), "has reached its aside_limit")
	w.command(0, "aside", "retry", "1-2", "--timeout", "30s")
	db.await(allIDs, "1;2;3;4;5;6;7;8")
}

func TestAsideLimitHoldsAFormat(t *testing.T) {
	w, _, configure := crowded(t)
	configure(block(`format "csv"`, `charset = "iso-8859-1"`), block(`load "folder"`, at("bureau"), `path = "out"`))
	w.write("in/a.csv", "id,site,ph\n1,水,1\n2,水,1\n")
	w.once(3)
	w.write("in/b.csv", "id,site,ph\n3,水,1\n4,weir,1\n")
	w.awaitOutput(w.start(), "has reached its aside_limit")
	w.command(0, "aside", "drop", "--all")
	w.await("the file has arrived", func() bool { return strings.Contains(w.read("out/b.csv"), "weir") })
	if n := w.count("bureau", `SELECT count(*) FROM aside`); n != 1 {
		t.Errorf("%d items are set aside", n)
	}
}
