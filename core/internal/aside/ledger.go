package aside

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// maxWatched bounds a ledger's memory. Past it, every key is looked up in the store.
const maxWatched = 500_000

// A Ledger follows the items of one end of a stream, so that a later change to
// a row supersedes an earlier one that was set aside. One goroutine at a time uses it.
type Ledger struct {
	place store.Place
	hint  Hint
	// keyed lists, by stage, the keys that its items have had.
	keyed map[string][]keyOf
	// watched holds hashes of those items' keys; a stale one costs only a lookup.
	watched map[uint64]struct{}
	seed    maphash.Seed
}

// A Hint is what a pipeline's loads say of its rows, for the stages before them.
type Hint struct {
	// Key is the key of tables that name none.
	Key []string
	// OneTable is set if all records end in one table, whatever theirs is called.
	OneTable bool
}

// keyOf has no Table if it is the key of every table.
type keyOf struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
}

// NewLedger reads the keys of a place's items.
func NewLedger(s *store.Store, place store.Place, hint Hint) (*Ledger, error) {
	l := &Ledger{place: place, hint: hint, keyed: map[string][]keyOf{}, watched: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
	for a, err := range s.AsideKeys(place) {
		var of keyOf
		if err == nil {
			err = json.Unmarshal([]byte(a.KeyOf), &of)
		}
		if err != nil {
			return nil, fmt.Errorf("what is set aside: %w", err)
		}
		l.watch(a.Stage, of, a.Key)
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

func (l *Ledger) watch(stage string, of keyOf, key string) {
	if !slices.ContainsFunc(l.keyed[stage], func(k keyOf) bool { return k.Table == of.Table && slices.Equal(k.Columns, of.Columns) }) {
		l.keyed[stage] = append(l.keyed[stage], of)
	}
	if len(l.watched) < maxWatched {
		l.watched[maphash.String(l.seed, key)] = struct{}{}
	}
}

func (l *Ledger) watches(key []byte) bool {
	_, ok := l.watched[maphash.Bytes(l.seed, key)]
	return ok || len(l.watched) == maxWatched
}

// positions returns where the key's columns are in a run, or nil if it is not of this table.
func (k keyOf) positions(rows *sdk.Rows) []int {
	if k.Table != "" && k.Table != rows.Table.Name {
		return nil
	}
	var at []int
	for _, name := range k.Columns {
		i := rows.Table.Index(name)
		if i < 0 {
			i = slices.IndexFunc(rows.Table.Columns, func(c sdk.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if i < 0 {
			return nil
		}
		at = append(at, i)
	}
	return at
}

// appendKey appends a row's key as text. A key with a null in it is none.
func (k keyOf) appendKey(dst []byte, values []sdk.Value, at []int) []byte {
	const longest = 200
	if at == nil {
		return nil
	}
	dst = append(dst, k.Table...)
	for _, i := range at {
		if values[i].IsNull() {
			return nil
		}
		dst = hex.AppendEncode(append(dst, ' '), values[i].Bytes())
	}
	if len(dst) > longest {
		sum := sha256.Sum256(dst)
		dst = hex.AppendEncode(dst[:0], sum[:])
	}
	return dst
}

// Add notes what a stage has set aside, and what the batch that it was given
// supersedes. For a source or a parser, batch is the output.
func (n Notes) Add(stage Stage, batch []byte, list []*wire.Aside) error {
	l, changes := n.ledger, n.AsideChanges
	if l == nil {
		*n.discarded += len(list)
		return nil
	}
	items := make([]item, len(list))
	for i, w := range list {
		var err error
		if items[i], err = describe(stage, n.Origin, w); err != nil {
			return err
		}
		l.key(items[i])
	}
	if len(l.keyed[stage.Name]) > 0 && len(batch) > 0 {
		b, err := sdk.ReadBatch(batch)
		if err != nil {
			return err
		}
		items = l.supersede(changes, stage.Name, b, items)
	}
	for _, it := range items {
		changes.Added = append(changes.Added, it.Aside)
	}
	return nil
}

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
	// A key change concerns two rows, and a later change to one does not make up for it.
	at := of.positions(it.rows)
	key := string(of.appendKey(nil, it.row.Values, at))
	if key == "" || moved(it.row, at) {
		return
	}
	// Marshalling strings cannot fail.
	text, _ := json.Marshal(of)
	it.KeyOf, it.Key = string(text), key
	l.watch(it.Stage, of, key)
}

// supersede finds the earlier items whose rows b changes. It returns those of
// b's own items that no later record of b supersedes.
func (l *Ledger) supersede(changes *store.AsideChanges, stage string, b *sdk.Batch, items []item) []item {
	own := map[string][]item{}
	for _, it := range items {
		own[it.Key] = append(own[it.Key], it)
	}
	met, passed, stale := map[string]bool{}, map[*store.Aside]bool{}, map[*store.Aside]bool{}
	var buffer []byte
	meet := func(of keyOf, values []sdk.Value, at []int, rows *sdk.Rows, row sdk.Row) {
		if buffer = of.appendKey(buffer[:0], values, at); buffer == nil || !l.watches(buffer) {
			return
		}
		key := string(buffer)
		if !met[key] {
			met[key], changes.Superseded = true, append(changes.Superseded, store.StageKey{Stage: stage, Key: key})
		}
		for _, it := range own[key] {
			stale[it.Aside] = passed[it.Aside] || it.precedes(rows, row)
			passed[it.Aside] = stale[it.Aside] || it.is(row)
		}
	}
	for _, rows := range slices.DeleteFunc(b.Rows, func(r *sdk.Rows) bool { return r.Retried }) {
		for _, of := range l.keyed[stage] {
			at := of.positions(rows)
			if at == nil {
				continue
			}
			for _, row := range rows.All() {
				if row.Op == sdk.OpTruncate {
					changes.Truncated = append(changes.Truncated, store.StageKey{Stage: stage, Key: rows.Table.Name})
					for _, it := range items {
						stale[it.Aside] = stale[it.Aside] || (passed[it.Aside] && it.Table == rows.Table.Name)
					}
				}
				// A change of key ends the row of the old one too.
				if moved(row, at) {
					meet(of, row.Old, at, rows, row)
				}
				meet(of, row.Values, at, rows, row)
			}
		}
	}
	changes.Added = slices.DeleteFunc(changes.Added, func(a *store.Aside) bool { return a.Stage == stage && met[a.Key] })
	return slices.DeleteFunc(items, func(it item) bool { return stale[it.Aside] })
}

// moved reports whether a record changes its row's key.
func moved(row sdk.Row, key []int) bool {
	return row.Old != nil && slices.ContainsFunc(key, func(i int) bool { return !row.Old[i].IsNull() && !row.Old[i].Equal(row.Values[i]) })
}

func (it item) is(row sdk.Row) bool {
	return it.row.Op == row.Op && it.row.Number == row.Number && slices.EqualFunc(it.row.Values, row.Values, sdk.Value.Equal)
}

func (it item) precedes(rows *sdk.Rows, row sdk.Row) bool {
	return it.rows.File != nil && rows.File != nil && it.rows.File.ID == rows.File.ID && it.row.Number > 0 && it.row.Number < row.Number
}
