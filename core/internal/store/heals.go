package store

import (
	"database/sql"
	"slices"
	"strings"
	"time"
)

// healsSchema marks the doubts that ask for healing, and keeps why a recipient has not been healed.
const healsSchema = `CREATE TABLE IF NOT EXISTS doubts_heal_v1 (id INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS doubts_unhealed_v1 (
	id INTEGER NOT NULL, recipient TEXT NOT NULL, latest INTEGER NOT NULL, final INTEGER NOT NULL, reason TEXT NOT NULL,
	PRIMARY KEY (id, recipient));
CREATE TRIGGER IF NOT EXISTS doubts_heal_v1_end AFTER DELETE ON doubts_v1 BEGIN
	DELETE FROM doubts_heal_v1 WHERE id = OLD.id;
	DELETE FROM doubts_unhealed_v1 WHERE id = OLD.id;
END`

// Healing is the doubts of one source, as they are mended and disproved without an operator.
// Its changes concern a doubt as it was read, and do nothing to one that has been raised again since.
type Healing struct {
	store *Store
	by    Doubter
}

// Healing returns that of a block.
func (s *Store) Healing(by Doubter) Healing { return Healing{store: s, by: by} }

// Past returns the block's doubts about the past, oldest first.
func (h Healing) Past() ([]Doubt, error) {
	return collect(h.store.reader, (*Doubt).fields, doubtsQuery+`WHERE pipeline = ? AND block = ? AND topic = '' ORDER BY id`, h.by.Pipeline, h.by.Block)
}

// Reviewed lists the tables that the block's reviews name, whether or not those doubts are dismissed.
func (h Healing) Reviewed() ([]string, error) {
	return collect(h.store.reader, only[string], `SELECT DISTINCT tbl FROM doubts_v1 WHERE pipeline = ? AND block = ? AND topic != ''`, h.by.Pipeline, h.by.Block)
}

// GivenUp lists the doubts whose healing at a recipient has been given up since they were last raised.
func (h Healing) GivenUp(recipient string) ([]int64, error) {
	return collect(h.store.reader, only[int64], `SELECT id FROM doubts_unhealed_v1 JOIN doubts_v1 USING (id, latest) WHERE recipient = ? AND final`, recipient)
}

// Fail keeps why a recipient is not healed of a doubt. With final, it is given up.
func (h Healing) Fail(d Doubt, recipient, reason string, final bool) error {
	_, err := h.store.changed(`REPLACE INTO doubts_unhealed_v1 SELECT id, ?, ?, ?, ? FROM doubts_v1 WHERE id = ?`, recipient, d.Latest, final, reason, d.ID)
	return err
}

// Prove notes that a peer has been found equal since some doubts were read, and ends those
// of which that is now true of all of peers.
func (h Healing) Prove(list []Doubt, peer string, peers []string) (ended []Doubt, err error) {
	if len(list) == 0 {
		return nil, nil
	}
	err = h.store.update(durable, func(tx *sql.Tx) error {
		var unchanged []Doubt
		for _, d := range list {
			now, err := collect(tx, (*Doubt).fields, doubtsQuery+`WHERE id = ? AND latest = ?`, d.ID, d.Latest)
			if err != nil {
				return err
			}
			unchanged = append(unchanged, now...)
		}
		ended, err = noteProof(tx, unchanged, peer, peers)
		return err
	})
	return ended, err
}

// ProvedAt reports whether all of some peers have been found equal since the doubt was last raised.
func (d Doubt) ProvedAt(peers ...string) bool {
	equal := strings.Fields(d.equal)
	return !slices.ContainsFunc(peers, func(peer string) bool { return !slices.Contains(equal, peer) })
}

// repeatAsk raises again a doubt that asks for healing, if it stands and nothing has been done
// about it. That need not wait for the disk, since whatever heals it after a power cut begins
// later. So a source may ask at every transaction.
func (s *Store) repeatAsk(d Doubt) (repeated bool, err error) {
	err = s.update(lazy, func(tx *sql.Tx) error {
		ids, err := collect(tx, only[int64], `UPDATE doubts_v1 SET latest = max(latest + 1, ?6) WHERE `+sameSubject+` AND reason = ?5 AND equal = ''
			AND id IN (SELECT id FROM doubts_heal_v1) AND (id, latest) NOT IN (SELECT id, latest FROM doubts_unhealed_v1 WHERE final) RETURNING id`,
			d.Pipeline, d.Block, d.Table, d.File, d.Reason, time.Now().UnixMicro())
		repeated = len(ids) > 0
		return err
	})
	return repeated, err
}
