package logfeed

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The ledger's keys in the state. A record's is followed by an ID of its name.
const (
	statePrefix  = "capture/log/"
	positionKey  = statePrefix + "position"
	catalogKey   = statePrefix + "catalog"
	recordPrefix = statePrefix + "table/"
)

// stateVersion is that of the whole ledger.
const stateVersion = 1

// A position is stored with every checkpoint.
type position struct {
	Version int `json:"version"`
	// Serial counts the checkpoints.
	Serial int64 `json:"serial"`
	// Started is when the log was last started, in Unix microseconds, or 0 if it never was.
	Started int64 `json:"started"`
	// Place follows the last transaction that has been emitted whole.
	Place
	// Split, unless it is nil, is a later one that has been emitted in part.
	Split *split `json:"split,omitempty"`
}

func (p position) token() token { return token{started: p.Started, at: p.Position} }

// A split is a transaction that took more than one batch.
type split struct {
	// Begin is the offset of its [Begin].
	Begin uint64 `json:"begin"`
	// Rows counts the changes that have been emitted, by the names that their tables travel under. To count
	// each table by itself keeps the others' counts right when a table joins or leaves the stream.
	Rows map[string]int64 `json:"rows"`
}

// A catalog is what is kept of the database as a whole.
type catalog struct {
	// Shape is [Catalog.Shape] at the last survey.
	Shape string `json:"shape"`
	// Renamed has, by a table's local name, the names under which its rows travelled before
	// the log showed it renamed. It takes in every rename up to the offset Scanned.
	Renamed map[string][]string `json:"renamed,omitempty"`
	Scanned uint64              `json:"scanned"`
}

// A record is what is kept of one table, as it was at the last survey.
type record struct {
	// Sent is the name that it travels under, and Table its local one.
	Sent  string `json:"sent"`
	Table string `json:"table"`
	marks.Layout
	Marks *marks.Marks `json:"marks,omitempty"`
	// Copy, Recopied and FormerNames are as in a [capture.Legacy].
	Copy        int64    `json:"copy"`
	Recopied    bool     `json:"recopied,omitempty"`
	FormerNames []string `json:"former_names,omitempty"`
	// Of the transactions up to the offset Outdated only keys are trusted, as they may be of
	// another layout. Those up to Void are passed over, and a copy or a healing covers them.
	Outdated uint64 `json:"outdated,omitempty"`
	Void     uint64 `json:"void,omitempty"`
	// Left is set while it is not followed. The record stays, in case it returns.
	Left bool `json:"left,omitempty"`
	// Behind is set from when the database is found to have gone back until a copy of the table has been ordered.
	Behind bool `json:"behind,omitempty"`
	// Making is zero unless the log is a [Dater].
	Making making `json:"making-1,omitzero"`
}

func recordKey(sent string) string { return recordPrefix + tables.ID(sent) }

func (r *record) legacy() capture.Legacy {
	return capture.Legacy{Copy: r.Copy, Recopied: r.Recopied, FormerNames: r.FormerNames, Dropped: r.Dropped}
}

// names returns all those under which its rows have travelled.
func (r *record) names() []string { return capture.MergeNames(r.FormerNames, []string{r.Sent}) }

// A ledger is the feed's state, as it will be once all that was emitted and all that is owed has been stored.
type ledger struct {
	env    *sdk.Env
	loaded bool
	// stored is the position that the state had at the last rewind.
	stored token

	position position
	catalog  catalog
	// records is by their keys in the state.
	records map[string]*record
	// owed has the keys that the next checkpoint must store, and doubts those that must be raised before it.
	owed   map[string]bool
	doubts []sdk.Doubt
	// lost, unless it is nil, is why a stream has found that the log cannot be read from the position.
	lost *LostError
	// restart is kept from when the log is started anew until a survey has examined every table.
	restart restart
}

// readPosition returns the stored one, which is zero if there is none.
func readPosition(ctx context.Context, env *sdk.Env) (p position, err error) {
	for entry, err := range env.State(ctx, positionKey) {
		if err == nil {
			err = json.Unmarshal(entry.Value, &p)
		}
		if err != nil {
			return p, fmt.Errorf("read %s in the state: %w", positionKey, err)
		}
		if p.Version != stateVersion {
			return p, fmt.Errorf("%s in the state was written by a later version of xflow", positionKey)
		}
	}
	return p, nil
}

// open reads the state, unless that has been done.
func (l *ledger) open(ctx context.Context) error {
	if l.loaded {
		return nil
	}
	_, err := l.rewind(ctx)
	return err
}

// rewind goes back to the state, unless that has every checkpoint that was made. It reports whether it did.
func (l *ledger) rewind(ctx context.Context) (moved bool, err error) {
	p, err := readPosition(ctx, l.env)
	if err != nil {
		return false, err
	}
	l.stored = p.token()
	if l.loaded && p.Serial == l.position.Serial {
		return false, nil
	}
	*l = ledger{env: l.env, stored: l.stored, position: p, records: map[string]*record{}, owed: map[string]bool{}}
	for entry, err := range l.env.State(ctx, statePrefix) {
		if err == nil {
			err = l.take(entry)
		}
		if err != nil {
			return true, fmt.Errorf("read %s in the state: %w", statePrefix, err)
		}
	}
	l.loaded = true
	return true, nil
}

func (l *ledger) take(entry sdk.Entry) error {
	switch {
	case entry.Key == catalogKey:
		return json.Unmarshal(entry.Value, &l.catalog)
	case strings.HasPrefix(entry.Key, recordPrefix):
		l.records[entry.Key] = new(record)
		return json.Unmarshal(entry.Value, l.records[entry.Key])
	}
	return nil
}

// forget has the next use read the state again.
func (l *ledger) forget() { l.loaded = false }

func (l *ledger) started() bool { return l.position.Started != 0 }

// sorted returns the records in a fixed order.
func (l *ledger) sorted() []*record {
	return slices.SortedFunc(maps.Values(l.records), func(a, b *record) int { return strings.Compare(a.Sent, b.Sent) })
}

// put stores a record with the next checkpoint.
func (l *ledger) put(r *record) {
	key := recordKey(r.Sent)
	l.records[key] = r
	l.owed[key] = true
}

// putCatalog stores the catalog with the next checkpoint.
func (l *ledger) putCatalog(c catalog) {
	l.catalog = c
	l.owed[catalogKey] = true
}

// heal asks, before the next checkpoint, for a table to be compared and mended. The table "" is all of them.
func (l *ledger) heal(table, cause string) {
	l.doubt(sdk.Doubt{Table: table, Reason: cause, Heal: true})
}

// healSparing is heal for a table that may have been restored from a dump. A target may
// have the only copy of the rows that it lacks, so they are not deleted, and keep it in doubt.
func (l *ledger) healSparing(table, cause string) {
	l.doubt(sdk.Doubt{Table: table, Reason: cause, Heal: true, Behind: true})
}

// doubt raises one before the next checkpoint.
func (l *ledger) doubt(d sdk.Doubt) {
	if !slices.Contains(l.doubts, d) {
		l.doubts = append(l.doubts, d)
	}
}

// owes reports whether there is anything to store but the position.
func (l *ledger) owes() bool { return len(l.owed)+len(l.doubts) > 0 }

// checkpoint returns what stores the ledger. It first raises the doubts whose causes that forgets.
func (l *ledger) checkpoint(ctx context.Context) (c sdk.Checkpoint, err error) {
	// It counts even if it fails: the position has moved, and the next rewind must take that back.
	l.position.Serial++
	for _, d := range l.doubts {
		if err := l.env.Doubt(ctx, d); err != nil {
			return c, err
		}
	}
	l.doubts = nil
	l.position.Version = stateVersion
	values := map[string]any{positionKey: l.position}
	for key := range l.owed {
		values[key] = l.records[key]
		if key == catalogKey {
			values[key] = l.catalog
		}
	}
	clear(l.owed)
	c = sdk.Checkpoint{Ack: l.position.token().bytes(), State: map[string][]byte{}}
	for key, value := range values {
		if c.State[key], err = json.Marshal(value); err != nil {
			return c, err
		}
	}
	return c, nil
}

// emit hands over a batch with the ledger's checkpoint.
func (l *ledger) emit(ctx context.Context, b *sdk.Batch, emit capture.Emit) error {
	c, err := l.checkpoint(ctx)
	if err != nil {
		return err
	}
	return emit(b, c)
}

// keys lists all that it has in the state.
func (l *ledger) keys() []string {
	return append(slices.Collect(maps.Keys(l.records)), positionKey, catalogKey)
}
