package store

import (
	"database/sql"
)

// A StageKey names the items of one row at one stage.
type StageKey struct {
	Stage, Key string
	// Revise, if set, is given each item that moves a row to that key or from it.
	// Such an item concerns two rows, so a change to one of them only alters it.
	Revise func(*Aside) (keep bool, err error)
	// Partial is set if the change may lack values that an item has. Revise is then
	// given every item of the row, and only those that it does not keep go.
	Partial bool
	// Table is set if Key is the name of a table. Revise is then given each item of that table.
	Table bool
}

// AsideChanges are what one commit does to the items of a place.
type AsideChanges struct {
	Place
	// Job, if not zero, is the retry that has ended; its items go.
	Job int64
	// Retrying is the stage whose items the commit's records are, if they are retried.
	Retrying string
	// Superseded is in the order of the records that supersede.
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
		if err != nil {
			return err
		}
		*gone = append(*gone, bodies...)
	}
	if err := c.supersede(tx); err != nil {
		return err
	}
	for _, k := range c.Truncated {
		if _, err := tx.Exec(`DELETE`+asidesOfTable, c.Task, c.Sender, k.Stage, k.Key); err != nil {
			return err
		}
	}
	return c.add(tx, gone)
}

const asidesOfTable = ` FROM aside WHERE task = ? AND sender = ? AND stage = ? AND tbl = ? AND key != ''`

func (c *AsideChanges) reviseTable(tx *sql.Tx, k StageKey) error {
	// Only the IDs are held at once, as the records may be large.
	ids, err := collect(tx, only[int64], `SELECT id`+asidesOfTable, c.Task, c.Sender, k.Stage, k.Key)
	if err != nil {
		return err
	}
	for _, id := range ids {
		items, err := collect(tx, (*Aside).fields, `SELECT `+asideColumns+` FROM aside WHERE id = ?`, id)
		if err != nil {
			return err
		}
		if err := reviseAsides(tx, items, k.Revise); err != nil {
			return err
		}
	}
	return nil
}

func (c *AsideChanges) supersede(tx *sql.Tx) error {
	if len(c.Superseded) == 0 {
		return nil
	}
	remove, err := tx.Prepare(`DELETE FROM aside WHERE task = ? AND sender = ? AND stage = ? AND key = ? AND key != '' AND identity NOT GLOB '` + movedFrom + `*'`)
	if err != nil {
		return err
	}
	defer remove.Close()
	find, err := tx.Prepare(asidesOfRow)
	if err != nil {
		return err
	}
	defer find.Close()
	for _, k := range c.Superseded {
		if k.Table {
			if err := c.reviseTable(tx, k); err != nil {
				return err
			}
			continue
		}
		if !k.Partial {
			if _, err := remove.Exec(c.Task, c.Sender, k.Stage, k.Key); err != nil {
				return err
			}
		}
		if k.Revise == nil {
			continue
		}
		if err := c.revise(tx, find, k); err != nil {
			return err
		}
	}
	return nil
}

const (
	asidesAtStage = `SELECT ` + asideColumns + ` FROM aside WHERE task = ?1 AND sender = ?2 AND stage = ?3`
	asidesOfRow   = asidesAtStage + ` AND key = ?4 AND key != '' UNION ALL ` + asidesAtStage + ` AND identity = ?5 AND identity != ''`
)

// revise is given asidesOfRow, prepared.
func (c *AsideChanges) revise(tx *sql.Tx, find *sql.Stmt, k StageKey) error {
	moves, err := gather(scanned((*Aside).fields, func() (*sql.Rows, error) {
		return find.Query(c.Task, c.Sender, k.Stage, k.Key, movedFrom+k.Key)
	}))
	if err != nil {
		return err
	}
	return reviseAsides(tx, moves, k.Revise)
}

// reviseAsides stores what revise makes of each item, and removes those that it does not keep.
func reviseAsides(tx *sql.Tx, items []Aside, revise func(*Aside) (keep bool, err error)) error {
	for _, a := range items {
		keep, err := revise(&a)
		if err != nil {
			return err
		}
		if keep {
			_, err = tx.Exec(`UPDATE aside SET key = ?, identity = ?, batch = ?, retry = ? WHERE id = ?`, a.Key, a.Identity, a.Batch, a.Retry, a.ID)
		} else {
			_, err = tx.Exec(`DELETE FROM aside WHERE id = ?`, a.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
