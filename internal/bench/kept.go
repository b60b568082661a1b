package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

const keptPipeline = `
pipeline "bench" {
  extract "folder" {
    path   = "in"
    settle = "20ms"
    rescan = "1h"
  }
  load "folder" { path = "out" }
}
`

// keptFiles measures what one more file costs a running node, in a folder that keeps
// each number of files that have been sent.
func (b *bench) keptFiles(counts ...int) error {
	fmt.Printf("\nA new file beside kept files, embedded\n")
	for _, count := range counts {
		s, err := b.besideKept(filepath.Join(b.dir, fmt.Sprint("kept-", count)), count)
		if err != nil {
			return err
		}
		fmt.Printf("%d files   %.1f ms of CPU (%.1f to %.1f), %d MiB PSS\n",
			count, 1000*s.took.Seconds(), 1000*s.least.Seconds(), 1000*s.most.Seconds(), s.memory>>20)
	}
	return nil
}

func (b *bench) besideKept(dir string, count int) (score, error) {
	const filesInRound = 25
	if err := os.MkdirAll(filepath.Join(dir, "in"), 0o755); err != nil {
		return score{}, err
	}
	for i := range count {
		if err := os.WriteFile(filepath.Join(dir, "in", fmt.Sprint("kept-", i)), nil, 0o644); err != nil {
			return score{}, err
		}
	}
	if _, err := b.once(dir, keptPipeline); err != nil {
		return score{}, err
	}
	p, err := rig.Start(dir, nil, b.xflow, "run")
	if err != nil {
		return score{}, err
	}
	defer p.Stop()
	// This one arrives after the scan that a node starts with.
	if err := deliver(p, dir, "start"); err != nil {
		return score{}, err
	}
	var runs []result
	for round := range b.rounds {
		before := p.CPU()
		for i := range filesInRound {
			if err := deliver(p, dir, fmt.Sprintf("new-%d-%d", round, i)); err != nil {
				return score{}, err
			}
		}
		runs = append(runs, result{took: (p.CPU() - before) / filesInRound, memory: p.Memory()})
	}
	return scoreOf("", runs), nil
}

// deliver writes a file, and waits until it has arrived.
func deliver(p *rig.Process, dir, name string) error {
	if err := os.WriteFile(filepath.Join(dir, "in", name), []byte(name), 0o644); err != nil {
		return err
	}
	arrived := rig.Eventually(time.Minute, func() bool {
		_, err := os.Stat(filepath.Join(dir, "out", name))
		return err == nil
	})
	if !arrived {
		return fmt.Errorf("%s did not arrive:\n%s", name, p.Output())
	}
	return nil
}
