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
	"text/tabwriter"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A bench is what the cases share.
type bench struct {
	dir, xflow string
	rounds     int
	rabbit     *rig.Rabbit
	postgres   *rig.Postgres
}

// A contender does a case's work once, in a folder of its own.
type contender struct {
	name string
	run  func(dir string) (result, error)
}

type result struct {
	took time.Duration
	// memory is the peak PSS of the largest node with its plugins, or 0.
	memory int64
}

// cases holds each case, to be run at a multiple of its usual size.
var cases = []struct {
	name string
	run  func(b *bench, scale float64) error
}{
	{"file", func(b *bench, scale float64) error { return b.oneFile(int64(200e6 * scale)) }},
	{"load", func(b *bench, scale float64) error { return b.csvToPostgres(int(1e6 * scale)) }},
}

func main() {
	only := flag.String("cases", "", "run only these cases, with commas between")
	scale := flag.Float64("scale", 1, "multiply each case's size")
	rounds := flag.Int("rounds", 5, "runs of each contender")
	flag.Parse()
	if err := run(*only, *scale, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(only string, scale float64, rounds int) error {
	dir, err := os.MkdirTemp("", "xflow-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, xflow: filepath.Join(dir, "xflow"), rounds: rounds}
	if err := rig.Build("cmd/xflow", b.xflow); err != nil {
		return err
	}
	if b.rabbit, err = rig.StartRabbit(filepath.Join(dir, "rabbit"), 3); err != nil {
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

// compare runs the contenders in turn, round after round, so that they meet the
// same machine. The first round only warms it. check verifies each run's output.
func (b *bench) compare(contenders []contender, check func(dir string) error) ([][]result, error) {
	results := make([][]result, len(contenders))
	for round := range b.rounds + 1 {
		for i, c := range contenders {
			dir := filepath.Join(b.dir, "run")
			if err := os.MkdirAll(filepath.Join(dir, "out"), 0o755); err != nil {
				return nil, err
			}
			r, err := c.run(dir)
			if err == nil {
				err = check(dir)
			}
			if err == nil {
				err = os.RemoveAll(dir)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			if round > 0 {
				results[i] = append(results[i], r)
			}
		}
	}
	return results, nil
}

// report prints each contender's median, and its speed as a share of the first's.
func report(contenders []contender, results [][]result, units float64, unit string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\tmedian\t%s\trange\tof %s\tpeak PSS\n", unit, contenders[0].name)
	var base time.Duration
	for i, c := range contenders {
		runs := slices.SortedFunc(slices.Values(results[i]), func(a, b result) int { return int(a.took - b.took) })
		median, peak, memory := runs[len(runs)/2].took, int64(0), "-"
		if i == 0 {
			base = median
		}
		for _, r := range runs {
			peak = max(peak, r.memory)
		}
		if peak > 0 {
			memory = fmt.Sprintf("%d MiB", peak>>20)
		}
		fmt.Fprintf(table, "%s\t%.2f s\t%.0f\t%.0f to %.0f\t%.0f%%\t%s\n", c.name, median.Seconds(), units/median.Seconds(),
			units/runs[len(runs)-1].took.Seconds(), units/runs[0].took.Seconds(), 100*base.Seconds()/median.Seconds(), memory)
	}
	return table.Flush()
}

// await polls for done, sampling memory meanwhile. It fails if a process does.
func await(done func() bool, processes ...*rig.Process) (memory int64, err error) {
	var sampled time.Time
	finished := rig.Eventually(10*time.Minute, func() bool {
		if time.Since(sampled) < 250*time.Millisecond {
			return done()
		}
		sampled = time.Now()
		for _, p := range processes {
			select {
			case <-p.Exited:
				if status := p.Wait(); status != 0 {
					err = fmt.Errorf("exit status %d:\n%s", status, p.Output())
				}
			default:
				memory = max(memory, p.Memory())
			}
		}
		return err != nil || done()
	})
	if !finished {
		err = fmt.Errorf("it did not finish:\n%s", processes[0].Output())
	}
	return memory, err
}
