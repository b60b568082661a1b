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
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/internal/rig"
)

const fileName = "readings.csv"

// bigCSV writes a file of about that size, and returns the check that it has arrived.
func (b *bench) bigCSV(size int64) (input string, check func(dir string) error, err error) {
	input = filepath.Join(b.dir, "in", fileName)
	if err := generateCSV(input, func(_ int, written int64) bool { return written < size }); err != nil {
		return "", nil, err
	}
	want, err := digest(input)
	return input, func(dir string) error {
		got, err := digest(filepath.Join(dir, "out", fileName))
		return errors.Join(err, same(got, want))
	}, err
}

// oneFile sends a CSV file, as a file, from a client to its hub.
func (b *bench) oneFile(size int64) error {
	input, check, err := b.bigCSV(size)
	if err != nil {
		return err
	}
	info, err := os.Stat(input)
	if err != nil {
		return err
	}
	loopURL, xflowURL, bentoURL := b.rabbit.URL(), b.rabbit.URL(), b.rabbit.URL()
	contenders := []contender{{"bare loop", func(dir string) (result, error) { return bareLoop(loopURL, input, filepath.Join(dir, "out", fileName)) }}}
	if bento := os.Getenv("BENTO"); bento != "" {
		contenders = append(contenders, contender{"Bento", func(dir string) (result, error) { return bentoFile(bento, bentoURL, input, info.Size(), dir) }})
	}
	contenders = append(contenders, contender{"xflow", func(dir string) (result, error) { return b.xflowFile(xflowURL, input, dir, "centre") }})
	return b.race(fmt.Sprintf("A file of %d MB over RabbitMQ, compressed and encrypted", size/1e6), contenders, check)
}

const filePipeline = twoNodes + `node "bureau" { hub = "centre" }

pipeline "bench" {
  extract "folder" {
    at   = "station"
    path = %q
  }
  compress "lz4" {}
  encrypt "xchacha20" {}
  load "folder" {
    at   = %q
    path = "out"
  }
}
`

// xflowFile is timed from the sender's start, with the other nodes waiting, until
// the file is synced and under its name.
func (b *bench) xflowFile(url, input, dir, to string, flags ...string) (result, error) {
	if err := writeConfig(dir, filePipeline, filepath.Dir(input), to); err != nil {
		return result{}, err
	}
	var nodes []*rig.Process
	for _, node := range slices.Compact([]string{"centre", to}) {
		p, err := rig.Start(dir, nil, append([]string{b.xflow, "run", "--node", node, "--broker", url}, flags...)...)
		if err != nil {
			return result{}, err
		}
		defer p.Stop()
		nodes = append(nodes, p)
	}
	if _, err := await(func() bool { return consumed(url, "xflow."+to+".in.normal") }, nodes...); err != nil {
		return result{}, err
	}
	w := startWatch()
	station, err := rig.Start(dir, nil, append([]string{b.xflow, "run", "--node", "station", "--broker", url, "--once", "--wait"}, flags...)...)
	if err != nil {
		return result{}, err
	}
	defer station.Kill()
	memory, err := await(func() bool {
		_, err := os.Stat(filepath.Join(dir, "out", fileName))
		return err == nil
	}, append(nodes, station)...)
	r := w.stop(memory)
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

// generateCSV writes seeded rows of about 100 bytes for as long as more says.
func generateCSV(path string, more func(row int, written int64) bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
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
	return errors.Join(err, w.Flush(), f.Sync(), f.Close())
}

func digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
