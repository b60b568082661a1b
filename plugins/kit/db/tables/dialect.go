// Package tables is what the database plugins share: the interface that each
// kind of database implements, the description of a table, and the rules for names.
//
// Package apply loads through a [Dialect], package snapshot copies through one,
// and package capture follows changes through one.
package tables

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk"
)

// A Dialect is the way to one database.
type Dialect struct {
	// Connect opens a session whose settings do not depend on the server's
	// defaults: it is in UTC and UTF-8, and refuses what it cannot store.
	Connect func(context.Context) (Conn, error)
	// Address tells this database from the others that a node uses, and has no secret. It is set only if the
	// database has a log that xflow can read, and loads then write their trails where that shows them.
	Address string
	// RowValues is set if an index serves a comparison such as (a, b) > (1, 2).
	RowValues bool
	// Missing, if set, reports whether there is no database yet.
	Missing func() bool
	// StandIn, if set, opens an empty database that is kept nowhere, to ask in the place of one that is missing.
	StandIn func(context.Context) (Conn, error)
}

// Absent reports whether there is no database, without making one.
func (d Dialect) Absent() bool { return d.Missing != nil && d.Missing() }

// A Conn is one session. After any error but a [Violation] it is only closed.
type Conn interface {
	Catalog
	Session
	Inspector
	Counters
	Suspecter
	// Alive reports whether the session still leads to the database.
	Alive(ctx context.Context) bool
	Close() error
}

// A Catalog describes and makes tables. It keeps nothing, so that each call sees
// what an operator has mended.
type Catalog interface {
	// Tables lists all that can be named, with xflow's own tables but not the system's.
	Tables(ctx context.Context) ([]Ref, error)
	Describe(ctx context.Context, r Ref) (*Table, error)
	// DescribeQuery describes the result of a user's SELECT.
	DescribeQuery(ctx context.Context, query string) (*Table, error)
	// Create makes a table with the nearest exact types. It is called outside a
	// transaction. Everything in t, Native too, comes from another machine.
	Create(ctx context.Context, t sdk.Table) error
}

// A Session runs statements.
type Session interface {
	Syntax
	Begin(ctx context.Context, m Mode) error
	// Commit returns a [Violation] if a deferred constraint refuses, and has then rolled back.
	Commit(ctx context.Context) error
	// Exec returns how many rows the statement matched.
	Exec(ctx context.Context, s *SQL) (int64, error)
	// Query streams a result whose fields are as columns describes, or are all
	// text if that is nil. A row is borrowed until each returns.
	Query(ctx context.Context, s *SQL, columns []*Column, each func([]sdk.Value) error) error
	// Put writes a set with few statements. After a [Violation], part of it may
	// have been written.
	Put(ctx context.Context, s *Set) error
	// Mark tells xflow's triggers the trail of what the transaction writes from now on.
	Mark(ctx context.Context, trail string) error
}

// Mode is a kind of transaction.
type Mode int

// The modes.
const (
	ReadOnly Mode = iota
	Write
	// WriteEagerly checks even deferred constraints after each statement, which
	// finds the row at fault.
	WriteEagerly
)

// ErrRowByRow is returned by [Session.Put], with nothing written, for a set with
// a key that the database cannot merge.
var ErrRowByRow = errors.New("these rows must be merged one at a time")

// A Violation is a database's refusal of data, as against a fault of its own.
type Violation struct {
	Cause Cause
	// Column is the local name of the column at fault, if the database gives it.
	Column  string
	Message string
}

func (o *Violation) Error() string { return o.Message }

// Cause says what could mend a [Violation].
type Cause int

// The causes.
const (
	// Value: nothing but a change to the row.
	Value Cause = iota
	// Clash: a change to another row that has the same unique value.
	Clash
	// Reference: the arrival of a parent, or the removal of children.
	Reference
)

// A Link keeps a session open from one use to the next.
type Link struct {
	Dialect
	conn Conn
}

// Use calls f with a live session. An error closes the session, which rolls back
// its transaction; the next use connects afresh.
func (l *Link) Use(ctx context.Context, f func(Conn) error) error {
	if l.conn != nil && !l.conn.Alive(ctx) {
		_ = l.Close()
	}
	if l.conn == nil {
		conn, err := l.Connect(ctx)
		if err != nil {
			return err
		}
		l.conn = conn
	}
	err := f(l.conn)
	if err != nil {
		_ = l.Close()
	}
	return err
}

// Close ends the session, if there is one.
func (l *Link) Close() error {
	conn := l.conn
	l.conn = nil
	if conn == nil {
		return nil
	}
	return conn.Close()
}
