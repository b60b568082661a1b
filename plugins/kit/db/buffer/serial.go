package buffer

import "context"

// A Serial is a [Conn] whose database has one writer at a time, so that entries commit in the
// order of their numbers, and any write by xflow can fail one of the application's transactions.
// The entries that have been sent are then deleted only now and then.
type Serial interface {
	// Activity returns text that changes whenever another session commits a write.
	Activity(ctx context.Context) (string, error)
}
