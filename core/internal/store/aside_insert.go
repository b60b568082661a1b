package store

import (
	"bytes"
	"database/sql"
	"strings"

	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// itemsPerInsert is small, as the driver's time to bind values grows with their square.
const itemsPerInsert = 32

// insertItems is followed by a tuple for each item, with the fields in which a batch's items differ.
const insertItems = `INSERT OR IGNORE INTO aside (time, task, sender, stage, step, origin, tbl, file, sheet, col, whole, again, key_of, body, place, retry,
	id, reason, line, identity, key, batch) SELECT ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?, * FROM (VALUES `

// shares reports whether two items can be inserted by one statement.
func (a *Aside) shares(b *Aside) bool {
	return a.Time == b.Time && a.Stage == b.Stage && a.Step == b.Step && a.Origin == b.Origin &&
		a.Table == b.Table && a.File == b.File && a.Sheet == b.Sheet && a.Column == b.Column &&
		a.Whole == b.Whole && a.Again == b.Again && a.KeyOf == b.KeyOf && a.Body == b.Body &&
		bytes.Equal(a.ParsedTo, b.ParsedTo) && a.Retry == b.Retry
}

func (c *AsideChanges) add(tx *sql.Tx, gone *[]string) error {
	if len(c.Added) == 0 {
		return nil
	}
	var last int64
	if err := tx.QueryRow(`SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'aside'`).Scan(&last); err != nil {
		return err
	}
	statements := map[int]*sql.Stmt{}
	for items := c.Added; len(items) > 0; {
		n := 1
		for n < min(len(items), itemsPerInsert) && items[n].shares(items[0]) {
			n++
		}
		if statements[n] == nil {
			statement, err := tx.Prepare(insertItems + strings.Repeat(",(?,?,?,?,?,?)", n)[1:] + ")") //nolint:sqlclosecheck // The transaction's end closes it.
			if err != nil {
				return err
			}
			statements[n] = statement
		}
		for _, a := range items[:n] {
			a.Place = c.Place
			a.numbered = a.numbered || a.ID == 0
			if a.numbered {
				last++
				a.ID = last
			}
		}
		if err := insert(tx, statements[n], items[:n], gone); err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}

// insert takes the ID from any item that was kept already.
func insert(tx *sql.Tx, statement *sql.Stmt, items []*Aside, gone *[]string) error {
	a := items[0]
	args := []any{
		a.Time, a.Task, a.Sender, a.Stage, a.Step, a.Origin, a.Table, a.File, a.Sheet, a.Column, a.Whole, a.Again, a.KeyOf, a.Body, a.ParsedTo, a.Retry,
	}
	for _, a := range items {
		args = append(args, a.ID, a.Reason, a.Line, a.Identity, a.Key, a.Batch)
		// SQLite makes several copies.
		heap.Trim(len(a.Batch))
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == int64(len(items)) {
		return err
	}
	for _, a := range items {
		var kept bool
		if err := tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM aside WHERE id = ?)`, a.ID).Scan(&kept); err != nil {
			return err
		}
		if !kept {
			a.ID = 0
			*gone = append(*gone, a.Body)
		}
	}
	return nil
}
