package verify

import (
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/sdk"
)

// A fate is what has become of a row that a repair is to send.
type fate uint8

const (
	// awaited: neither the repair nor a change has been sent.
	awaited fate = iota + 1
	// repaired: the repair has been sent.
	repaired
	// rewritten: a change came first, and gave the whole row or deleted it.
	rewritten
	// patched: a change came first, and may have given only some columns.
	patched
)

// An overtaking lets a repair read the source while its changes go on being sent. A row that the
// repair has read may be older than a change that has entered the stream since the reading began,
// so it leaves those rows out. Any other is as new as all that is before it in the stream.
type overtaking struct {
	table sdk.Table

	mu    sync.Mutex
	fates map[ID]fate
	hasher
}

func newOvertaking(t sdk.Table, drift map[ID]drifted) *overtaking {
	o := &overtaking{table: t, fates: make(map[ID]fate, len(drift))}
	for id := range drift {
		o.fates[id] = awaited
	}
	return o
}

// see is shown each batch that enters the stream.
func (o *overtaking) see(batch []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b, err := sdk.ReadBatch(batch)
	if err != nil {
		o.overtakeAll(patched)
		return
	}
	for _, rows := range b.Rows {
		if rows.Table.Name == o.table.Name && rows.Len() > 0 {
			o.seeRun(rows)
		}
	}
}

func (o *overtaking) seeRun(rows *sdk.Rows) {
	l, err := layoutOf(o.table, rows)
	if err != nil {
		o.overtakeAll(patched)
		return
	}
	var key []sdk.Value
	for _, row := range rows.All() {
		if row.Op == sdk.OpTruncate {
			o.overtakeAll(rewritten)
			continue
		}
		key = pick(key, row.Values, l.key)
		if slices.ContainsFunc(key, isAbsent) {
			o.overtakeAll(patched)
			return
		}
		id := o.id(key)
		if row.Op != sdk.OpDelete && slices.ContainsFunc(row.Values, isAbsent) {
			o.overtake(id, patched)
		} else {
			o.overtake(id, rewritten)
		}
		if len(row.Old) == 0 {
			continue
		}
		for i, at := range l.key {
			if !isAbsent(row.Old[at]) {
				key[i] = row.Old[at]
			}
		}
		if former := o.id(key); former != id {
			o.overtake(former, rewritten)
		}
	}
}

func isAbsent(v sdk.Value) bool { return v.Type() == sdk.TypeAbsent }

func (o *overtaking) overtake(id ID, by fate) {
	if now := o.fates[id]; now == awaited || now == patched {
		o.fates[id] = by
	}
}

func (o *overtaking) overtakeAll(by fate) {
	for id := range o.fates {
		o.overtake(id, by)
	}
}

// admit returns those of a repair's records that no change has overtaken. They must enter
// the stream before any other batch does.
func (o *overtaking) admit(records []sdk.Row) *sdk.Rows {
	o.mu.Lock()
	defer o.mu.Unlock()
	out := &sdk.Rows{Table: o.table}
	var key []sdk.Value
	for _, row := range records {
		key = key[:0]
		for _, name := range o.table.Key {
			key = append(key, row.Values[o.table.Index(name)])
		}
		if id := o.id(key); o.fates[id] == awaited || o.fates[id] == repaired {
			o.fates[id] = repaired
			out.Append(row)
		}
	}
	return out
}

// settled reports whether the stream now has the whole of a row, or its delete.
func (o *overtaking) settled(id ID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.fates[id] == repaired || o.fates[id] == rewritten
}
