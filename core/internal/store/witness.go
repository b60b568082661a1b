package store

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/internal/disk"
)

// A witness is a file outside the index whose name counts a task's commits, and whose
// content is the task. It is renamed after each commit, so after any crash it is level
// with the index or behind it. If it is ahead, the index has gone back.

// A commitCount says how far a task's commits have come.
type commitCount struct {
	all int64
	// sole counts those that left this node with the only copy of something: the source
	// or the node before was told to let it go, or it was set aside.
	sole int64
}

func (b Batch) takesSoleCopy() bool {
	return len(b.Ack) > 0 || b.Advance != nil || (b.Aside != nil && len(b.Aside.Added) > 0)
}

func (s *Store) witnessDir() string { return filepath.Join(s.dir, "commits") }

func (o Outbox) witnessPath(c commitCount) string {
	sum := sha256.Sum256([]byte(o.task))
	return filepath.Join(o.witnessDir(), fmt.Sprintf("%d-%d-%x", c.all, c.sole, sum[:8]))
}

// commits returns the count that the index has.
func (o Outbox) commits(tx *sql.Tx) (c commitCount, err error) {
	err = tx.QueryRow(`SELECT commits, sole FROM commits_v1 WHERE task = ?`, o.task).Scan(&c.all, &c.sole)
	return c, orNone(err)
}

func (o Outbox) putCommits(tx *sql.Tx, c commitCount) error {
	_, err := tx.Exec(`REPLACE INTO commits_v1 VALUES (?, ?, ?)`, o.task, c.all, c.sole)
	return err
}

// countCommit adds a commit of batches to the index's count.
func (o Outbox) countCommit(tx *sql.Tx, batches []Batch) (before, after commitCount, err error) {
	if before, err = o.commits(tx); err != nil {
		return before, after, err
	}
	after = before
	after.all++
	if slices.ContainsFunc(batches, Batch.takesSoleCopy) {
		after.sole++
	}
	return before, after, o.putCommits(tx, after)
}

// moveWitness follows a commit, which stands even if this fails. The rename is not
// synced: a witness that is behind only misses a fault, and never reports a false one.
func (o Outbox) moveWitness(before, after commitCount) {
	if os.Rename(o.witnessPath(before), o.witnessPath(after)) != nil {
		_ = disk.Write(o.witnessPath(after), []byte(o.task))
	}
}

type witness struct {
	task, path string
	count      commitCount
}

// witnesses returns each task's furthest witness, and removes the others. A crash
// may leave several, and so does a backup that is copied over the folder.
func (s *Store) witnesses() ([]witness, error) {
	files, err := os.ReadDir(s.witnessDir())
	if err != nil {
		return nil, err
	}
	var list []witness
	for _, f := range files {
		w := witness{path: filepath.Join(s.witnessDir(), f.Name())}
		if _, err := fmt.Sscanf(f.Name(), "%d-%d-", &w.count.all, &w.count.sole); err != nil {
			continue
		}
		task, err := os.ReadFile(w.path)
		if err != nil {
			return nil, err
		}
		w.task = string(task)
		i := slices.IndexFunc(list, func(other witness) bool { return other.task == w.task })
		switch {
		case w.path != s.Outbox(w.task).witnessPath(w.count):
			// It was cut short as it was first written.
			_ = os.Remove(w.path)
		case i < 0:
			list = append(list, w)
		case w.count.all > list[i].count.all:
			_ = os.Remove(list[i].path)
			list[i] = w
		default:
			_ = os.Remove(w.path)
		}
	}
	return list, nil
}
