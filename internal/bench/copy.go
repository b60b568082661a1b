package main

import (
	"errors"
	"fmt"
)

const copyPipeline = `
pipeline "bench" {
  extract "postgres" { url = %q }
  load "postgres" { url = %q }
}
`

// firstCopy installs capture on a full table, and copies it to an empty one in another database.
func (b *bench) firstCopy(rows int) error {
	input, err := b.rowsCSV(rows)
	if err != nil {
		return err
	}
	from, err := b.postgres.Database()
	if err != nil {
		return err
	}
	to, err := b.postgres.Database()
	if err == nil {
		err = b.emptyReadings(from)
	}
	if err == nil {
		_, err = b.psqlCopy(b.dir, from, input)
	}
	if err != nil {
		return err
	}
	want, err := query(from, `VACUUM ANALYZE readings`, readingsSum)
	if err != nil {
		return err
	}
	contenders := []contender{
		{"COPY piped to COPY", b.afresh(to, func(dir string) (result, error) {
			return toEnd(dir, "sh", "-c", `"$0" -X "$1" -c 'COPY readings TO STDOUT' | "$0" -X "$2" -c 'COPY readings FROM STDIN'`, b.postgres.Program("psql"), from, to)
		})},
		{"xflow", b.afresh(to, func(dir string) (result, error) {
			r, err := b.once(dir, fmt.Sprintf(copyPipeline, from, to))
			if err == nil {
				_, err = toEnd(dir, b.xflow, "detach", "bench")
			}
			return r, err
		})},
	}
	return b.race(fmt.Sprintf("First copy of %d rows, PostgreSQL to PostgreSQL", rows), contenders, func(string) error {
		got, err := query(to, readingsSum)
		return errors.Join(err, same(got, want))
	})
}
