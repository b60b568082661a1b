package store

import "iter"

// A TaskStream is a stored sending end, whether or not the files still have it.
type TaskStream struct {
	Task string
	OutStream
	// Oldest is when the first packet that is not signed for was made, in Unix microseconds.
	Oldest int64
}

// OutStreams returns every sending end.
func (s *Store) OutStreams() ([]TaskStream, error) {
	return collect(s.reader, func(t *TaskStream) []any { return append(t.fields(), &t.Task, &t.Oldest) },
		`SELECT `+streamColumns+`, task, coalesce((SELECT created FROM entries e JOIN packets ON id = packet
			WHERE e.task = o.task AND e.recipient = o.recipient ORDER BY seq LIMIT 1), 0) FROM out_streams o`)
}

// AsideCounts returns how many items each place keeps.
func (s *Store) AsideCounts() (map[Place]int64, error) {
	type row struct {
		Place
		n int64
	}
	rows, err := collect(s.reader, func(r *row) []any { return []any{&r.Task, &r.Sender, &r.n} }, `SELECT task, sender, count(*) FROM aside GROUP BY 1, 2`)
	counts := map[Place]int64{}
	for _, r := range rows {
		counts[r.Place] = r.n
	}
	return counts, err
}

// LatestAsides yields up to limit items, newest first.
func (s *Store) LatestAsides(limit int) iter.Seq2[*Aside, error] {
	return each(s.reader, (*Aside).fields, `SELECT `+asideColumns+` FROM aside ORDER BY id DESC LIMIT ?`, limit)
}

// An AsideGroup is the items of one file that one place keeps. Its Aside is the first, without content.
type AsideGroup struct {
	Aside
	Count int
}

// AsidesNaming returns, newest first, the groups of up to limit files whose names contain part.
func (s *Store) AsidesNaming(part string, limit int) ([]AsideGroup, error) {
	return collect(s.reader, func(g *AsideGroup) []any {
		return []any{&g.ID, &g.Count, &g.Time, &g.Task, &g.Sender, &g.Origin, &g.Reason, &g.File, &g.Table, &g.Whole}
	}, `SELECT min(id), count(*), time, task, sender, origin, reason, file, tbl, whole FROM aside
		WHERE file != '' AND instr(lower(file), lower(?)) GROUP BY task, sender, file ORDER BY 1 DESC LIMIT ?`, part, limit)
}
