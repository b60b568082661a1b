package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	shapePipeline = `
pipeline "bench" {
  extract "folder" { path = %q }
  parse "csv" { types = { id = "int", ph = "decimal", oxygen = "decimal" } }
  transform "filter" { where = row.ph > 6.5 }
  transform "map" {
    set  = { site = upper(row.site), serial = row.id * 10 }
    drop = ["operator"]
  }
  format "jsonl" {}
  load "folder" { path = "out" }
}
`
	// Bento has one thread, as more would not keep the rows in order. Batches are its fastest way.
	bentoShape = bentoCommon + `
input:
  batched:
    child:
      file:
        paths: [%q]
        scanner: {csv: {}}
    policy: {count: 1000}
pipeline:
  threads: 1
  processors:
    - mutation: |
        root.id = this.id.int64()
        root.ph = this.ph.number()
        root.oxygen = this.oxygen.number()
        root.site = this.site.uppercase()
        root.serial = this.id.int64() * 10
        root.operator = deleted()
        root = if this.ph.number() <= 6.5 { deleted() }
    - archive: {format: lines}
output:
  file: {path: out/readings.jsonl, codec: lines}
`
	// DuckDB has its default threads, with which it still keeps the rows in order. It is told
	// the types that xflow is told, and reads the other columns as text, as xflow does.
	duckShape = `
COPY (
  SELECT * EXCLUDE (operator) REPLACE (upper(site) AS site), id * 10 AS serial
  FROM read_csv('%s', all_varchar = true, types = {id: 'BIGINT', ph: 'DECIMAL(4,2)', oxygen: 'DECIMAL(6,3)'})
  WHERE ph > 6.5
) TO 'out/readings.jsonl' (FORMAT json)
`
)

// shapeCSV filters and maps a CSV file into JSON Lines.
func (b *bench) shapeCSV(rows int) error {
	input, err := b.rowsCSV(rows)
	if err != nil {
		return err
	}
	var contenders []contender
	if duckdb := os.Getenv("DUCKDB"); duckdb != "" {
		contenders = append(contenders, contender{"DuckDB", func(dir string) (result, error) {
			return toEnd(dir, "sh", "-c", `"$0" -no-init -c "$1" && sync out/readings.jsonl`, duckdb, fmt.Sprintf(duckShape, input))
		}})
	}
	if bento := os.Getenv("BENTO"); bento != "" {
		contenders = append(contenders, contender{"Bento", func(dir string) (result, error) {
			if err := os.WriteFile(filepath.Join(dir, "shape.yaml"), fmt.Appendf(nil, bentoShape, input), 0o600); err != nil {
				return result{}, err
			}
			return toEnd(dir, "sh", "-c", `"$0" -c shape.yaml && sync out/readings.jsonl`, bento)
		}})
	}
	contenders = append(contenders, contender{"xflow", func(dir string) (result, error) { return b.once(dir, fmt.Sprintf(shapePipeline, filepath.Dir(input))) }})
	want, err := shapedFrom(input)
	if err != nil {
		return err
	}
	return b.race(fmt.Sprintf("CSV of %d rows, a filter and a map, to JSON Lines", rows), contenders, func(dir string) error {
		got, err := shapedIn(filepath.Join(dir, "out", "readings.jsonl"))
		return errors.Join(err, same(got, want))
	})
}

// A shaped is a row of the output.
type shaped struct {
	ID, Serial                                     int64
	PH, Oxygen                                     float64
	Site, Taken, Turbidity, Probe, State, Operator string
}

// sumLines adds up a checksum of each row that read gives for a file's lines.
func sumLines(path string, read func(line []byte) (*shaped, error)) (sum uint64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	lines, table := bufio.NewScanner(f), crc64.MakeTable(crc64.ISO)
	for lines.Scan() {
		row, err := read(lines.Bytes())
		if err != nil {
			return 0, err
		}
		if row != nil {
			sum += crc64.Checksum(fmt.Append(nil, *row), table)
		}
	}
	return sum, lines.Err()
}

func shapedIn(path string) (uint64, error) {
	return sumLines(path, func(line []byte) (*shaped, error) {
		var row shaped
		return &row, json.Unmarshal(line, &row)
	})
}

// shapedFrom works out what the output must be.
func shapedFrom(path string) (uint64, error) {
	return sumLines(path, func(line []byte) (*shaped, error) {
		f := strings.Split(string(line), ",")
		row := &shaped{Site: strings.ToUpper(f[1]), Taken: f[2], Turbidity: f[5], Probe: f[6], State: f[7]}
		// The header gives zeros, and so is filtered out too.
		row.ID, _ = strconv.ParseInt(f[0], 10, 64)
		row.PH, _ = strconv.ParseFloat(f[3], 64)
		row.Oxygen, _ = strconv.ParseFloat(f[4], 64)
		if row.Serial = row.ID * 10; row.PH <= 6.5 {
			row = nil
		}
		return row, nil
	})
}
