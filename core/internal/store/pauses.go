package store

import (
	"database/sql"
	"strings"
	"time"
)

// pausedPrefix, with a pipeline's id, names the counter that holds when it was paused, in Unix microseconds.
const pausedPrefix = "paused-1/"

// Pauses is the part of a store that knows which pipelines are paused.
type Pauses struct{ store *Store }

// Pauses returns that part.
func (s *Store) Pauses() Pauses { return Pauses{s} }

// Set durably pauses or resumes the pipeline with an id. It reports false if that was so already.
func (p Pauses) Set(pipeline string, paused bool) (changed bool, err error) {
	statement := `DELETE FROM counters WHERE name = ?1 AND ?2 RETURNING name`
	if paused {
		statement = `INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO NOTHING RETURNING name`
	}
	err = p.store.update(durable, func(tx *sql.Tx) error {
		names, err := collect(tx, only[string], statement, pausedPrefix+pipeline, time.Now().UnixMicro())
		changed = len(names) > 0
		return err
	})
	return changed, err
}

// All returns since when each paused pipeline has been, by its id.
func (p Pauses) All() (map[string]time.Time, error) {
	type row struct {
		name  string
		since int64
	}
	rows, err := collect(p.store.reader, func(r *row) []any { return []any{&r.name, &r.since} },
		`SELECT name, value FROM counters WHERE name GLOB ?`, pausedPrefix+"*")
	pauses := map[string]time.Time{}
	for _, r := range rows {
		pauses[strings.TrimPrefix(r.name, pausedPrefix)] = time.UnixMicro(r.since)
	}
	return pauses, err
}
