package buffer

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// An Entry is a row of a buffer: one change, or some that one statement made.
type Entry struct {
	Seq int64
	Tag string
	Op  sdk.Op
	// Doubtful is set if the entry's op has [Doubtful].
	Doubtful bool
	// Clock is when the statement began, in Unix microseconds.
	Clock int64
	// Txn is 0 where the database does not name transactions.
	Txn int64
	// Trail is empty unless xflow made the change.
	Trail string
	// Stamps is empty until the changes are given their versions.
	Stamps string
	// Data has the dialect's own columns.
	Data []sdk.Value
}

// An Outline is what is known of an entry before it is fetched.
type Outline struct {
	Seq int64
	// Txn is 0 where the database does not name transactions.
	Txn         int64
	Items, Size int
}

const (
	commonColumns = 9
	// seqsPerStatement is below the length at which MariaDB turns a list into a join.
	seqsPerStatement = 900
)

func number(v sdk.Value) int64 {
	n, ok := v.Int()
	if !ok {
		n, _ = strconv.ParseInt(string(v.Bytes()), 10, 64)
	}
	return n
}

// List outlines the lowest entries that meet a condition, which may be empty.
func List(ctx context.Context, conn Conn, r tables.Ref, where string, limit int) (list []Outline, err error) {
	query := conn.Limit(tables.Statement("SELECT seq, txn, items, size FROM ", r.SQL, " ", where, " ORDER BY seq"), limit, 0)
	err = conn.Query(ctx, query, nil, func(row []sdk.Value) error {
		list = append(list, Outline{number(row[0]), number(row[1]), int(number(row[2])), int(number(row[3]))})
		return nil
	})
	return list, err
}

// Highest returns the greatest number that an entry has, or 0.
func Highest(ctx context.Context, conn Conn, r tables.Ref) (seq int64, err error) {
	err = conn.Query(ctx, tables.Statement("SELECT max(seq) FROM ", r.SQL), nil, func(row []sdk.Value) error {
		seq = number(row[0])
		return nil
	})
	return seq, err
}

func among(seqs []int64) string {
	return " WHERE seq IN (" + tables.Join(seqs, ",", func(seq int64) string { return strconv.FormatInt(seq, 10) }) + ")"
}

// A Selector is a [Conn] that may be unable to give some entries as they are stored.
type Selector interface {
	// EntryColumns returns what to select in place of a buffer's columns.
	EntryColumns() string
}

// Fetch reads entries, whose numbers are in order.
func Fetch(ctx context.Context, conn Conn, r tables.Ref, seqs []int64) ([]*Entry, error) {
	columns := "*"
	if s, ok := conn.(Selector); ok {
		columns = s.EntryColumns()
	}
	entries := make([]*Entry, 0, len(seqs))
	for chunk := range slices.Chunk(seqs, seqsPerStatement) {
		err := conn.Query(ctx, tables.Statement("SELECT ", columns, " FROM ", r.SQL, among(chunk), " ORDER BY seq"), nil, func(row []sdk.Value) error {
			op := number(row[2])
			entries = append(entries, &Entry{
				Seq: number(row[0]), Tag: row[1].String(), Op: sdk.Op(op &^ Doubtful), Doubtful: op&Doubtful != 0, Clock: number(row[3]),
				Trail: row[4].String(), Stamps: row[5].String(), Txn: number(row[6]), Data: sdk.Row{Values: row[commonColumns:]}.Clone().Values,
			})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// A Deleter is a [Conn] that needs its own words to delete by key alone, and so
// not to wait for the entries of a transaction that is still open.
type Deleter interface {
	DeleteByKey(r tables.Ref, seqs []int64) string
}

// Delete removes exactly the given entries.
func Delete(ctx context.Context, conn Conn, r tables.Ref, seqs []int64) error {
	statement := func(r tables.Ref, seqs []int64) string { return "DELETE FROM " + r.SQL + among(seqs) }
	if d, ok := conn.(Deleter); ok {
		statement = d.DeleteByKey
	}
	for chunk := range slices.Chunk(seqs, seqsPerStatement) {
		if err := tables.Run(ctx, conn, statement(r, chunk)); err != nil {
			return err
		}
	}
	return nil
}

// StoreStamps writes the entries' Stamps.
func StoreStamps(ctx context.Context, conn Conn, r tables.Ref, entries []*Entry) error {
	for chunk := range slices.Chunk(entries, tables.KeysPerStatement) {
		s, seqs := tables.Statement("UPDATE ", r.SQL, " SET stamps = CASE seq"), make([]int64, len(chunk))
		for i, e := range chunk {
			seqs[i] = e.Seq
			s.Add(" WHEN ", strconv.FormatInt(e.Seq, 10), " THEN ").Value(nil, sdk.Text(e.Stamps))
		}
		if _, err := conn.Exec(ctx, s.Add(" END", among(seqs))); err != nil {
			return err
		}
	}
	return nil
}

// Stamp sets e's Stamps to a version for each change. They are then never empty.
func (e *Entry) Stamp(versions []sdk.Version) {
	e.Stamps = tables.Join(versions, "", func(v sdk.Version) string { return strconv.FormatInt(v.Clock, 10) + " " + v.Node + "\n" }) + "."
}

// Versions undoes [Entry.Stamp].
func (e *Entry) Versions() (versions []sdk.Version) {
	for line := range strings.Lines(strings.TrimSuffix(e.Stamps, ".")) {
		digits, node, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		clock, _ := strconv.ParseInt(digits, 10, 64)
		versions = append(versions, sdk.Version{Clock: clock, Node: node})
	}
	return versions
}
