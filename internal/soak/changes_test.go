//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"
)

// changes is a flow of inserts, updates and deletes, captured in one database
// and applied in another. Each stamps its row with a number that only grows.
type changes struct {
	name, mode     string
	source, target *database
	random         *rand.Rand
	stamp, made    int
	// seen is the highest stamp that each row has shown at the target.
	seen map[int]int
}

func (s *soak) addChanges() (config string) {
	for i, c := range []*changes{
		{mode: "changes", source: s.database("postgres", "station", ""), target: s.database("mysql", "bureau", "")},
		{mode: "changes", source: s.database("mysql", "depot", ""), target: s.database("sqlite", "bureau", "stock")},
		{mode: "changes", source: s.database("sqlite", "station", "stock"), target: s.database("postgres", "depot", "")},
		{mode: "log", source: s.database("postgres", "depot", ""), target: s.database("mysql", "bureau", "")},
		{mode: "log", source: s.database("mysql", "station", ""), target: s.database("postgres", "depot", "")},
	} {
		c.name = c.source.kind + "-" + c.mode
		c.random = rand.New(rand.NewPCG(*seed, uint64(i)))
		c.seen = map[int]int{}
		for _, d := range []*database{c.source, c.target} {
			_, err := d.Exec(`CREATE TABLE stock (id int PRIMARY KEY, stamp int)`)
			s.must(err)
		}
		s.flows = append(s.flows, c)
		extract := c.source.block("extract", fmt.Sprintf("tables = [\"stock\"]\nmode = %q", c.mode))
		config += fmt.Sprintf("pipeline %q {\nbatch { rows = 100 }\n%s%s}\n", c.name, extract, c.target.block("load", ""))
	}
	return config
}

// feed changes only recent rows, so that a change that is lost is seldom hidden by a later one.
func (c *changes) feed() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for range 2 {
		c.stamp++
		recent := c.stamp - 1 - c.random.IntN(20)
		statement := fmt.Sprintf(`INSERT INTO stock VALUES (%d, %[1]d)`, c.stamp)
		switch c.random.IntN(8) {
		case 0, 1:
			statement = fmt.Sprintf(`UPDATE stock SET stamp = %d WHERE id >= %d`, c.stamp, recent)
		case 2:
			statement = fmt.Sprintf(`DELETE FROM stock WHERE id = %d`, recent)
		case 3:
			statement = fmt.Sprintf(`UPDATE stock SET id = %d, stamp = %[1]d WHERE id = %d`, c.stamp, recent)
		}
		// It fails while the database is down or full. The source table is the truth either way.
		if _, err := c.source.ExecContext(ctx, statement); err == nil {
			c.made++
		}
	}
	if c.stamp%16 != 0 {
		return nil
	}
	now, _ := c.target.stock(c.stamp - 1000)
	for id, stamp := range now {
		if stamp < c.seen[id] {
			return fmt.Errorf("%s: row %d has gone back from stamp %d to %d", c.name, id, c.seen[id], stamp)
		}
		c.seen[id] = stamp
	}
	return nil
}

// stock returns the stamps of the rows from an ID on.
func (d *database) stock(from int) (map[int]int, error) {
	found, err := d.Query(fmt.Sprintf(`SELECT id, stamp FROM stock WHERE id >= %d`, from))
	if err != nil {
		return nil, err
	}
	defer found.Close()
	stamps := map[int]int{}
	for found.Next() {
		var id, stamp int
		if err := found.Scan(&id, &stamp); err != nil {
			return nil, err
		}
		stamps[id] = stamp
	}
	return stamps, found.Err()
}

func (c *changes) settled() error {
	want, unread := c.source.stock(0)
	got, err := c.target.stock(0)
	if err = errors.Join(unread, err); err != nil || maps.Equal(got, want) {
		return err
	}
	for id, stamp := range want {
		if got[id] != stamp {
			return fmt.Errorf("%s: row %d has stamp %d in %s, but %d in %s", c.name, id, stamp, c.source, got[id], c.target)
		}
	}
	return fmt.Errorf("%s: %s keeps %d rows that were deleted", c.name, c.target, len(got)-len(want))
}

func (c *changes) verdict() (string, error) {
	err := c.settled()
	if c.made == 0 {
		err = fmt.Errorf("%s: no write to the source succeeded", c.name)
	}
	return fmt.Sprintf("%s: %d changes from %s to %s", c.name, c.made, c.source, c.target), err
}
