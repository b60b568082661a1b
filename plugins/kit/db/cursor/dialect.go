package cursor

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Conn is a session that can be polled. None of its methods needs more than the right to read.
type Conn interface {
	tables.Conn
	// ClockQuery returns a SELECT of the present time in UTC and in the server's default
	// zone, each as text such as "2026-01-05 08:30:00.25".
	ClockQuery() string
	// MissingIndex returns the statement that makes an index which starts with c, or "" if t has one.
	MissingIndex(ctx context.Context, t *tables.Table, c *tables.Column) (string, error)
	// ViewDefinition returns text that changes when t is redefined. It is "" if t is no view, or the account may not see that text.
	ViewDefinition(ctx context.Context, t *tables.Table) (string, error)
}

// A Sifter is a [Conn] whose columns hold values of any type and spelling, so that one comparison
// cannot find the recent ones. Each method returns a condition that is true at least of the rows in
// which c has a value from some least on, or one that [ReadTime] or a number's parser may refuse.
type Sifter interface {
	SinceTime(c *tables.Column, least time.Time) string
	SinceNumber(c *tables.Column, least int64) string
}
