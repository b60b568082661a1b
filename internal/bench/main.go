// Command bench measures xflow beside its peers and its limits, in one run.
// docs/performance.md gives the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A bench is what the cases share.
type bench struct {
	dir, xflow string
	rounds     int
	heats      []heat
	rabbit     *rig.Rabbit
	postgres   *rig.Postgres
}

// cases holds each case, to be run at a multiple of its usual size.
var cases = []struct {
	name string
	run  func(b *bench, scale float64) error
}{
	{"file", func(b *bench, scale float64) error { return b.oneFile(int64(200e6 * scale)) }},
	{"load", func(b *bench, scale float64) error { return b.csvToPostgres(int(1e6 * scale)) }},
	{"orphans", func(b *bench, scale float64) error { return b.orphans(int(100_000 * scale)) }},
	{"small", func(b *bench, scale float64) error { return b.smallFiles(int(20_000 * scale)) }},
	{"kept", func(b *bench, scale float64) error { return b.keptFiles(int(5000*scale), int(50_000*scale)) }},
	{"shape", func(b *bench, scale float64) error { return b.shapeCSV(int(1e6 * scale)) }},
	{"copy", func(b *bench, scale float64) error { return b.firstCopy(int(1e6 * scale)) }},
	{"migrate", func(b *bench, scale float64) error { return b.firstCopyFromMariaDB(int(1e6 * scale)) }},
	{"changes", func(b *bench, scale float64) error { return b.changes(int(200_000 * scale)) }},
	{"triggers", func(b *bench, scale float64) error { return b.triggerCost(int(200_000*scale), int(5000*scale)) }},
	{"log", func(b *bench, scale float64) error { return b.logCost(int(5000 * scale)) }},
	{"paper", func(b *bench, scale float64) error { return b.paperCase(int(1600 * scale)) }},
	{"latency", func(b *bench, scale float64) error { return b.latency(int(1000 * scale)) }},
	{"curves", func(b *bench, _ float64) error { return b.curves(100, 1000, 10_000, 100_000) }},
	{"idle", func(b *bench, _ float64) error { return b.idle(20) }},
	{"choices", func(b *bench, scale float64) error { return b.fileChoices(int64(200e6 * scale)) }},
	{"protocols", func(b *bench, scale float64) error { return b.protocols(int(200_000 * scale)) }},
	{"targets", func(b *bench, scale float64) error { return b.targets(int(200_000 * scale)) }},
}

func main() {
	only := flag.String("cases", "", "run only these cases, with commas between")
	scale := flag.Float64("scale", 1, "multiply each case's size")
	picture := flag.String("plot", "", "draw the results in this SVG file")
	var b bench
	flag.IntVar(&b.rounds, "rounds", 5, "runs of each contender")
	flag.StringVar(&b.xflow, "xflow", "", "measure this program in place of a fresh build, as a profiler needs")
	flag.Parse()
	err := b.run(*only, *scale)
	if err == nil && *picture != "" {
		err = os.WriteFile(*picture, plot(b.heats), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only string, scale float64) error {
	dir, err := os.MkdirTemp("", "xflow-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.dir = dir
	// PostgreSQL may run as another user.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	if b.xflow == "" {
		b.xflow = filepath.Join(dir, "xflow")
		if err := rig.Build("cmd/xflow", b.xflow); err != nil {
			return err
		}
	}
	if b.rabbit, err = rig.StartRabbit(filepath.Join(dir, "rabbit"), 4*b.rounds+20); err != nil {
		return err
	}
	defer b.rabbit.Close()
	if b.postgres, err = rig.StartPostgres(filepath.Join(dir, "postgres")); err != nil {
		return err
	}
	defer b.postgres.Close()
	for _, c := range cases {
		if only == "" || slices.Contains(strings.Split(only, ","), c.name) {
			if err := c.run(b, scale); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}
