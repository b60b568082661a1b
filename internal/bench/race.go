package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"
)

// A contender does a case's work once, in a folder of its own.
type contender struct {
	name string
	run  func(dir string) (result, error)
}

// A score is what a contender's runs come to: the medians, the range of its times, and its peak memory.
type score struct {
	name string
	result
	least, most time.Duration
}

// A heat is the scores of one case. The first is the one that the others are measured by.
type heat struct {
	title  string
	scores []score
}

func same[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("the output is wrong: %v, not %v", got, want)
	}
	return nil
}

// race compares contenders, and prints their scores.
func (b *bench) race(title string, contenders []contender, check func(dir string) error) error {
	results, err := b.compare(contenders, check)
	if err != nil {
		return err
	}
	h := heat{title: title}
	for i, c := range contenders {
		h.scores = append(h.scores, scoreOf(c.name, results[i]))
	}
	b.heats = append(b.heats, h)
	return h.print()
}

// compare runs the contenders in turn, round after round, so that they meet the
// same machine. The first round warms it, and measures only memory. check verifies each run's output.
func (b *bench) compare(contenders []contender, check func(dir string) error) ([][]result, error) {
	results := make([][]result, len(contenders))
	peaks := make([]int64, len(contenders))
	for round := range b.rounds + 1 {
		weighing = round == 0
		for i, c := range contenders {
			r, err := b.runOnce(c, check)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			peaks[i] = max(peaks[i], r.memory)
			if !weighing {
				r.memory = peaks[i]
				results[i] = append(results[i], r)
			}
		}
	}
	return results, nil
}

func (b *bench) runOnce(c contender, check func(dir string) error) (result, error) {
	dir := filepath.Join(b.dir, "run")
	defer os.RemoveAll(dir)
	if err := os.MkdirAll(filepath.Join(dir, "out"), 0o755); err != nil {
		return result{}, err
	}
	// What an earlier run left unwritten must not slow this one.
	if _, err := toEnd(dir, "sync"); err != nil {
		return result{}, err
	}
	r, err := c.run(dir)
	if err == nil {
		err = check(dir)
	}
	return r, err
}

func scoreOf(name string, runs []result) score {
	s := score{name: name}
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.cpu, b.cpu) })
	s.cpu = runs[len(runs)/2].cpu
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.took, b.took) })
	s.least, s.took, s.most = runs[0].took, runs[len(runs)/2].took, runs[len(runs)-1].took
	for _, r := range runs {
		s.memory = max(s.memory, r.memory)
	}
	return s
}

func (h heat) print() error {
	fmt.Printf("\n%s\n", h.title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tmedian\trange\tratio\tCPU\tpeak PSS")
	for _, s := range h.scores {
		memory := "-"
		if s.memory > 0 {
			memory = fmt.Sprintf("%d MiB", s.memory>>20)
		}
		fmt.Fprintf(table, "%s\t%.3f s\t%.3f to %.3f\t%.2f\t%.1f s\t%s\n",
			s.name, s.took.Seconds(), s.least.Seconds(), s.most.Seconds(), s.took.Seconds()/h.scores[0].took.Seconds(), s.cpu.Seconds(), memory)
	}
	return table.Flush()
}
