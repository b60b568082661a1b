package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// snapshot backs up some tables, and all of xflow's. Its restore takes back their rows, and
// drops those of xflow's tables that have been made since. What it makes the triggers log is removed.
func (d *database) snapshot(names ...string) (restore func()) {
	own := func() []string {
		query := map[string]string{
			"sqlite":   `SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'xflow%v1%'`,
			"postgres": `SELECT tablename FROM pg_tables WHERE tablename LIKE 'xflow%v1%'`,
			"mysql":    `SHOW TABLES LIKE 'xflow%v1%'`,
		}[d.kind]
		return strings.FieldsFunc(d.text(query), func(r rune) bool { return r == ';' })
	}
	names = append(names, own()...)
	for i, name := range names {
		d.exec(fmt.Sprintf(`CREATE TABLE xflow_saved_%d AS SELECT * FROM %s`, i, name))
	}
	overriding := map[string]string{"postgres": "OVERRIDING SYSTEM VALUE"}[d.kind]
	return func() {
		for _, name := range own() {
			if !slices.Contains(names, name) {
				d.exec(`DROP TABLE ` + name)
			}
		}
		for i, name := range names {
			saved := fmt.Sprint("xflow_saved_", i)
			d.exec(`DELETE FROM `+name, fmt.Sprintf(`INSERT INTO %s %s SELECT * FROM %s`, name, overriding, saved), `DROP TABLE `+saved)
		}
	}
}

const idsOfT = `SELECT id FROM t ORDER BY id`

// pair returns the databases of a two-way pipeline, in step.
func (w *world) pair(kind string) (station, centre *database) {
	station, centre = w.database(kind, "station"), w.database("sqlite", "centre")
	station.exec(`CREATE TABLE t (id int PRIMARY KEY)`)
	centre.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1), (2)`)
	w.write("main.hcl", threeNodes+pipeline("p",
		station.block("extract", at("station")), station.block("load", at("station"), `conflict = "newest"`),
		strings.Replace(centre.block("extract", at("centre")), `"sqlite"`, `"sqlite" "theirs"`, 1),
		strings.Replace(centre.block("load", at("centre"), `conflict = "newest"`), `"sqlite"`, `"sqlite" "theirs"`, 1)))
	w.once(0)
	return station, centre
}

const repairStation = "xflow verify p --repair --node centre --to station"

func TestRestoredPeerIsRepairedOnlyFromTheOtherSide(t *testing.T) {
	t.Parallel()
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			station, centre := w.pair(kind)
			restore := station.snapshot("t")
			station.exec(`INSERT INTO t VALUES (50)`, `DELETE FROM t WHERE id = 1`)
			w.once(0)
			restore()

			// No run has noticed the restore before this repair.
			w.contains(w.command(1, "verify", "p", "--repair", "--node", "station"), repairStation, "doubts dismiss")
			centre.has(idsOfT, "2;50")
			w.contains(w.command(0, "doubts"), repairStation)
			w.command(0, strings.Fields(repairStation)[1:]...)
			station.has(idsOfT, "2;50")
			w.once(0)
			centre.has(idsOfT, "2;50")
		})
	}
}

// Only the load can tell, if the restored side has made no change of its own.
func TestDismissalAllowsARepairFromTheRestoredPeer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	station, centre := w.pair("sqlite")
	restore := station.snapshot("t")
	centre.exec(`DELETE FROM t WHERE id = 1`)
	w.once(0)
	restore()
	w.contains(w.once(3), "the target database has gone back", repairStation)
	w.contains(w.command(1, "verify", "p", "--repair", "--node", "station"), repairStation)
	centre.has(idsOfT, "2")
	w.command(0, "doubts", "dismiss", "--all")
	w.command(0, "verify", "p", "--repair", "--node", "station")
	centre.has(idsOfT, "1;2")
}

func TestPeerRestoredWithItsStateIsInDoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	station, _ := w.pair("sqlite")
	restoreRows, restoreState := station.snapshot("t"), w.backup(".xflow/station")
	station.exec(`INSERT INTO t VALUES (50)`, `DELETE FROM t WHERE id = 1`)
	w.once(0)
	restoreRows()
	restoreState()
	w.contains(w.once(3), "station has gone back", repairStation)
	w.command(0, strings.Fields(repairStation)[1:]...)
	station.has(idsOfT, "2;50")
	w.command(0, "verify", "p", "--node", "station")
	w.once(0)
}

func TestTargetRestoredToItsSeedIsInDoubt(t *testing.T) {
	t.Parallel()
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database(kind, "target")
			for _, d := range []*database{source, target} {
				d.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1), (2)`, `CREATE TABLE blank (id int PRIMARY KEY)`)
			}
			target.exec(`CREATE TABLE unrelated (id int)`, `INSERT INTO unrelated VALUES (1)`)
			restore := target.snapshot("t", "blank")
			w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load")))
			w.once(0)
			source.exec(`DELETE FROM t WHERE id = 1`, `INSERT INTO blank VALUES (1)`)
			w.once(0)

			restore()
			w.contains(w.once(3), "has gone back", `with table "t" in doubt`)
			w.contains(w.command(1, "verify", "p", "--repair"), "--delete-extra")
			w.command(0, "verify", "p", "--repair", "--delete-extra")
			target.has(idsOfT, "2")
			w.once(0)
		})
	}
}

// The stream that finds the loss second also finds the rows that the first has sent again.
func TestWipedTargetOfTwoSourcesIsNotInDoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	target := w.database("sqlite", "target")
	target.exec(`CREATE TABLE t (id int PRIMARY KEY)`)
	wipe := target.snapshot("t")
	for i, node := range []string{"station", "bureau"} {
		w.database("sqlite", node).exec(`CREATE TABLE t (id int PRIMARY KEY)`, fmt.Sprintf(`INSERT INTO t VALUES (%d)`, i))
	}
	w.write("main.hcl", threeNodes+pipeline("p",
		block(`extract "sqlite"`, `at = ["station", "bureau"]`, `path = "${node.name}.db"`), target.block("load", at("centre"), `conflict = "arrival"`)))
	w.once(0)
	wipe()
	w.contains(w.once(0), "sending a fresh copy")
	target.has(idsOfT, "0;1")
}

func TestSourceRestoredWithItsStateIsInDoubt(t *testing.T) {
	t.Parallel()
	t.Run("triggers", func(t *testing.T) { restoreSourceWithItsState(t, `mode = "changes"`) })
	t.Run("cursor", func(t *testing.T) { restoreSourceWithItsState(t, "mode = \"cursor\"\ncursor = \"id\"") })
}

func restoreSourceWithItsState(t *testing.T, mode string) {
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1), (2)`)
	extract, load := source.block("extract", at("station"), mode), target.block("load", at("centre"), `create = true`)
	w.write("main.hcl", threeNodes+pipeline("p", extract, load))
	w.once(0)
	restoreRows, restoreState := source.snapshot("t"), w.backup(".xflow/station")
	source.exec(`INSERT INTO t VALUES (50)`)
	w.once(0)
	restoreRows()
	restoreState()
	source.exec(`INSERT INTO t VALUES (3)`)
	w.contains(w.once(3), "station has gone back", "xflow verify p")
	target.has(idsOfT, "1;2;3;50")
	// An audit deletes none of what the source has lost.
	w.write("main.hcl", threeNodes+pipeline("p", extract, load, block("audit", `every = "1ms"`, "repair = true")))
	w.once(3)
	target.has(idsOfT, "1;2;3;50")
	w.command(0, "verify", "p", "--repair")
	target.has(idsOfT, "1;2;3")
	w.once(0)
}
