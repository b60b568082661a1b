package store

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
)

// SpoolPath returns where a file of the spool is. It must be synced before the
// commit that keeps it; any other is removed at the next start.
func (s *Store) SpoolPath(name string) string { return filepath.Join(s.dir, "spool", name) }

// SpoolChanges are what a commit does to a task's parsing.
type SpoolChanges struct {
	// Keep and Drop name files of the spool. A Drop may end in "*".
	Keep, Drop []string
	// Place is how far parsing is, and nil once a source's batch is done.
	Place []byte
}

func (c *SpoolChanges) write(tx *sql.Tx, task string, gone *[]string) error {
	if c == nil {
		return nil
	}
	for _, name := range c.Keep {
		if _, err := tx.Exec(`REPLACE INTO spool VALUES (?, ?)`, name, task); err != nil {
			return err
		}
	}
	for _, name := range c.Drop {
		match := "="
		if strings.HasSuffix(name, "*") {
			match = "GLOB"
		}
		names, err := collect(tx, only[string], `DELETE FROM spool WHERE task = ? AND name `+match+` ? RETURNING name`, task, name)
		if err != nil {
			return err
		}
		*gone = append(*gone, names...)
	}
	var err error
	if c.Place == nil {
		_, err = tx.Exec(`DELETE FROM parsing WHERE task = ?`, task)
	} else {
		_, err = tx.Exec(`REPLACE INTO parsing VALUES (?, ?)`, task, c.Place)
	}
	return err
}

// Parsing returns the Place of the task's last commit.
func (o Outbox) Parsing() (place []byte, err error) {
	err = o.reader.QueryRow(`SELECT place FROM parsing WHERE task = ?`, o.task).Scan(&place)
	return place, orNone(err)
}

// updateFiles runs a durable transaction, and then removes the files of the
// spool that it has let go.
func (s *Store) updateFiles(run func(tx *sql.Tx, gone *[]string) error) error {
	var gone []string
	if err := s.update(durable, func(tx *sql.Tx) error { return run(tx, &gone) }); err != nil {
		return err
	}
	for _, name := range gone {
		if name != "" {
			_ = os.Remove(s.SpoolPath(name))
		}
	}
	return nil
}
