package store

import (
	"cmp"
	"database/sql"
	"errors"
	"iter"
	"math"
)

// A Place is the end of a stream at which items are set aside. Sender is empty
// at the sending end.
type Place struct {
	Task, Sender string
}

// An Aside is input that cannot succeed as it is. schema.sql describes its fields.
type Aside struct {
	ID, Time int64
	Place
	Stage                                      string
	Step                                       int
	Origin, Reason, Table, File, Sheet, Column string
	Line                                       int64
	Whole, Again                               bool
	Identity, KeyOf, Key, Body                 string
	ParsedTo, Batch                            []byte
	// Retry is not valid unless a retry has been asked for.
	Retry sql.NullInt64

	// numbered is set if a transaction gave it its ID. Should that one fail, the ID may go to another item.
	numbered bool
}

const asideColumns = `time, task, sender, stage, step, origin, reason, tbl, file, sheet, col, line, whole, again,
	identity, key_of, key, body, place, batch, retry, id`

func (a *Aside) fields() []any {
	return []any{
		&a.Time, &a.Task, &a.Sender, &a.Stage, &a.Step, &a.Origin, &a.Reason, &a.Table, &a.File, &a.Sheet, &a.Column, &a.Line, &a.Whole, &a.Again,
		&a.Identity, &a.KeyOf, &a.Key, &a.Body, &a.ParsedTo, &a.Batch, &a.Retry, &a.ID,
	}
}

// A StageKey names the items of one row at one stage.
type StageKey struct {
	Stage, Key string
}

// AsideChanges are what one commit does to the items of a place.
type AsideChanges struct {
	Place
	// Job, if not zero, is the retry that has ended; its items go.
	Job        int64
	Superseded []StageKey
	// Truncated has, in place of keys, the names of tables whose items all go.
	Truncated []StageKey
	// Added are given their IDs by the commit. One that was kept already gets none.
	Added []*Aside
}

func (c *AsideChanges) write(tx *sql.Tx, gone *[]string) error {
	if c == nil {
		return nil
	}
	if c.Job != 0 {
		bodies, err := collect(tx, only[string], `DELETE FROM aside WHERE task = ? AND sender = ? AND retry = ? RETURNING body`, c.Task, c.Sender, c.Job)
		if *gone = append(*gone, bodies...); err != nil {
			return err
		}
	}
	for _, k := range c.Superseded {
		if _, err := tx.Exec(`DELETE FROM aside WHERE task = ? AND sender = ? AND stage = ? AND key = ? AND key != ''`, c.Task, c.Sender, k.Stage, k.Key); err != nil {
			return err
		}
	}
	for _, k := range c.Truncated {
		if _, err := tx.Exec(`DELETE FROM aside WHERE task = ? AND sender = ? AND stage = ? AND tbl = ? AND key != ''`, c.Task, c.Sender, k.Stage, k.Key); err != nil {
			return err
		}
	}
	if len(c.Added) == 0 {
		return nil
	}
	insert, err := tx.Prepare(`INSERT OR IGNORE INTO aside (` + asideColumns + `) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,nullif(?, 0)) RETURNING id`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, a := range c.Added {
		if a.numbered {
			a.ID = 0
		}
		a.Place, a.numbered = c.Place, a.ID == 0
		if err := insert.QueryRow(a.fields()...).Scan(&a.ID); errors.Is(err, sql.ErrNoRows) {
			a.ID, *gone = 0, append(*gone, a.Body)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// An AsideFilter selects items. Its zero value selects all.
type AsideFilter struct {
	// From and To bound the IDs, if To is not zero.
	From, To int64
	Pipeline string
}

func (f AsideFilter) where() (string, []any) {
	return ` WHERE id BETWEEN ?1 AND ?2 AND (?3 = '' OR substr(task, 1, length(?3) + 1) = ?3 || '/')`, []any{f.From, cmp.Or(f.To, math.MaxInt64), f.Pipeline}
}

// Asides yields items, oldest first.
func (s *Store) Asides(f AsideFilter) iter.Seq2[*Aside, error] {
	where, args := f.where()
	return each(s.reader, (*Aside).fields, `SELECT `+asideColumns+` FROM aside`+where+` ORDER BY id`, args...)
}

// CountAsides counts items.
func (s *Store) CountAsides(f AsideFilter) (n int, err error) {
	where, args := f.where()
	err = s.reader.QueryRow(`SELECT count(*) FROM aside`+where, args...).Scan(&n)
	return n, err
}

// AsideKeys yields the Stage, KeyOf and Key of each item of a place that has a key.
func (s *Store) AsideKeys(p Place) iter.Seq2[*Aside, error] {
	return each(s.reader, func(a *Aside) []any { return []any{&a.Stage, &a.KeyOf, &a.Key} },
		`SELECT stage, key_of, key FROM aside WHERE task = ? AND sender = ? AND key != ''`, p.Task, p.Sender)
}

// AsideSince counts the items that were set aside, or failed a retry, since a time.
func (s *Store) AsideSince(micros int64) (n uint64, err error) {
	err = s.reader.QueryRow(`SELECT count(*) FROM aside WHERE time >= ?`, micros).Scan(&n)
	return n, err
}

// DropAsides removes items, other than those that are being retried.
func (s *Store) DropAsides(f AsideFilter) (dropped int, err error) {
	where, args := f.where()
	err = s.updateFiles(func(tx *sql.Tx, gone *[]string) error {
		*gone, err = collect(tx, only[string], `DELETE FROM aside`+where+` AND coalesce(retry, 0) = 0 RETURNING body`, args...)
		dropped = len(*gone)
		return err
	})
	return dropped, err
}
