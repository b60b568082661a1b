package store

import "github.com/xflow-etl/xflow/sdk"

// DoubtCounts returns how many doubts stand for each block that has any.
// Work that is pending, such as every first copy's indexes, does not count.
func (s *Store) DoubtCounts() (map[Doubter]int, error) {
	type row struct {
		Doubter
		n int
	}
	rows, err := collect(s.reader, func(r *row) []any { return []any{&r.Pipeline, &r.Block, &r.n} },
		`SELECT pipeline, block, count(*) FROM doubts_v1 WHERE NOT dismissed AND topic NOT GLOB ? GROUP BY 1, 2`, sdk.TopicPending+"*")
	counts := map[Doubter]int{}
	for _, r := range rows {
		counts[r.Doubter] = r.n
	}
	return counts, err
}

// CountReviewed returns the length of a block's last list on a topic, with what has been dismissed of it.
func (s *Store) CountReviewed(by Doubter, topic string) (n int, err error) {
	err = s.reader.QueryRow(`SELECT count(*) FROM doubts_v1 WHERE pipeline = ? AND block = ? AND topic = ?`, by.Pipeline, by.Block, topic).Scan(&n)
	return n, err
}

// HasDismissed reports whether a block's reviews still list a doubt that an operator has dismissed.
func (s *Store) HasDismissed(by Doubter) (has bool, err error) {
	err = s.reader.QueryRow(`SELECT EXISTS (SELECT 1 FROM doubts_v1 WHERE pipeline = ? AND block = ? AND dismissed)`, by.Pipeline, by.Block).Scan(&has)
	return has, err
}
