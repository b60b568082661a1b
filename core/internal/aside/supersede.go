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
	// rekeyed has the keys that a partial record may have taken an item to.
	rekeyed map[string]bool
	// parser is set if the stage is one, whose items are not yet in the form of its records.
	parser bool
	// added has the items of the commit's earlier batches by their keys, once it is needed.
	added  map[string][]*store.Aside
	buffer []byte
}

// supersede finds the earlier items whose rows b changes. It returns those of
// b's own items that no later record of b supersedes.
func (l *Ledger) supersede(changes *store.AsideChanges, stage Stage, b *sdk.Batch, items []item, fresh map[string]bool) ([]item, error) {
	s := &sweep{
		Ledger: l, changes: changes, stage: stage, items: items, fresh: fresh,
		at: make(map[*store.Aside]position, len(items)), byKey: make(map[string][]item, len(items)),
		stale: map[*store.Aside]bool{}, met: map[string]bool{}, rekeyed: map[string]bool{},
	}
	kind, _ := KindOf(&store.Aside{Stage: stage.Name})
	s.parser = kind == sdk.KindParse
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
		if err := s.recopy(i, rows); err != nil {
			return nil, err
		}
		for _, of := range l.keyed[stage.Name] {
			if err := s.run(i, rows, of); err != nil {
				return nil, err
			}
		}
	}
	changes.Added = slices.DeleteFunc(changes.Added, func(a *store.Aside) bool { return s.stale[a] })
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

// locateParsed places a parser's items, which are not in its batch, before the first run of their file.
func (s *sweep) locateParsed(runs []*sdk.Rows) {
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
}

// locate gives each item the position of the last record that is not later than it.
// A parser's items are placed by their numbers.
func (s *sweep) locate(runs []*sdk.Rows) {
	s.locateParsed(runs)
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
				if moved(row, at) {
					s.locateDeletes(of.appendKey(nil, oldValues(row), at), position{run: i, row: j})
				}
			}
		}
	}
}

// locateDeletes places the deletes of a key at a record that gives it up. A load may set aside
// such a delete for what is left of a change of key.
func (s *sweep) locateDeletes(key []byte, here position) {
	for _, it := range s.byKey[string(key)] {
		if it.row.Op == sdk.OpDelete && it.OldKey() == "" {
			s.at[it.Aside] = here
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
		c := &successor{rows: rows, row: row, key: string(s.buffer), old: string(old), partial: mayLack(rows, row), parsed: s.parser}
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
	if moving || c.partial {
		// It is used when the batch has gone, and may take an item to a new key.
		c.rows, c.row = c.rows.Like(), c.row.Clone()
		revise = c.revise
		s.watched.add(c.key)
	}
	if moving {
		s.moving.add(c.key)
	}
	for _, key := range []string{c.old, c.key} {
		if key == "" {
			continue
		}
		if moving || s.rekeyed[key] || (!s.met[key] && !s.fresh[key]) {
			s.met[key] = s.met[key] || !c.partial
			s.changes.Superseded = append(s.changes.Superseded, store.StageKey{Stage: s.stage.Name, Key: key, Revise: revise, Partial: c.partial})
		}
		if err := s.supersedeAdded(c, key); err != nil {
			return err
		}
		for _, it := range s.byKey[key] {
			if err := s.supersedeOwn(it, c, key, here); err != nil {
				return err
			}
		}
		s.byKey[key] = slices.DeleteFunc(s.byKey[key], func(it item) bool { return s.stale[it.Aside] })
	}
	if c.partial && c.old != "" {
		s.rekeyed[c.key] = true
	}
	return nil
}

// supersedeAdded lets a record supersede the items that the commit's earlier batches have under a key.
func (s *sweep) supersedeAdded(c *successor, key string) error {
	if s.added == nil {
		s.added = map[string][]*store.Aside{}
		for _, a := range s.changes.Added {
			if a.Stage != s.stage.Name {
				continue
			}
			s.added[a.Key] = append(s.added[a.Key], a)
			if old := a.OldKey(); old != "" {
				s.added[old] = append(s.added[old], a)
			}
		}
	}
	for _, a := range s.added[key] {
		before := a.Key
		if err := s.supersedeItem(a, c, key); err != nil {
			return err
		}
		if a.Key != before {
			s.added[a.Key] = append(s.added[a.Key], a)
		}
	}
	s.added[key] = slices.DeleteFunc(s.added[key], func(a *store.Aside) bool { return s.stale[a] })
	return nil
}

// supersedeItem revises an item that is filed under key and is earlier than c, or marks it stale.
func (s *sweep) supersedeItem(a *store.Aside, c *successor, key string) error {
	switch {
	case s.stale[a]:
	case a.OldKey() == "" && (!c.partial || a.Key != key):
		s.stale[a] = a.Key == key
	default:
		keep, err := c.revise(a)
		s.stale[a] = !keep
		return err
	}
	return nil
}

func (s *sweep) supersedeOwn(it item, c *successor, key string, here position) error {
	if !s.passed(it, here) {
		return nil
	}
	before := it.Key
	err := s.supersedeItem(it.Aside, c, key)
	if it.Key != before {
		s.byKey[it.Key] = append(s.byKey[it.Key], it)
	}
	return err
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
