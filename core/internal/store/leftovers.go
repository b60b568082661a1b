package store

import "strings"

// Work is what the state keeps for a task.
type Work struct {
	Task string
	// Packets are in the outbox, and Aside counts the items that are set aside.
	Packets, Aside int
	// Sent is set if the task has had a stream from this node.
	Sent bool
	// Captures is set if its source has put triggers in a database, or reads its log. The built-in ones
	// that do so keep their checkpoints under "capture/", until they are detached.
	Captures bool
	// Polls is set if its source follows tables by a cursor. The built-in ones keep its place under "cursor/".
	Polls bool
}

// Pipeline returns the id of the task's pipeline.
func (w Work) Pipeline() string {
	id, _, _ := strings.Cut(w.Task, "/")
	return id
}

// Work lists the tasks that have sent or received here, whether or not the files still have them.
func (s *Store) Work() ([]Work, error) {
	return collect(s.reader, func(w *Work) []any { return []any{&w.Task, &w.Packets, &w.Aside, &w.Sent, &w.Captures, &w.Polls} },
		`SELECT task, (SELECT count(*) FROM packets WHERE task = t.task), (SELECT count(*) FROM aside WHERE task = t.task),
			EXISTS (SELECT 1 FROM out_streams WHERE task = t.task),
			EXISTS (SELECT 1 FROM source_state WHERE task = t.task AND key >= ? AND key < ?),
			EXISTS (SELECT 1 FROM source_state WHERE task = t.task AND key >= ? AND key < ?)
		FROM (SELECT task FROM out_streams UNION SELECT task FROM in_streams) t ORDER BY task`,
		[]byte(capturePrefix), prefixEnd([]byte(capturePrefix)), []byte(cursorPrefix), prefixEnd([]byte(cursorPrefix)))
}

const capturePrefix, cursorPrefix = "capture/", "cursor/"
