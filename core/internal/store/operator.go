package store

import (
	"database/sql"
	"slices"
)

// Resync starts a fresh copy for a recipient, and brings it back if it was
// retired. It reports false if the task has never sent to it.
func (o Outbox) Resync(recipient string) (bool, error) {
	streams, err := o.Streams()
	i := slices.IndexFunc(streams, func(s OutStream) bool { return s.Recipient == recipient })
	if err != nil || i < 0 {
		return false, err
	}
	return true, o.Restart(&streams[i], 0)
}

// Retired is what giving up a recipient has done.
type Retired struct {
	// Streams counts those that it had, and Packets what it had not signed for.
	Streams int `json:"streams"`
	Packets int `json:"packets"`
}

// Retire gives up a recipient in a pipeline, or with "" in all, and frees what only it had not signed for.
func (s *Store) Retire(recipient, pipeline string) (r Retired, err error) {
	const chosen = `recipient = ?1 AND (?2 = '' OR substr(task, 1, length(?2) + 1) = ?2 || '/')`
	var events []string
	err = s.update(durable, func(tx *sql.Tx) error {
		dropped, err := collect(tx, only[int64], `DELETE FROM entries WHERE `+chosen+` RETURNING packet`, recipient, pipeline)
		if err != nil {
			return err
		}
		tasks, err := collect(tx, only[string], `UPDATE out_streams SET retired = 1, sent = last, signed = last, signed_digest = last_digest,
			signed_bytes = queued_bytes, copying = 0, copy_cursor = NULL WHERE `+chosen+` RETURNING task`, recipient, pipeline)
		if err != nil {
			return err
		}
		r = Retired{Streams: len(tasks), Packets: len(dropped)}
		events, err = collect(tx, only[string], `DELETE FROM packets WHERE NOT EXISTS (SELECT 1 FROM entries WHERE packet = id) RETURNING event`)
		return err
	})
	if err != nil {
		return Retired{}, err
	}
	for _, event := range events {
		s.RemoveBody(event)
	}
	return r, nil
}

// ForgetSource removes a source's checkpoints and tokens, so that it starts afresh.
func (o Outbox) ForgetSource() error {
	return o.update(durable, func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM source_state WHERE task = ?1; DELETE FROM tokens WHERE task = ?1`, o.task)
		return err
	})
}
