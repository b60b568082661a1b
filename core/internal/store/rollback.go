package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
)

// commitsSchema is added to a folder of any build. One that lacks it opens all the same.
const commitsSchema = `CREATE TABLE IF NOT EXISTS commits_v1 (
	task TEXT PRIMARY KEY, commits INTEGER NOT NULL, sole INTEGER NOT NULL) STRICT, WITHOUT ROWID`

// A Rollback is a task whose latest commits the index has lost, while the rest of the
// folder stayed: state.db was restored alone, or lost its write-ahead log.
type Rollback struct {
	Task string
	// Commits is how many were lost.
	Commits int64
	// Kept is how many files, of any task, have been moved to [Store.ForgottenDir].
	Kept int

	reached commitCount
	// sole is set if the source cannot give again all that they held.
	sole bool
}

// Rollbacks returns those that [Open] has found. Their streams have begun a fresh copy.
func (s *Store) Rollbacks() []Rollback { return s.rollbacks }

// ForgottenDir is where the files are kept that an index which went back does not know.
func (s *Store) ForgottenDir() string { return filepath.Join(s.dir, "forgotten") }

// reconcile makes the index and the files beside it agree. If it is cut short, the
// next start finds the same rollbacks, since it changes the index last.
func (s *Store) reconcile() (err error) {
	if s.rollbacks, err = s.findRollbacks(); err != nil {
		return err
	}
	strays, err := s.strays()
	if err != nil {
		return err
	}
	if len(s.rollbacks) == 0 {
		// A crash left them, before their commit or after their release.
		for _, path := range strays {
			_ = os.Remove(path)
		}
		return nil
	}
	if err := s.keepForgotten(strays); err != nil {
		return fmt.Errorf("keep the files that state.db has forgotten: %w", err)
	}
	return s.update(durable, func(tx *sql.Tx) error {
		for i, r := range s.rollbacks {
			s.rollbacks[i].Kept = len(strays)
			if err := s.Outbox(r.Task).mend(tx, r); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) findRollbacks() (found []Rollback, err error) {
	if err := disk.MkdirAll(s.witnessDir(), 0o700); err != nil {
		return nil, err
	}
	witnesses, err := s.witnesses()
	if err != nil {
		return nil, err
	}
	err = s.update(durable, func(tx *sql.Tx) error {
		if _, err := tx.Exec(commitsSchema); err != nil {
			return err
		}
		for _, w := range witnesses {
			known, err := s.Outbox(w.task).commits(tx)
			if err != nil {
				return err
			}
			if lost := w.count.all - known.all; lost > 0 {
				found = append(found, Rollback{Task: w.task, Commits: lost, reached: w.count, sole: w.count.sole > known.sole})
			}
		}
		return nil
	})
	return found, err
}

func (s *Store) keepForgotten(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	if err := disk.MkdirAll(s.ForgottenDir(), 0o700); err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Rename(path, filepath.Join(s.ForgottenDir(), filepath.Base(path))); err != nil {
			return err
		}
	}
	return errors.Join(disk.SyncDir(s.ForgottenDir()), disk.SyncDir(s.bodyPath("")), disk.SyncDir(s.SpoolPath("")))
}

// mend begins a fresh copy for each recipient. The forgotten packets cannot be sent in
// its place: only the index had their order, their recipients and their keys.
func (o Outbox) mend(tx *sql.Tx, r Rollback) error {
	streams, err := collect(tx, (*OutStream).fields, `SELECT `+streamColumns+` FROM out_streams WHERE task = ? AND NOT retired`, o.task)
	if err != nil {
		return err
	}
	for i := range streams {
		// A body that is gone was signed for in the lost commits.
		if _, err := o.restart(tx, &streams[i], 0); err != nil {
			return err
		}
	}
	if err := o.forgetMissingSpool(tx); err != nil {
		return err
	}
	if r.sole {
		err := o.doubt(tx, "this node's state.db has gone back, and lost what it had taken from the source or set aside. "+
			"A fresh copy sends what the source still has, but no deletes; run xflow verify --repair for tables, and see the files in "+o.ForgottenDir())
		if err != nil {
			return err
		}
	}
	return o.putCommits(tx, r.reached)
}

// forgetMissingSpool drops what refers to files of the spool that the lost commits had
// finished with. The source's place may be in the middle of one, so it starts afresh.
func (o Outbox) forgetMissingSpool(tx *sql.Tx) error {
	gone := func(name string) bool { return missing(o.SpoolPath(name)) }
	bodies, err := collect(tx, only[string], `SELECT body FROM aside WHERE task = ? AND body != ''`, o.task)
	if err != nil {
		return err
	}
	for _, body := range bodies {
		if !gone(body) {
			continue
		}
		if _, err := tx.Exec(`DELETE FROM aside WHERE task = ? AND body = ?`, o.task, body); err != nil {
			return err
		}
	}
	names, err := collect(tx, only[string], `SELECT name FROM spool WHERE task = ?`, o.task)
	if err != nil || !slices.ContainsFunc(names, gone) {
		return err
	}
	_, err = tx.Exec(`DELETE FROM spool WHERE task = ?1; DELETE FROM parsing WHERE task = ?1; DELETE FROM source_state WHERE task = ?1`, o.task)
	return err
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// doubt raises one about all that the task's source sends.
func (o Outbox) doubt(tx *sql.Tx, reason string) error {
	pipeline, block, _ := strings.Cut(o.task, "/")
	block, _, _ = strings.Cut(block, "@")
	d := Doubt{Doubter: Doubter{Pipeline: pipeline, Block: "extract/" + block}, Reason: reason}
	// A proof that began before now must not end it, so it takes the place of an earlier one.
	if _, err := tx.Exec(`DELETE FROM doubts_v1 WHERE pipeline = ? AND block = ? AND reason = ?`, d.Pipeline, d.Block, reason); err != nil {
		return err
	}
	return d.insert(tx)
}
