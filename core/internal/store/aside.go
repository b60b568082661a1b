package store

import (
	"cmp"
	"database/sql"
	"iter"
	"math"
	"strings"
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
	// Foreign says that only rows of another table can mend it. It is not stored.
	Foreign bool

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

// movedFrom starts the identity of an item that changes its row's key. The rest is
// the key that the row gives up, so that the item is found by either.
const movedFrom = "moved from "

// OldKey returns the key that the item's row gives up, or "" if it keeps its key.
func (a *Aside) OldKey() string {
	if key, ok := strings.CutPrefix(a.Identity, movedFrom); ok {
		return key
	}
	return ""
}

// SetOldKey records the key that the item's row gives up. "" is none.
func (a *Aside) SetOldKey(key string) {
	a.Identity = ""
	if key != "" {
		a.Identity = movedFrom + key
	}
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

// AsideKeys yields the Stage, KeyOf, Key and Identity of each item of a place that has a key.
func (s *Store) AsideKeys(p Place) iter.Seq2[*Aside, error] {
	return each(s.reader, func(a *Aside) []any { return []any{&a.Stage, &a.KeyOf, &a.Key, &a.Identity} },
		`SELECT stage, key_of, key, identity FROM aside WHERE task = ? AND sender = ? AND key != ''`, p.Task, p.Sender)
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
