package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/xflow-etl/xflow/sdk/wire"
)

const (
	statePageRows  = 1000
	statePageBytes = 1 << 20
	// tokenLimit is no parameter, since SQLite would then plan its query twice.
	tokenLimit = " LIMIT 64"
)

func (o Outbox) checkpoint(tx *sql.Tx, b Batch) error {
	if err := o.putState(tx, b.State); err != nil {
		return err
	}
	if len(b.Ack) > 0 {
		if _, err := tx.Exec(`INSERT INTO tokens (task, token) VALUES (?, ?)`, o.task, b.Ack); err != nil {
			return err
		}
	}
	if len(b.Finish) == 0 {
		return nil
	}
	_, err := tx.Exec(`INSERT INTO tokens (task, after, token) SELECT ?1, coalesce(max(id), 0), ?2 FROM packets WHERE task = ?1`, o.task, b.Finish)
	return err
}

func (o Outbox) putState(tx *sql.Tx, entries []*wire.StateEntry) error {
	for _, e := range entries {
		var err error
		// The driver binds an empty slice as NULL.
		if e.Deleted {
			_, err = tx.Exec(`DELETE FROM source_state WHERE task = ? AND key = coalesce(?, x'')`, o.task, e.Key)
		} else {
			_, err = tx.Exec(`REPLACE INTO source_state VALUES (?, coalesce(?, x''), coalesce(?, x''))`, o.task, e.Key, e.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// State returns a page of the source's entries whose keys start with prefix
// and follow after.
func (o Outbox) State(_ context.Context, prefix, after []byte) (*wire.StatePage, error) {
	from := prefix
	if len(after) > 0 {
		from = slices.Concat(after, []byte{0})
	}
	query, args := `SELECT key, value FROM source_state WHERE task = ? AND key >= coalesce(?, x'')`, []any{o.task, from}
	if end := prefixEnd(prefix); end != nil {
		query, args = query+` AND key < ?`, append(args, end)
	}
	rows, err := o.reader.Query(query+` ORDER BY key`, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	page, size := &wire.StatePage{}, 0
	for rows.Next() {
		if page.More = len(page.Entries) == statePageRows || size > statePageBytes; page.More {
			break
		}
		e := &wire.StateEntry{}
		if err := rows.Scan(&e.Key, &e.Value); err != nil {
			return nil, err
		}
		page.Entries, size = append(page.Entries, e), size+len(e.Key)+len(e.Value)
	}
	return page, rows.Err()
}

// prefixEnd returns the least key above all that start with prefix, or nil.
func prefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return nil
}

// A Token is a call owed to a source.
type Token struct {
	ID   int64
	Data []byte
}

func (t *Token) fields() []any { return []any{&t.ID, &t.Data} }

// Acks returns the oldest of the ack tokens.
func (o Outbox) Acks() ([]Token, error) {
	return collect(o.reader, (*Token).fields, `SELECT id, token FROM tokens WHERE task = ? AND after IS NULL ORDER BY id`+tokenLimit, o.task)
}

// Finishes returns the oldest of the finish tokens that are due and follow the
// given ID. None is due while a fresh copy is owed, which may need their data.
func (o Outbox) Finishes(after int64) ([]Token, error) {
	return collect(o.reader, (*Token).fields, `SELECT id, token FROM tokens
		WHERE task = ?1 AND id > ?2
		  AND after < coalesce((SELECT min(id) FROM packets WHERE task = ?1), 1 << 62)
		  AND NOT EXISTS (SELECT 1 FROM out_streams WHERE task = ?1 AND (copying OR signed < copy_end))
		ORDER BY id`+tokenLimit, o.task, after)
}

// Settle removes a token that the source has taken.
func (o Outbox) Settle(t Token) error {
	return o.update(lazy, func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM tokens WHERE id = ?`, t.ID)
		return err
	})
}
