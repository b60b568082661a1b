package store

import (
	"database/sql"
	"encoding/json"
	"time"
)

// jobLimits returns the most that a retry's job takes. At a sender it becomes a packet.
// A load can order only the rows that it is given together, so its jobs are larger.
func (p Place) jobLimits() (items int, bytes int64) {
	if p.Sender == "" {
		return 5000, 4 << 20
	}
	return 100_000, 32 << 20
}

// AskRetry marks items for their node to retry, and returns how many there are.
func (s *Store) AskRetry(f AsideFilter) (int, error) {
	where, args := f.where()
	return s.changed(`UPDATE aside SET retry = coalesce(retry, 0)`+where, args...)
}

// AskRetryAgain marks the items that other data may have mended, and returns how many.
func (s *Store) AskRetryAgain(pipeline string) (int, error) {
	where, args := AsideFilter{Pipeline: pipeline}.where()
	return s.changed(`UPDATE aside SET retry = 0`+where+` AND again AND retry IS NULL`, args...)
}

// AnyAgain reports whether a pipeline has items that other data may mend.
func (s *Store) AnyAgain(pipeline string) (found bool, err error) {
	err = s.reader.QueryRow(`SELECT EXISTS (SELECT 1 FROM aside WHERE again AND task > ?1 || '/' AND task < ?1 || '0')`, pipeline).Scan(&found)
	return found, err
}

// NotRetried stands in an item's reason before why its retry could not be made.
const NotRetried = "; not retried: "

// CancelRetry takes the marks off a place's items, and adds why to their reasons.
func (s *Store) CancelRetry(p Place, why string) error {
	_, err := s.changed(`UPDATE aside SET retry = NULL, again = 0, reason = substr(reason, 1, instr(reason || ?1, ?1) - 1) || ?1 || ?2
		WHERE task = ?3 AND sender = ?4 AND retry IS NOT NULL`, NotRetried, why, p.Task, p.Sender)
	return err
}

func (s *Store) changed(query string, args ...any) (int, error) {
	var n int64
	err := s.update(durable, func(tx *sql.Tx) error {
		result, err := tx.Exec(query, args...)
		if err == nil {
			n, err = result.RowsAffected()
		}
		return err
	})
	return int(n), err
}

// RetriesAsked returns the places that have items to retry.
func (s *Store) RetriesAsked() ([]Place, error) {
	return collect(s.reader, func(p *Place) []any { return []any{&p.Task, &p.Sender} },
		`SELECT DISTINCT task, sender FROM aside WHERE retry IS NOT NULL`)
}

// NextRetry returns the items of a place's unfinished job, or else makes a job:
// one file, or records of one stage. A job keeps its number and its items
// through a crash, so that a sink can tell if it has had them.
func (s *Store) NextRetry(p Place) (job int64, items []Aside, err error) {
	err = s.update(durable, func(tx *sql.Tx) error {
		err := tx.QueryRow(`SELECT coalesce(max(retry), 0) FROM aside WHERE task = ? AND sender = ? AND retry IS NOT NULL`, p.Task, p.Sender).Scan(&job)
		if err == nil && job == 0 {
			job, err = p.makeJob(tx)
		}
		if err != nil {
			return err
		}
		items, err = collect(tx, (*Aside).fields, `SELECT `+asideColumns+` FROM aside WHERE task = ? AND sender = ? AND retry = ? ORDER BY id`, p.Task, p.Sender, job)
		return err
	})
	return job, items, err
}

// makeJob numbers a job by the clock, but always above the last: a sink takes
// the number as an epoch.
func (p Place) makeJob(tx *sql.Tx) (job int64, err error) {
	err = tx.QueryRow(`INSERT INTO counters VALUES ('job', ?) ON CONFLICT DO UPDATE SET value = max(value + 1, excluded.value) RETURNING value`,
		time.Now().UnixMicro()).Scan(&job)
	if err != nil {
		return 0, err
	}
	type candidate struct {
		id, size   int64
		stage, key string
		whole      bool
	}
	jobItems, jobBytes := p.jobLimits()
	asked, err := collect(tx, func(c *candidate) []any { return []any{&c.id, &c.size, &c.stage, &c.key, &c.whole} },
		`SELECT id, length(batch), stage, key, whole FROM aside WHERE task = ? AND sender = ? AND retry = 0 ORDER BY id LIMIT ?`, p.Task, p.Sender, jobItems)
	if err != nil {
		return 0, err
	}
	// A change must not overtake an earlier one to its row, which waits at another stage.
	size, passed := int64(0), map[string]bool{}
	ids := []int64{}
	for _, c := range asked {
		if first := asked[0]; c.stage != first.stage || c.whole != first.whole || passed[c.key] {
			passed[c.key] = c.key != ""
			continue
		}
		ids = append(ids, c.id)
		size += c.size
		if size > jobBytes || c.whole {
			break
		}
	}
	list, err := json.Marshal(ids)
	if err != nil {
		return 0, err
	}
	_, err = tx.Exec(`UPDATE aside SET retry = ? WHERE id IN (SELECT value FROM json_each(?))`, job, string(list))
	return job, err
}
