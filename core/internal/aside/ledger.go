package aside

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// A Ledger follows the items of one end of a stream, so that a later change to
// a row supersedes an earlier one that was set aside. One goroutine at a time uses it.
type Ledger struct {
	place store.Place
	hint  Hint
	// keyed lists, by stage, the keys that its items have had.
	keyed map[string][]keyOf
	// watched holds those items' keys, and moving the two keys of each that changes its row's.
	watched, moving *keySet
}

// A Hint is what a pipeline's loads say of its rows, for the stages before them.
type Hint struct {
	// Key is the key of tables that name none.
	Key []string
	// OneTable is set if all records end in one table, whatever theirs is called.
	OneTable bool
}

// NewLedger reads the keys of a place's items.
func NewLedger(s *store.Store, place store.Place, hint Hint) (*Ledger, error) {
	l := &Ledger{place: place, hint: hint, keyed: map[string][]keyOf{}, watched: newKeySet(), moving: newKeySet()}
	var of keyOf
	for a, err := range s.AsideKeys(place) {
		if err == nil && a.KeyOf != of.text {
			of = keyOf{text: a.KeyOf}
			err = json.Unmarshal([]byte(a.KeyOf), &of)
		}
		if err != nil {
			return nil, fmt.Errorf("what is set aside: %w", err)
		}
		l.follow(a.Stage, of)
		l.watch(a)
	}
	return l, nil
}

// Notes gathers the changes that one commit will make.
type Notes struct {
	*store.AsideChanges
	Origin    string
	ledger    *Ledger
	discarded *int
}

// Discard returns notes that are never committed, and only add to count.
func Discard(origin string, count *int) Notes { return Notes{Origin: origin, discarded: count} }

// Notes starts a commit of data from origin.
func (l *Ledger) Notes(origin string) Notes {
	return Notes{AsideChanges: &store.AsideChanges{Place: l.place}, Origin: origin, ledger: l}
}

// follow has a stage's records looked at by a key. It returns the key with its text.
func (l *Ledger) follow(stage string, of keyOf) keyOf {
	for _, known := range l.keyed[stage] {
		if known.Table == of.Table && slices.Equal(known.Columns, of.Columns) {
			return known
		}
	}
	// Marshalling strings cannot fail.
	text, _ := json.Marshal(of)
	of.text = string(text)
	l.keyed[stage] = append(l.keyed[stage], of)
	return of
}

func (l *Ledger) watch(a *store.Aside) {
	if a.Key == "" {
		return
	}
	l.watched.add(a.Key)
	if old := a.OldKey(); old != "" {
		l.watched.add(old)
		l.moving.add(old)
		l.moving.add(a.Key)
	}
}

// Add notes what a stage has set aside, and what the batch that it was given
// supersedes. For a source or a parser, batch is the output.
func (n Notes) Add(stage Stage, batch []byte, list []*wire.Aside) error {
	l, changes := n.ledger, n.AsideChanges
	if l == nil {
		*n.discarded += len(list)
		return nil
	}
	heap.Trim(wire.LargestAside(list))
	items := make([]item, 0, len(list))
	now := time.Now()
	// fresh has the keys that no earlier item can have.
	fresh := map[string]bool{}
	for _, w := range list {
		it, err := describe(stage, n.Origin, now, w)
		if err != nil {
			return err
		}
		l.key(it)
		items = append(items, it)
		if kind, _ := KindOf(it.Aside); kind != sdk.KindLoad && stage.Name != changes.Retrying && l.mayReplace(it) {
			update, err := it.asUpdate()
			if err != nil {
				return err
			}
			items = append(items, update)
		}
		if !l.watched.has([]byte(it.Key)) {
			fresh[it.Key] = true
		}
		l.watch(it.Aside)
	}
	if len(l.keyed[stage.Name]) > 0 && len(batch) > 0 {
		b, err := sdk.ReadBatch(batch)
		if err != nil {
			return err
		}
		if items, err = l.supersede(changes, stage, b, items, fresh); err != nil {
			return err
		}
	}
	for _, it := range items {
		changes.Added = append(changes.Added, it.Aside)
	}
	return nil
}

// OnlyFor says that the commit's records go to just one of several recipients. The others are
// still owed the items of the stages that all share, so those stay, unless a new item takes the place of one.
func (n Notes) OnlyFor(recipient string) {
	superseded, truncated := n.owedToOthers(recipient)
	n.Superseded = slices.DeleteFunc(n.Superseded, superseded)
	n.Truncated = slices.DeleteFunc(n.Truncated, truncated)
}

// EndsWhatOthersLack reports whether the commit removes an item that [Notes.OnlyFor] would keep.
func (n Notes) EndsWhatOthersLack(recipient string) bool {
	superseded, truncated := n.owedToOthers(recipient)
	return slices.ContainsFunc(n.Superseded, superseded) || slices.ContainsFunc(n.Truncated, truncated)
}

// owedToOthers tells which entries of Superseded and of Truncated end items that other recipients lack.
func (n Notes) owedToOthers(recipient string) (superseded, truncated func(store.StageKey) bool) {
	own := NewStage(KindRoute, recipient, 0).Name
	type row struct{ stage, key string }
	again := map[row]bool{}
	for _, a := range n.Added {
		again[row{a.Stage, a.Key}] = true
	}
	superseded = func(k store.StageKey) bool { return k.Stage != own && !again[row{k.Stage, k.Key}] }
	truncated = func(k store.StageKey) bool { return k.Stage != own }
	return superseded, truncated
}

// key gives an item the key by which later records find it, if it has one.
func (l *Ledger) key(it item) {
	if it.rows == nil {
		return
	}
	of := keyOf{Table: it.Table, Columns: it.rows.Table.Key}
	if len(of.Columns) == 0 {
		of.Columns = l.hint.Key
	}
	if l.hint.OneTable {
		of.Table = ""
	}
	at := of.positions(it.rows)
	it.Key = string(of.appendKey(nil, it.row.Values, at))
	switch {
	case it.Key != "" && moved(it.row, at):
		it.SetOldKey(string(of.appendKey(nil, oldValues(it.row), at)))
	case it.Key != "":
	case it.File == "" || it.File == it.Table:
		it.Key, of = anyRow, keyOf{Table: it.Table}
	default:
		return
	}
	it.KeyOf = l.follow(it.Stage, of).text
}

// mayReplace reports whether an item moves a row to a key that an earlier item has yet to
// free. A load would take the row that it finds there for a later one, and leave it.
func (l *Ledger) mayReplace(it item) bool {
	return it.OldKey() != "" && l.watched.has([]byte(it.Key))
}
