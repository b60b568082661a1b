package store

import "database/sql"

// keptPrefix, with a task and a recipient, names a counter that exists while that recipient keeps the rows of a held table.
const keptPrefix = "kept-1/"

func (o Outbox) keptName(recipient string) string { return keptPrefix + o.task + "/" + recipient }

// Kept reports whether a recipient last said that it has signed for rows which it has yet to load.
func (o Outbox) Kept(recipient string) (bool, error) {
	names, err := collect(o.reader, only[string], `SELECT name FROM counters WHERE name = ?`, o.keptName(recipient))
	return len(names) > 0, err
}

// SetKept durably sets what [Outbox.Kept] returns.
func (o Outbox) SetKept(recipient string, kept bool) error {
	statement := `DELETE FROM counters WHERE name = ?`
	if kept {
		statement = `INSERT INTO counters VALUES (?, 1) ON CONFLICT DO NOTHING`
	}
	return o.update(durable, func(tx *sql.Tx) error {
		_, err := tx.Exec(statement, o.keptName(recipient))
		return err
	})
}
