package store

import (
	"database/sql"
	"errors"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
)

// An Aside is input that a load block can never apply.
type Aside struct {
	Event, Block, Reason string
	Batch                []byte
}

// Position returns how far the stream of task from sender has been applied,
// and how many items it has set aside.
func (s *Store) Position(task, sender string) (p delivery.Position, aside uint64, err error) {
	err = s.reader.QueryRow(`SELECT epoch, seq, digest, aside FROM in_streams WHERE task = ? AND sender = ?`, task, sender).
		Scan(&p.Epoch, &p.Seq, &p.Digest, &aside)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return p, aside, err
}

// Advance stores a stream's position together with what it set aside on the way.
func (s *Store) Advance(task, sender string, p delivery.Position, aside []Aside) error {
	return s.update(durable, func(tx *sql.Tx) error {
		for _, a := range aside {
			_, err := tx.Exec(`INSERT INTO aside (time, task, sender, event, block, reason, batch) VALUES (?,?,?,?,?,?,coalesce(?, x''))`,
				time.Now().UnixMicro(), task, sender, a.Event, a.Block, a.Reason, a.Batch)
			if err != nil {
				return err
			}
		}
		_, err := tx.Exec(`INSERT INTO in_streams VALUES (?,?,?,?,?,?) ON CONFLICT DO UPDATE
			SET epoch = excluded.epoch, seq = excluded.seq, digest = excluded.digest, aside = aside + excluded.aside`,
			task, sender, p.Epoch, p.Seq, p.Digest, len(aside))
		return err
	})
}
