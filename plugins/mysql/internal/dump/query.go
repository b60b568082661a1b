package dump

import (
	"bytes"

	"github.com/go-mysql-org/go-mysql/replication"
)

// A Query is a statement that was logged as text.
type Query struct {
	// Database is the session's default one.
	Database string
	// Text is in the character set of Collation, which is 0 if the event does not say.
	Text      []byte
	Collation int
	Mode      uint64
	// Failed is set if the statement ended with an error, and so may have done only part of its work.
	Failed bool
	// Temporary is set if it may have named one of the session's temporary tables.
	Temporary bool
	// Reached lists the databases of all the tables that it used, even through triggers. It is nil if the server does not say.
	Reached []string
}

// The codes of the status variables that are read, or that have a length of their own.
const (
	modeVariable      = 1
	charsetVariable   = 4
	timeZoneVariable  = 5
	catalogVariable   = 6
	invokerVariable   = 11
	databasesVariable = 12
)

// variableSizes has the other status variables that may come before those.
var variableSizes = map[uint64]int{0: 4, 3: 4, 7: 2, 8: 2, 9: 8, 10: 4}

// Query decodes an event of that type, compressed or not. It refuses a long one with [ErrTooLarge].
func (e *Event) Query() (q Query, err error) {
	if e.Unread > 0 {
		return Query{}, ErrTooLarge
	}
	c := NewCursor(e.Body)
	c.Take(8) // the session, and the time taken
	nameSize := int(c.Uint(1))
	q.Failed = c.Uint(2) != 0
	q.Temporary = e.Flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0
	q.readVariables(NewCursor(c.Take(int(c.Uint(2)))))
	q.Database = string(c.Take(nameSize))
	c.Take(1)
	q.Text = c.Rest()
	if c.Err() != nil || e.EventType != replication.MARIADB_QUERY_COMPRESSED_EVENT {
		return q, c.Err()
	}
	q.Text, err = Inflate(q.Text, headSize)
	return q, err
}

// readVariables stops at the first that it does not know, whose length it cannot tell.
func (q *Query) readVariables(c Cursor) {
	for c.Len() > 0 {
		switch code := c.Uint(1); code {
		case modeVariable:
			q.Mode = c.Uint(8)
		case charsetVariable:
			q.Collation = int(c.Uint(2))
			c.Take(4)
		case timeZoneVariable, catalogVariable:
			c.Take(int(c.Uint(1)))
		case invokerVariable:
			c.Take(int(c.Uint(1)))
			c.Take(int(c.Uint(1)))
		case databasesVariable:
			q.readDatabases(c)
			return
		default:
			size, known := variableSizes[code]
			if !known {
				return
			}
			c.Take(size)
		}
	}
}

func (q *Query) readDatabases(c Cursor) {
	// A greater count says that there were too many, or that a foreign key may lead anywhere.
	const most = 16
	count := int(c.Uint(1))
	names := bytes.SplitN(c.Rest(), []byte{0}, count+1)
	if count > most || len(names) <= count {
		return
	}
	for _, name := range names[:count] {
		if len(name) == 0 {
			q.Reached = nil
			return
		}
		q.Reached = append(q.Reached, string(name))
	}
}
