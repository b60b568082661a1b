package tables

import "strconv"

// Syntax is the SQL that the kit needs and that databases spell differently.
// A session embeds [CommonSyntax], and overrides what its database lacks.
type Syntax interface {
	// Limit has a SELECT pass over skip rows, and then give at most rows. It may change query.
	Limit(query *SQL, rows, skip int) *SQL
	// ForUpdate has a SELECT lock its rows until the transaction ends. It is given the
	// statement up to its table's name, and returns the text before and after the WHERE clause.
	ForUpdate(selectFrom string) (head, tail string)
	// Savepoint, RollbackTo and Release return statements for [Run]. Release may return "".
	Savepoint(name string) string
	RollbackTo(name string) string
	Release(name string) string
}

// CommonSyntax is the [Syntax] of PostgreSQL and MySQL.
type CommonSyntax struct{}

// Limit implements [Syntax].
func (CommonSyntax) Limit(query *SQL, rows, skip int) *SQL {
	query.Add(" LIMIT ", strconv.Itoa(rows))
	if skip > 0 {
		query.Add(" OFFSET ", strconv.Itoa(skip))
	}
	return query
}

// ForUpdate implements [Syntax].
func (CommonSyntax) ForUpdate(selectFrom string) (head, tail string) {
	return selectFrom, " FOR UPDATE"
}

// Savepoint implements [Syntax].
func (CommonSyntax) Savepoint(name string) string { return "SAVEPOINT " + name }

// RollbackTo implements [Syntax].
func (CommonSyntax) RollbackTo(name string) string { return "ROLLBACK TO SAVEPOINT " + name }

// Release implements [Syntax].
func (CommonSyntax) Release(name string) string { return "RELEASE SAVEPOINT " + name }
