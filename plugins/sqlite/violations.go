package sqlite

import (
	"errors"
	"regexp"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var (
	decoration      = regexp.MustCompile(`^constraint failed: | \(\d+\)$`)
	columnInMessage = regexp.MustCompile(`^(?:UNIQUE|NOT NULL) constraint failed: [^,]*\.([^,.]*)$`)
)

// classify turns SQLite's refusal of data into a violation.
func classify(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	o := &tables.Violation{Message: decoration.ReplaceAllString(e.Error(), "")}
	switch primary := e.Code() & 0xff; {
	// ON DELETE RESTRICT fails as a trigger does.
	case e.Code() == codes.SQLITE_CONSTRAINT_FOREIGNKEY || (e.Code() == codes.SQLITE_CONSTRAINT_TRIGGER && strings.HasPrefix(o.Message, "FOREIGN KEY")):
		o.Cause = tables.Reference
	case e.Code() == codes.SQLITE_CONSTRAINT_UNIQUE || e.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY:
		o.Cause = tables.Clash
	case primary != codes.SQLITE_CONSTRAINT && primary != codes.SQLITE_MISMATCH && primary != codes.SQLITE_TOOBIG:
		return err
	}
	if m := columnInMessage.FindStringSubmatch(o.Message); m != nil {
		o.Column = m[1]
	}
	return o
}

// Denied implements [tables.Inspector]. SQLite has no privileges.
func (c *conn) Denied(error) bool { return false }
