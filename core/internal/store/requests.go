package store

import (
	"database/sql"
	"time"
)

// requestLife is how long a request lasts without being renewed.
const requestLife = 30 * time.Second

// A Request is what a command has asked of a running node.
type Request struct {
	ID      int64
	Request []byte
}

// Ask leaves a request for the node. It lapses unless [Store.Reply] is polled.
func (s *Store) Ask(request []byte) (id int64, err error) {
	err = s.update(lazy, func(tx *sql.Tx) error {
		now := time.Now()
		if _, err := tx.Exec(`DELETE FROM requests WHERE renewed < ?`, now.Add(-requestLife).UnixMicro()); err != nil {
			return err
		}
		return tx.QueryRow(`INSERT INTO requests (renewed, request) VALUES (?, ?) RETURNING id`, now.UnixMicro(), request).Scan(&id)
	})
	return id, err
}

// Reply renews a request, and returns its reply, or nil if there is none yet.
func (s *Store) Reply(id int64) (reply []byte, err error) {
	err = s.update(lazy, func(tx *sql.Tx) error {
		return tx.QueryRow(`UPDATE requests SET renewed = ? WHERE id = ? RETURNING reply`, time.Now().UnixMicro(), id).Scan(&reply)
	})
	return reply, err
}

// Withdraw removes a request.
func (s *Store) Withdraw(id int64) error {
	_, err := s.changed(`DELETE FROM requests WHERE id = ?`, id)
	return err
}

// Requests returns those that wait for a reply.
func (s *Store) Requests() ([]Request, error) {
	return collect(s.reader, func(r *Request) []any { return []any{&r.ID, &r.Request} },
		`SELECT id, request FROM requests WHERE reply IS NULL AND renewed >= ? ORDER BY id`, time.Now().Add(-requestLife).UnixMicro())
}

// Answer gives a request its reply.
func (s *Store) Answer(id int64, reply []byte) error {
	_, err := s.changed(`UPDATE requests SET reply = ? WHERE id = ?`, reply, id)
	return err
}

// Amend replaces the text of a request, as a node does to say what it is waiting for.
func (s *Store) Amend(id int64, request []byte) error {
	return s.update(lazy, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE requests SET request = ? WHERE id = ?`, request, id)
		return err
	})
}

// RequestText returns a request as it now stands.
func (s *Store) RequestText(id int64) (request []byte, err error) {
	err = s.reader.QueryRow(`SELECT request FROM requests WHERE id = ?`, id).Scan(&request)
	return request, err
}
