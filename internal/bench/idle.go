package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

const (
	idleFiles = `
pipeline "files%[1]d" {
  extract "folder" {
    at   = "station"
    path = "in%[1]d"
  }
  compress "lz4" {}
  encrypt "xchacha20" {}
  load "folder" {
    at   = "centre"
    path = "out/%[1]d"
  }
}
`
	idleRows = `
pipeline "rows%[1]d" {
  extract "postgres" {
    at     = "station"
    url    = %[2]q
    tables = ["t%[1]d"]
  }
  compress "lz4" {}
  encrypt "xchacha20" {}
  load "sqlite" {
    at     = "centre"
    path   = "out/%[1]d.db"
    create = true
  }
}
`
	twoNodes = `
node "centre" {}
node "station" { hub = "centre" }
`
)

// idle measures a process with both ends of pipelines that have nothing to do.
// Half watch a folder, and half capture a table.
func (b *bench) idle(pipelines int) error {
	const settle, period = 15 * time.Second, 6 * time.Second
	dir, config := filepath.Join(b.dir, "idle"), twoNodes
	defer os.RemoveAll(dir)
	url, err := b.postgres.Database()
	for i := 0; i < pipelines/2 && err == nil; i++ {
		config += fmt.Sprintf(idleFiles, i) + fmt.Sprintf(idleRows, i, url)
		if err = os.MkdirAll(filepath.Join(dir, fmt.Sprint("in", i)), 0o755); err == nil {
			_, err = query(url, fmt.Sprintf(`CREATE TABLE t%[1]d (id int PRIMARY KEY)`, i), fmt.Sprintf(`INSERT INTO t%d VALUES (1)`, i))
		}
	}
	if err == nil {
		err = writeConfig(dir, "%s", config)
	}
	if err != nil {
		return err
	}
	p, err := rig.Start(dir, nil, b.xflow, "run", "--broker", b.rabbit.URL())
	if err != nil {
		return err
	}
	defer p.Stop()
	if _, err := await(func() bool { return strings.Count(p.Output(), "msg=loaded") >= pipelines/2 }, p); err != nil {
		return err
	}
	time.Sleep(settle)
	var runs []result
	for range b.rounds {
		before := p.CPU()
		time.Sleep(period)
		runs = append(runs, result{took: p.CPU() - before, memory: p.Memory()})
	}
	s, share := scoreOf("", runs), func(d time.Duration) float64 { return 100 * d.Seconds() / period.Seconds() }
	fmt.Printf("\nIdle, %d pipelines over RabbitMQ\nxflow   %.2f%% of a core (%.2f to %.2f), %d MiB PSS, %d processes\n",
		pipelines, share(s.took), share(s.least), share(s.most), s.memory>>20, 1+len(p.Children()))
	return nil
}
