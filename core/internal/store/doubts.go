package store

import (
	"database/sql"
	"strings"
	"time"
)

// doubtsSchema is added to a folder of any build. One that lacks it opens all the same.
const doubtsSchema = `CREATE TABLE IF NOT EXISTS doubts_v1 (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	pipeline TEXT NOT NULL, block TEXT NOT NULL, topic TEXT NOT NULL, tbl TEXT NOT NULL, file TEXT NOT NULL, reason TEXT NOT NULL,
	since INTEGER NOT NULL, latest INTEGER NOT NULL, dismissed INTEGER NOT NULL DEFAULT 0, equal TEXT NOT NULL DEFAULT '');
CREATE INDEX IF NOT EXISTS doubts_v1_subject ON doubts_v1 (pipeline, block, topic, tbl, file);
CREATE TABLE IF NOT EXISTS doubts_behind_v1 (id INTEGER PRIMARY KEY)`

// reasonsKept bounds the doubts about one table or file from one block. The oldest make way,
// then those that ask for healing, and those that are marked as behind last.
const reasonsKept = 5

func (s *Store) ensureDoubts() error {
	return s.update(durable, func(tx *sql.Tx) error {
		if _, err := tx.Exec(doubtsSchema + ";" + healsSchema + ";" + auditsSchema); err != nil {
			return err
		}
		// The mark of a doubt that has ended does no harm meanwhile, since no ID is used twice.
		_, err := tx.Exec(`DELETE FROM doubts_behind_v1 WHERE id NOT IN (SELECT id FROM doubts_v1)`)
		return err
	})
}

// A Doubter is a block at this node, under its pipeline's id and as "kind/name".
type Doubter struct {
	Pipeline, Block string
}

// A Doubt says that a table or a file may be wrong at the target. With neither, it is about all of them.
type Doubt struct {
	ID int64
	Doubter
	// Topic is empty unless it is part of a review, and so ends with its cause.
	Topic               string
	Table, File, Reason string
	// Since and Latest are when it was first and last raised, in Unix microseconds.
	Since, Latest int64
	// Behind says that this node's database has gone back. It is read only through [Store.IsBehind].
	Behind bool
	// Heal asks for the table to be mended. Unhealed says why that has failed, with a line for each recipient.
	Heal     bool
	Unhealed string

	// dismissed keeps it quiet for as long as reviews go on listing it.
	dismissed bool
	// equal lists, with spaces between, the peers that have been found equal since Latest.
	equal string
}

const doubtsQuery = `SELECT id, pipeline, block, topic, tbl, file, reason, since, latest, dismissed, equal, id IN (SELECT id FROM doubts_heal_v1),
	(SELECT coalesce(group_concat(u.recipient || ': ' || u.reason, char(10)), '') FROM doubts_unhealed_v1 u WHERE u.id = doubts_v1.id)
	FROM doubts_v1 `

// sameSubject chooses a block's doubts about the past of one table or file.
const sameSubject = `pipeline = ?1 AND block = ?2 AND topic = '' AND tbl = ?3 AND file = ?4`

func (d *Doubt) fields() []any {
	return []any{&d.ID, &d.Pipeline, &d.Block, &d.Topic, &d.Table, &d.File, &d.Reason, &d.Since, &d.Latest, &d.dismissed, &d.equal, &d.Heal, &d.Unhealed}
}

func (d *Doubt) insert(tx *sql.Tx) error {
	_, err := tx.Exec(`INSERT INTO doubts_v1 (pipeline, block, topic, tbl, file, reason, since, latest) VALUES (?, ?, ?, ?, ?, ?, ?7, ?7)`,
		d.Pipeline, d.Block, d.Topic, d.Table, d.File, d.Reason, time.Now().UnixMicro())
	if err != nil || !d.Behind {
		return err
	}
	_, err = tx.Exec(`INSERT INTO doubts_behind_v1 VALUES (last_insert_rowid())`)
	return err
}

// IsBehind reports whether any block of a pipeline has a doubt which says that a table has gone back here.
func (s *Store) IsBehind(pipeline, table string) (behind bool, err error) {
	err = s.reader.QueryRow(`SELECT count(*) > 0 FROM doubts_v1 JOIN doubts_behind_v1 USING (id)
		WHERE pipeline = ? AND tbl IN (?, '') AND file = ''`, pipeline, table).Scan(&behind)
	return behind, err
}

// Doubts returns those that stand, oldest first.
func (s *Store) Doubts() ([]Doubt, error) {
	return collect(s.reader, (*Doubt).fields, doubtsQuery+`WHERE NOT dismissed ORDER BY id`)
}

// AddDoubt keeps a doubt until it is disproved or dismissed, and reports whether it is new.
func (s *Store) AddDoubt(d Doubt) (fresh bool, err error) {
	if d.Heal {
		if repeated, err := s.repeatAsk(d); repeated || err != nil {
			return false, err
		}
	}
	err = s.update(durable, func(tx *sql.Tx) error {
		// Latest rises even if the clock does not, so that it tells one raising from the next.
		repeated, err := collect(tx, only[int64], `UPDATE doubts_v1 SET latest = max(latest + 1, ?6), equal = '' WHERE `+sameSubject+` AND reason = ?5 RETURNING id`,
			d.Pipeline, d.Block, d.Table, d.File, d.Reason, time.Now().UnixMicro())
		if err != nil {
			return err
		}
		fresh = len(repeated) == 0
		if fresh {
			if err := d.insert(tx); err != nil {
				return err
			}
		}
		if d.Heal {
			_, err := tx.Exec(`INSERT OR IGNORE INTO doubts_heal_v1 SELECT id FROM doubts_v1 WHERE `+sameSubject+` AND reason = ?5`,
				d.Pipeline, d.Block, d.Table, d.File, d.Reason)
			if err != nil {
				return err
			}
		}
		_, err = tx.Exec(`DELETE FROM doubts_v1 WHERE id IN (SELECT id FROM doubts_v1 WHERE `+sameSubject+`
			ORDER BY id IN (SELECT id FROM doubts_behind_v1) DESC, id IN (SELECT id FROM doubts_heal_v1) DESC, id DESC LIMIT -1 OFFSET ?5)`,
			d.Pipeline, d.Block, d.Table, d.File, reasonsKept)
		return err
	})
	return fresh, err
}

// MoveDoubts gives a table's new name to the block's doubts about its past. Those that were
// raised since the rename, a time in Unix microseconds, are about another table.
func (s *Store) MoveDoubts(by Doubter, from, to string, renamed int64) error {
	_, err := s.changed(`UPDATE doubts_v1 SET tbl = ?5, latest = latest + 1, equal = '' WHERE `+sameSubject+` AND latest < ?6`,
		by.Pipeline, by.Block, from, "", to, renamed)
	return err
}

// ReviewDoubts puts a list in the place of a block's last on the same topic. A doubt
// is the same while its table and file are. It returns those that have begun, and those that have ended.
func (s *Store) ReviewDoubts(by Doubter, topic string, list []Doubt) (begun, ended []Doubt, err error) {
	type subject struct{ table, file string }
	err = s.update(durable, func(tx *sql.Tx) error {
		earlier, err := collect(tx, (*Doubt).fields, doubtsQuery+`WHERE pipeline = ? AND block = ? AND topic = ?`, by.Pipeline, by.Block, topic)
		if err != nil {
			return err
		}
		known := map[subject][]Doubt{}
		for _, d := range earlier {
			known[subject{d.Table, d.File}] = append(known[subject{d.Table, d.File}], d)
		}
		for _, d := range list {
			at := subject{d.Table, d.File}
			if same := known[at]; len(same) > 0 {
				known[at] = same[1:]
				_, err = tx.Exec(`UPDATE doubts_v1 SET reason = ?1 WHERE id = ?2 AND reason != ?1`, d.Reason, same[0].ID)
			} else {
				d.Doubter, d.Topic = by, topic
				begun = append(begun, d)
				err = d.insert(tx)
			}
			if err != nil {
				return err
			}
		}
		for _, gone := range known {
			ended = append(ended, gone...)
		}
		return deleteDoubts(tx, ended)
	})
	return begun, ended, err
}

func deleteDoubts(tx *sql.Tx, list []Doubt) error {
	for _, d := range list {
		if _, err := tx.Exec(`DELETE FROM doubts_v1 WHERE id = ?`, d.ID); err != nil {
			return err
		}
	}
	return nil
}

// DismissDoubt ends a doubt on an operator's word.
func (s *Store) DismissDoubt(id int64) error {
	_, err := s.changed(`DELETE FROM doubts_v1 WHERE id = ?1 AND topic = ''; UPDATE doubts_v1 SET dismissed = 1 WHERE id = ?1`, id)
	return err
}

// A Proof says that a table was found equal here and at a peer. With no Table, all were.
type Proof struct {
	Table, Peer string
	// Began is when the comparison did. It proves nothing of what was doubted later.
	Began time.Time
}

// DisproveDoubts notes a proof, and ends the doubts that it has now had from all of peers.
func (s *Store) DisproveDoubts(by Doubter, p Proof, peers []string) (ended []Doubt, err error) {
	err = s.update(durable, func(tx *sql.Tx) error {
		doubts, err := collect(tx, (*Doubt).fields, doubtsQuery+`WHERE pipeline = ? AND block = ? AND topic = '' AND tbl = ? AND file = '' AND latest <= ?`,
			by.Pipeline, by.Block, p.Table, p.Began.UnixMicro())
		if err != nil {
			return err
		}
		ended, err = noteProof(tx, doubts, p.Peer, peers)
		return err
	})
	return ended, err
}

// noteProof adds a peer to those that some doubts have been disproved at, and ends the doubts that then have all of peers.
func noteProof(tx *sql.Tx, doubts []Doubt, peer string, peers []string) (ended []Doubt, err error) {
	for _, d := range doubts {
		if !d.ProvedAt(peer) {
			d.equal = strings.TrimSpace(d.equal + " " + peer)
		}
		if d.ProvedAt(peers...) {
			ended = append(ended, d)
			continue
		}
		_, err := tx.Exec(`UPDATE doubts_v1 SET equal = ?3 WHERE id = ?1; DELETE FROM doubts_unhealed_v1 WHERE id = ?1 AND recipient = ?2`, d.ID, peer, d.equal)
		if err != nil {
			return nil, err
		}
	}
	return ended, deleteDoubts(tx, ended)
}

// ForgetDoubts ends all of a block's doubts.
func (s *Store) ForgetDoubts(by Doubter) error {
	_, err := s.changed(`DELETE FROM doubts_v1 WHERE pipeline = ? AND block = ?`, by.Pipeline, by.Block)
	return err
}
