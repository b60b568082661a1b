//go:build release

package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// `make compat` builds this folder from the released commit, and runs these tests.
var releaseDir = flag.String("release", "", "a `folder` with a release's xflow, and its plugins in plugins/")

// build starts a node, or runs a command, with the released binary or with this one.
func (w *world) build(released bool, args ...string) *rig.Process {
	w.Helper()
	binary := xflow
	if released {
		binary = filepath.Join(*releaseDir, "xflow")
	}
	p, err := rig.Start(w.dir, w.env, slices.Concat([]string{binary}, args, []string{"--broker", w.broker})...)
	w.check(err)
	w.processes = append(w.processes, p)
	return p
}

// A mixedSite has one of each kind of pipeline between a station and a bureau.
type mixedSite struct {
	*world
	readings   *database
	mirrors    map[string][2]*database
	east, west *database
}

const mirrored = `SELECT code, n, note FROM parts ORDER BY n`

func newMixedSite(t *testing.T) *mixedSite {
	s := &mixedSite{world: onRabbit(t, ""), mirrors: map[string][2]*database{}}
	s.readings = s.database("postgres", "")
	config := relayed(smallBatches+sealed, "") + "\n" + pipeline("readings",
		block(`extract "folder"`, at("station"), `path = "csv"`, `settle = "50ms"`), parseCSV,
		block(`transform "filter"`, at("centre"), `where = row.id > 1`), s.readings.block("load", at("bureau"), intoReadings))
	for i, protocol := range []string{"binary", "xml", "delimited"} {
		from := s.database(databaseKinds[i], protocol+"-from")
		to := s.database(databaseKinds[(i+1)%3], protocol+"-to")
		from.exec(`CREATE TABLE parts (code varchar(20) PRIMARY KEY, n int, note varchar(40))`)
		s.mirrors[protocol] = [2]*database{from, to}
		config += pipeline(protocol, from.block("extract", at("station")), block(`protocol "`+protocol+`"`), to.block("load", at("bureau"), "create = true"))
	}
	s.east, s.west = s.database("sqlite", "station"), s.database("sqlite", "bureau")
	for _, db := range []*database{s.east, s.west} {
		db.exec(`CREATE TABLE parts (code varchar(20) PRIMARY KEY, n int, note varchar(40))`)
	}
	own := []string{at("station", "bureau"), `path = "${node.name}.db"`}
	config += pipeline("both", block(`extract "sqlite"`, own...), block(`load "sqlite"`, append(own, `conflict = "newest"`)...))
	s.write("main.hcl", config)
	s.write("csv/.keep", "")
	return s
}

// round sends something new through every pipeline, and waits for it.
func (s *mixedSite) round(n int) {
	file := noise(byte(n), 300_000)
	s.write(fmt.Sprintf("in/%d.bin", n), file)
	s.write(fmt.Sprintf("csv/%d.csv", n), numbered(100*n+1, 100*n+100)+"x,bad,1\n")
	change := func(db *database, side int) {
		n := 10*n + side
		db.exec(fmt.Sprintf(`INSERT INTO parts VALUES ('a%d', %[1]d, '数量 <&>'), ('b%[1]d', -1, NULL)`, n),
			fmt.Sprintf(`UPDATE parts SET code = 'c%d', note = 'moved' WHERE code = 'a%[1]d'`, n), fmt.Sprintf(`DELETE FROM parts WHERE code = 'b%d'`, n))
	}
	for _, pair := range s.mirrors {
		change(pair[0], 0)
	}
	change(s.east, 0)
	change(s.west, 1)

	s.awaitFile(fmt.Sprintf("out/%d.bin", n), file)
	s.readings.await(`SELECT count(*) FROM readings`, fmt.Sprint(100*n+99))
	for _, pair := range s.mirrors {
		pair[1].await(mirrored, pair[0].text(mirrored))
	}
	var both []string
	for round := range n + 1 {
		both = append(both, fmt.Sprintf("c%d,%[1]d,moved;c%d,%[2]d,moved", 10*round, 10*round+1))
	}
	s.east.await(mirrored, strings.Join(both, ";"))
	s.west.await(mirrored, strings.Join(both, ";"))
}

// The nodes start as the release, and are upgraded one at a time, with work at each step.
func TestReleasedNodesWorkWithTheseWhicheverIsUpgradedFirst(t *testing.T) {
	for _, order := range [][]string{{"station", "centre", "bureau"}, {"bureau", "centre", "station"}, {"centre", "station", "bureau"}} {
		t.Run(order[0], func(t *testing.T) {
			t.Parallel()
			s := newMixedSite(t)
			nodes := map[string]*rig.Process{}
			for _, name := range order {
				nodes[name] = s.build(true, "run", "--node", name)
				s.awaitOutput(nodes[name], "msg=running")
			}
			s.round(0)
			for i, name := range order {
				nodes[name].Stop()
				nodes[name] = s.build(false, "run", "--node", name)
				s.round(i + 1)
				for protocol := range s.mirrors {
					s.exits(s.build(!slices.Contains(order[:i+1], "station"), "verify", protocol), 0)
				}
			}
			s.contains(s.command(0, "doubts"), "Nothing is in doubt")
		})
	}
}

func TestReleasedPluginsStillRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	const fixed = `columns = ["id", "site"]` + "\nwidths = [3, 5]\n" + `types = { id = "int" }`
	w.write("main.hcl", pipeline("in", inbox(), block(`parse "fixed"`, fixed), block(`encode "moody"`, `mood = "calm"`), db.block("load", intoReadings))+
		pipeline("names", block(`extract "names"`, `names = ["a", "b/c"]`), block(`load "folder"`, `path = "named"`)))
	w.write("in/a.dat", "1  weir \n2  lake \n")
	plugins := filepath.Join(*releaseDir, "plugins")
	w.exits(w.build(false, "run", "--once", "--plugin-dir", plugins), 0)
	db.has(`SELECT * FROM readings ORDER BY id`, "1,weir;2,lake")
	w.contains(w.read("named/b/c"), "ok")

	// A database's rows have attributes that the released SDK does not know.
	w.write("main.hcl", pipeline("out", db.block("extract", `mode = "copy"`), block(`format "fixed"`, fixed), block(`load "folder"`, `path = "out"`)))
	w.exits(w.build(false, "run", "--once", "--plugin-dir", plugins), 0)
	w.contains(w.read("out/readings.dat"), "1  weir", "2  lake")
}
