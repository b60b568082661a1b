package main

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/internal/rig"
)

const fileName = "readings.csv"

// oneFile sends a CSV file, as a file, from a client to its hub.
func (b *bench) oneFile(size int64) error {
	input := filepath.Join(b.dir, "in", fileName)
	size, err := generateCSV(input, func(_ int, written int64) bool { return written < size })
	if err != nil {
		return err
	}
	want, err := digest(input)
	if err != nil {
		return err
	}
	loopURL, xflowURL, bentoURL := b.rabbit.URL(), b.rabbit.URL(), b.rabbit.URL()
	contenders := []contender{
		{"bare loop", func(dir string) (result, error) { return bareLoop(loopURL, input, filepath.Join(dir, "out", fileName)) }},
		{"xflow", func(dir string) (result, error) { return b.xflowFile(xflowURL, input, dir) }},
	}
	if bento := os.Getenv("BENTO"); bento != "" {
		contenders = append(contenders, contender{"Bento", func(dir string) (result, error) { return bentoFile(bento, bentoURL, input, size, dir) }})
	}
	fmt.Printf("One CSV file of %d MB, client to hub over RabbitMQ, compressed and encrypted; %d rounds\n", size/1e6, b.rounds)
	results, err := b.compare(contenders, func(dir string) error {
		got, err := digest(filepath.Join(dir, "out", fileName))
		if err == nil && got != want {
			err = errors.New("the file that arrived differs")
		}
		return err
	})
	if err != nil {
		return err
	}
	return report(contenders, results, float64(size)/1e6, "MB/s")
}

const filePipeline = `
node "centre" {}
node "station" { hub = "centre" }

pipeline "bench" {
  extract "folder" {
    at   = "station"
    path = %q
  }
  compress "lz4" {}
  encrypt "xchacha20" {}
  load "folder" {
    at   = "centre"
    path = "out"
  }
}
`

// xflowFile is timed from the sender's start, with the receiver waiting, until
// the file is synced and under its name.
func (b *bench) xflowFile(url, input, dir string) (result, error) {
	if err := os.WriteFile(filepath.Join(dir, "bench.hcl"), fmt.Appendf(nil, filePipeline, filepath.Dir(input)), 0o644); err != nil {
		return result{}, err
	}
	const queue = "xflow.centre.in.normal"
	centre, err := rig.Start(dir, nil, b.xflow, "run", "--node", "centre", "--broker", url)
	if err != nil {
		return result{}, err
	}
	defer centre.Stop()
	if _, err := await(func() bool { return consumed(url, queue) }, centre); err != nil {
		return result{}, err
	}
	start := time.Now()
	station, err := rig.Start(dir, nil, b.xflow, "run", "--node", "station", "--broker", url, "--once", "--wait")
	if err != nil {
		return result{}, err
	}
	defer station.Kill()
	memory, err := await(func() bool {
		_, err := os.Stat(filepath.Join(dir, "out", fileName))
		return err == nil
	}, station, centre)
	r := result{took: time.Since(start), memory: memory}
	if err == nil && station.Wait() != 0 {
		err = errors.New(station.Output())
	}
	return r, err
}

// consumed reports whether a queue has a consumer, after a pause for it to settle.
func consumed(url, queue string) bool {
	defer time.Sleep(300 * time.Millisecond)
	conn, err := amqp.Dial(url)
	if err != nil {
		return false
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return false
	}
	q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	return err == nil && q.Consumers > 0
}

// generateCSV writes seeded rows of about 100 bytes for as long as more says, and returns their size.
func generateCSV(path string, more func(row int, written int64) bool) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return 0, err
	}
	f, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	w, random := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 2))
	sites := []string{"weir", "outfall", "harbour mouth", "north intake", "reservoir", "east bridge"}
	states := []string{"checked", "unchecked", "estimated"}
	taken := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	n, _ := w.WriteString("id,site,taken,ph,oxygen,turbidity,probe,state,operator\n")
	written := int64(n)
	for id := 1; more(id, written) && err == nil; id++ {
		taken = taken.Add(time.Duration(random.IntN(20)) * time.Second)
		n, err = fmt.Fprintf(w, "%d,%s,%s,%.2f,%.3f,%.1f,%012x,%s,operator%03d@example.org\n", id, sites[random.IntN(len(sites))],
			taken.Format(time.RFC3339), 6+2*random.Float64(), 12*random.Float64(), 400*random.Float64(),
			random.Uint64()>>16, states[random.IntN(len(states))], random.IntN(500))
		written += int64(n)
	}
	return written, errors.Join(err, w.Flush(), f.Sync(), f.Close())
}

func digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return string(sum.Sum(nil)), err
}
