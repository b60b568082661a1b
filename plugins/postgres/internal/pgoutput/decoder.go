// Package pgoutput turns the messages of PostgreSQL's output plugin of that name into a log feed's events.
// It reads version 1 of the protocol, in which only committed transactions are sent, and does no I/O.
package pgoutput

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// mostRoom is the most bytes that are kept from one row for the next.
const mostRoom = 1 << 20

var errDamaged = errors.New("a message of the log is damaged")

// A Table is one whose changes are wanted.
type Table struct {
	*tables.Table
	// Leaves are the OIDs of the relations that hold its rows: its own, or its partitions'.
	Leaves []uint32
	// Root is its own OID if it is partitioned, and otherwise 0.
	Root uint32
	// Types has the type of each column, by name.
	Types map[string]Type
	// Deferred is set if two rows may have one key until their transaction ends.
	Deferred bool
}

// A Type is a column's, as the catalog numbers it.
type Type struct {
	OID      uint32
	Modifier int32
}

// Values says how the server's text is read.
type Values struct {
	// Read returns a value that borrows text, or what it appends to room.
	Read func(room []byte, c *tables.Column, text []byte) (sdk.Value, []byte)
	// Recoder is nil if the text needs no conversion.
	Recoder *Recoder
}

// Ancestors returns the OIDs of the tables that a relation is now a partition of, at any depth.
type Ancestors func(relation uint32) ([]uint32, error)

// A Decoder reads the messages of one connection, in order.
type Decoder struct {
	list      []Table
	values    Values
	ancestors Ancestors
	// owners has the tables that each leaf belongs to: a partition may be listed beside its root.
	owners    map[uint32][]int
	relations map[uint32]*relation

	// The rest is lent until the next message.
	events []logfeed.Event
	change change
	room   []byte
}

// NewDecoder returns one whose events number the tables as list does.
func NewDecoder(list []Table, values Values, ancestors Ancestors) *Decoder {
	d := &Decoder{list: list, values: values, ancestors: ancestors, owners: map[uint32][]int{}, relations: map[uint32]*relation{}}
	for i, t := range list {
		for _, leaf := range t.Leaves {
			d.owners[leaf] = append(d.owners[leaf], i)
		}
	}
	return d
}

// isChange reports whether a message is of a change to rows, of any table.
func isChange(message []byte) bool {
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete, pglogrepl.MessageTypeTruncate:
		return true
	}
	return false
}

// Decode returns the events of a message from within a transaction. They borrow from it, and last
// until the next call. A change may be left out, but any other message must be given.
func (d *Decoder) Decode(message []byte) ([]logfeed.Event, error) {
	d.events = d.events[:0]
	if cap(d.room) > mostRoom {
		d.room = nil
	}
	d.room = d.room[:0]
	var err error
	switch body := message[1:]; pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeRelation:
		err = d.describe(body)
	case pglogrepl.MessageTypeInsert:
		err = d.row(sdk.OpInsert, body)
	case pglogrepl.MessageTypeUpdate:
		err = d.row(sdk.OpUpdate, body)
	case pglogrepl.MessageTypeDelete:
		err = d.row(sdk.OpDelete, body)
	case pglogrepl.MessageTypeTruncate:
		err = d.truncate(body)
	}
	return d.events, err
}

// decodeRelation returns an error where the library panics, at a message that is cut short.
func decodeRelation(m *pglogrepl.RelationMessage, body []byte) (err error) {
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	return m.Decode(body)
}

// describe takes a relation's layout, which comes before its first change, and again after its entry in the catalog has changed.
func (d *Decoder) describe(body []byte) error {
	var m pglogrepl.RelationMessage
	if err := decodeRelation(&m, body); err != nil {
		return err
	}
	for _, c := range m.Columns {
		name, _, err := d.values.Recoder.recode(nil, []byte(c.Name))
		if err != nil {
			return err
		}
		c.Name = string(name)
	}
	unlisted := len(d.owners[m.RelationID]) == 0
	if unlisted {
		if err := d.adopt(m.RelationID); err != nil {
			return err
		}
	}
	r := newRelation(m.Columns, d.list, d.owners[m.RelationID])
	r.unexpected = r.unexpected || unlisted || d.relations[m.RelationID] != nil
	d.relations[m.RelationID] = r
	return nil
}

// adopt makes a relation a leaf of each table that it has become a partition of since the list was made.
// The feed may store a position beyond a change that it is not given, so that cannot wait for the next list.
func (d *Decoder) adopt(leaf uint32) error {
	if !slices.ContainsFunc(d.list, func(t Table) bool { return t.Root != 0 }) {
		return nil
	}
	roots, err := d.ancestors(leaf)
	if err != nil {
		return err
	}
	for i, t := range d.list {
		if slices.Contains(roots, t.Root) {
			d.list[i].Leaves = append(d.list[i].Leaves, leaf)
			d.owners[leaf] = append(d.owners[leaf], i)
		}
	}
	return nil
}

// relation returns one that is about to change, and adds a Schema event if the catalog may have changed.
func (d *Decoder) relation(oid uint32) (*relation, error) {
	r := d.relations[oid]
	if r == nil {
		return nil, fmt.Errorf("the log has a change to relation %d, which it has not described", oid)
	}
	if r.unexpected {
		d.events = append(d.events, logfeed.Event{Kind: logfeed.Schema})
		r.unexpected = false
	}
	return r, nil
}

func (d *Decoder) unknown(table int, cause string) {
	d.events = append(d.events, logfeed.Event{Kind: logfeed.Unknown, Table: table, Cause: cause})
}

func (d *Decoder) row(op sdk.Op, body []byte) error {
	if !d.change.parse(op, body) {
		return errDamaged
	}
	r, err := d.relation(d.change.relation)
	if err != nil {
		return err
	}
	if !d.change.fits(len(r.identifies)) {
		return errDamaged
	}
	for _, table := range r.suspects {
		d.unknown(table, "rows were written to what may have been one of its partitions, and is not now")
	}
	for i := range r.layouts {
		if err := d.addChange(op, r, &r.layouts[i]); err != nil {
			return err
		}
	}
	return nil
}

// addChange adds the event of the parsed change for one table.
func (d *Decoder) addChange(op sdk.Op, r *relation, l *layout) error {
	t, c := &d.list[l.table], &d.change
	c.complete(r.identifies)
	e := logfeed.Event{Kind: logfeed.Change, Table: l.table, Op: op, Values: l.values, Reread: t.Deferred}
	fields := c.new
	if op == sdk.OpDelete {
		fields = c.old
	}
	if err := d.fill(e.Values, fields, l); err != nil {
		return err
	}
	keyed := l.hasKey(e.Values)
	if op == sdk.OpUpdate && c.oldKind == noRow {
		// The server leaves the old row out only if the columns of the replica identity are unchanged.
		keyed = keyed && l.keyIdentifies
	} else if op == sdk.OpUpdate {
		e.Old = l.old
		if err := d.fill(e.Old, c.old, l); err != nil {
			return err
		}
		keyed = keyed && l.hasKey(e.Old)
	}
	if keyed {
		d.events = append(d.events, e)
	} else {
		d.unknown(l.table, "the log has a change to it whose key cannot be read")
	}
	return nil
}

// fill sets the values of a row that the fields give exactly, and makes the others absent.
func (d *Decoder) fill(row []sdk.Value, fields []field, l *layout) error {
	columns := d.list[l.table].Columns
	clear(row)
	for i, f := range fields {
		at := l.places[i]
		switch {
		case at < 0:
		case f.kind == pglogrepl.TupleDataTypeNull:
			row[at] = sdk.Null()
		case f.kind == pglogrepl.TupleDataTypeText:
			text, room, err := d.values.Recoder.recode(d.room, f.text)
			if err != nil {
				return err
			}
			d.room = room
			if text != nil {
				row[at], d.room = d.values.Read(d.room, columns[at], text)
			}
		}
	}
	return nil
}

// truncate reads a list of leaves. The log does not say which rows went, so a table that keeps some is healed.
func (d *Decoder) truncate(body []byte) error {
	// The library trusts the count, which comes before a byte of options and the leaves.
	if len(body) < 5 || int64(binary.BigEndian.Uint32(body))*4 > int64(len(body)-5) {
		return errDamaged
	}
	var m pglogrepl.TruncateMessage
	if err := m.Decode(body); err != nil {
		return err
	}
	emptied := map[int]int{}
	for _, oid := range m.RelationIDs {
		if _, err := d.relation(oid); err != nil {
			return err
		}
		for _, table := range d.owners[oid] {
			emptied[table]++
		}
	}
	// The list has parents first, and children must be emptied before them.
	for _, table := range slices.Backward(slices.Sorted(maps.Keys(emptied))) {
		if emptied[table] == len(d.list[table].Leaves) {
			d.events = append(d.events, logfeed.Event{Kind: logfeed.Change, Table: table, Op: sdk.OpTruncate})
		} else {
			d.unknown(table, "one of its partitions was truncated")
		}
	}
	return nil
}
