package aside

import (
	"slices"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A position is that of a record in its batch.
type position struct{ run, row int }

func (p position) before(q position) bool { return p.run < q.run || (p.run == q.run && p.row < q.row) }

// A sweep is one pass over a batch for the items that its records supersede.
type sweep struct {
	*Ledger
	changes *store.AsideChanges
	stage   Stage
	// items are the batch's own. at has the position of each that is found in it.
	items []item
	at    map[*store.Aside]position
	byKey map[string][]item
	stale map[*store.Aside]bool
	// met has the keys that are among changes.Superseded, and fresh those that need not be.
	met, fresh map[string]bool
	buffer     []byte
}

// supersede finds the earlier items whose rows b changes. It returns those of
// b's own items that no later record of b supersedes.
func (l *Ledger) supersede(changes *store.AsideChanges, stage Stage, b *sdk.Batch, items []item, fresh map[string]bool) ([]item, error) {
	s := &sweep{
		Ledger: l, changes: changes, stage: stage, items: items, fresh: fresh,
		at: make(map[*store.Aside]position, len(items)), byKey: make(map[string][]item, len(items)),
		stale: map[*store.Aside]bool{}, met: map[string]bool{},
	}
	for _, it := range items {
		s.index(it)
	}
	// A retried record is later than the items of the stages after its own, since it
	// would have been superseded by any that passed it. That takes a key from its source.
	runs := slices.DeleteFunc(b.Rows, func(r *sdk.Rows) bool {
		return r.Retried && (stage.Name == changes.Retrying || len(r.Table.Key) == 0)
	})
	if len(items) > 0 {
		s.locate(runs)
	}
	for i, rows := range runs {
		for _, of := range l.keyed[stage.Name] {
			if err := s.run(i, rows, of); err != nil {
				return nil, err
			}
		}
	}
	changes.Added = slices.DeleteFunc(changes.Added, func(a *store.Aside) bool { return a.Stage == stage.Name && s.met[a.Key] })
	return slices.DeleteFunc(items, func(it item) bool { return s.stale[it.Aside] }), nil
}

// index files an item under its keys, or under all its values if it has no key.
func (s *sweep) index(it item) {
	if it.Key == anyRow {
		key := string(appendRow(nil, it.Table, it.row))
		s.byKey[key] = append(s.byKey[key], it)
		return
	}
	for _, key := range []string{it.Key, it.OldKey()} {
		if key != "" {
			s.byKey[key] = append(s.byKey[key], it)
		}
	}
}

func appendRow(dst []byte, table string, row sdk.Row) []byte {
	dst = append(append(dst, anyRow...), table...)
	for _, v := range row.Values {
		dst = v.Append(append(dst, 0))
	}
	return dst
}

// locate gives each item the position of the last record that is not later than it.
// A parser's items are not in its batch, and are placed by their numbers.
func (s *sweep) locate(runs []*sdk.Rows) {
	firstRun := map[string]int{}
	for i, rows := range slices.Backward(runs) {
		if rows.File != nil {
			firstRun[rows.File.ID] = i
		}
	}
	for _, it := range s.items {
		if it.rows == nil || it.rows.File == nil || it.row.Number == 0 {
			continue
		}
		if i, ok := firstRun[it.rows.File.ID]; ok {
			s.at[it.Aside] = position{run: i, row: -1}
		}
	}
	for i, rows := range runs {
		for _, of := range s.keyed[s.stage.Name] {
			at := of.positions(rows)
			if at == nil && of.Table != rows.Table.Name {
				continue
			}
			for j, row := range rows.All() {
				s.buffer = of.appendKey(s.buffer[:0], row.Values, at)
				if of.Columns == nil {
					s.buffer = appendRow(s.buffer, rows.Table.Name, row)
				}
				for _, it := range s.byKey[string(s.buffer)] {
					if it.follows(rows, row) {
						s.at[it.Aside] = position{run: i, row: j}
					}
				}
			}
		}
	}
}

// run looks at each record of a run by one key.
func (s *sweep) run(number int, rows *sdk.Rows, of keyOf) error {
	at := of.positions(rows)
	if at == nil && of.Table != rows.Table.Name {
		return nil
	}
	for j, row := range rows.All() {
		here := position{run: number, row: j}
		if s.stage.KeepsRows && row.Op >= sdk.OpDelete {
			continue
		}
		if row.Op == sdk.OpTruncate {
			s.truncate(rows.Table.Name, here)
			continue
		}
		var old []byte
		if moved(row, at) {
			old = of.appendKey(nil, oldValues(row), at)
		}
		s.buffer = of.appendKey(s.buffer[:0], row.Values, at)
		if !s.watched.has(s.buffer) && !s.watched.has(old) {
			continue
		}
		c := &successor{rows: rows, row: row, key: string(s.buffer), old: string(old)}
		if err := s.meet(c, here, s.moving.has(s.buffer) || s.moving.has(old)); err != nil {
			return err
		}
	}
	return nil
}

// passed reports whether one of the batch's items comes before a position.
func (s *sweep) passed(it item, here position) bool {
	at, found := s.at[it.Aside]
	return found && at.before(here)
}

func (s *sweep) truncate(table string, here position) {
	s.changes.Truncated = append(s.changes.Truncated, store.StageKey{Stage: s.stage.Name, Key: table})
	for _, it := range s.items {
		if it.Table == table && s.passed(it, here) {
			s.stale[it.Aside] = true
		}
	}
}

// meet lets a change supersede the items of its row, by its old key and its new one.
// moving says whether a change of key that waits may concern that row.
func (s *sweep) meet(c *successor, here position, moving bool) error {
	var revise func(*store.Aside) (bool, error)
	if moving {
		// It is used when the batch has gone, and may take an item to a new key.
		c.rows, c.row = c.rows.Like(), c.row.Clone()
		revise = c.revise
		s.watched.add(c.key)
		s.moving.add(c.key)
	}
	for _, key := range []string{c.old, c.key} {
		if key == "" {
			continue
		}
		if moving || (!s.met[key] && !s.fresh[key]) {
			s.met[key] = true
			s.changes.Superseded = append(s.changes.Superseded, store.StageKey{Stage: s.stage.Name, Key: key, Revise: revise})
		}
		for _, it := range s.byKey[key] {
			if err := s.supersedeOwn(it, c, key, here); err != nil {
				return err
			}
		}
		s.byKey[key] = slices.DeleteFunc(s.byKey[key], func(it item) bool { return s.stale[it.Aside] })
	}
	return nil
}

func (s *sweep) supersedeOwn(it item, c *successor, key string, here position) error {
	switch {
	case s.stale[it.Aside] || !s.passed(it, here):
	case it.OldKey() == "":
		s.stale[it.Aside] = it.Key == key && !it.includes(c)
	default:
		before := it.Key
		keep, err := c.revise(it.Aside)
		if err != nil {
			return err
		}
		s.stale[it.Aside] = !keep
		if keep && it.Key != before {
			s.byKey[it.Key] = append(s.byKey[it.Key], it)
		}
	}
	return nil
}

// follows reports whether the item is a record, or comes after it in their file.
func (it item) follows(rows *sdk.Rows, row sdk.Row) bool {
	if it.rows.File != nil && rows.File != nil && it.row.Number > 0 {
		return it.rows.File.ID == rows.File.ID && it.row.Number >= row.Number
	}
	return it.actsAs(row) && slices.EqualFunc(it.row.Values, row.Values, sdk.Value.Equal)
}

// actsAs takes an insert and an update as alike, since a load joins an update to the insert
// that it refused before, and sets them aside as one insert.
func (it item) actsAs(row sdk.Row) bool {
	return it.row.Op == row.Op || (it.row.Op < sdk.OpDelete && row.Op < sdk.OpDelete)
}

// includes reports whether a record that leaves out some values has only those of the item.
func (it item) includes(c *successor) bool {
	absent := func(v sdk.Value) bool { return v.Type() == sdk.TypeAbsent }
	if c.old != "" || c.row.Op >= sdk.OpDelete || !it.actsAs(c.row) || !slices.ContainsFunc(c.row.Values, absent) {
		return false
	}
	return slices.EqualFunc(it.row.Values, c.row.Values, func(own, v sdk.Value) bool { return absent(v) || v.Equal(own) })
}
