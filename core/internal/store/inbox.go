package store

import (
	"database/sql"
	"errors"

	"github.com/xflow-etl/xflow/core/internal/delivery"
)

// Position returns how far the stream of task from sender has been applied,
// and how many items it has set aside.
func (s *Store) Position(task, sender string) (p delivery.Position, aside uint64, err error) {
	err = s.reader.QueryRow(`SELECT epoch, seq, digest, aside FROM in_streams WHERE task = ? AND sender = ?`, task, sender).
		Scan(&p.Epoch, &p.Seq, &p.Digest, &aside)
	return p, aside, orNone(err)
}

func orNone(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// An Advance moves an incoming stream past a packet.
type Advance struct {
	Place
	delivery.Position
	// Aside is how many of the packet's items were set aside.
	Aside int
}

func (a *Advance) write(tx *sql.Tx) error {
	if a == nil {
		return nil
	}
	_, err := tx.Exec(`INSERT INTO in_streams VALUES (?,?,?,?,?,?) ON CONFLICT DO UPDATE
		SET epoch = excluded.epoch, seq = excluded.seq, digest = excluded.digest, aside = aside + excluded.aside`,
		a.Task, a.Sender, a.Epoch, a.Seq, a.Digest, a.Aside)
	return err
}

// Applied stores what applying a packet set aside, together with the stream's
// position. a is nil after a retry.
func (s *Store) Applied(a *Advance, changes *AsideChanges) error {
	return s.updateFiles(func(tx *sql.Tx, gone *[]string) error {
		if err := changes.write(tx, gone); err != nil {
			return err
		}
		return a.write(tx)
	})
}
