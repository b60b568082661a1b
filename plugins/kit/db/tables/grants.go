package tables

import "context"

// A Withholder is a session whose catalogue leaves out the tables and columns that its account may not read.
type Withholder interface {
	// Withholds reports whether t may have such a column of that name, or of any name if that is "".
	Withholds(ctx context.Context, t *Table, column string) (bool, error)
	// WithholdsTable reports whether there may be such a table of that name.
	WithholdsTable(ctx context.Context, name string) (bool, error)
	// GrantSelect returns the statement that lets the account read all of a table.
	GrantSelect(ctx context.Context, table string) (string, error)
}

// A ReadAdviser is a session whose server does not say which columns an account may not read.
type ReadAdviser interface {
	// AdviseRead adds them to an error from reading t, with the statement that grants them.
	// It may end the transaction. It returns any other error as it is.
	AdviseRead(ctx context.Context, t *Table, err error) error
}

// AdviseRead is [ReadAdviser.AdviseRead] for any session.
func AdviseRead(ctx context.Context, conn Conn, t *Table, err error) error {
	if adviser, ok := conn.(ReadAdviser); ok {
		return adviser.AdviseRead(ctx, t, err)
	}
	return err
}
