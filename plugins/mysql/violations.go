package mysql

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var columnInMessage = regexp.MustCompile("(?:[Cc]olumn|Field) '(.*?)'|column `.*`\\.`(.*?)` at row|FOREIGN KEY \\(`([^`]*)`\\)")

// classify turns the server's refusal of data into a violation.
func classify(err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	o := &tables.Violation{Message: e.Message}
	switch e.Number {
	case 1216, 1217, 1451, 1452:
		o.Cause = tables.Reference
	case 1022, 1062, 1586, 1761, 1762:
		o.Cause = tables.Clash
	// Too large a row, a cut value, characters that the column lacks, no default, no
	// partition, a trigger's SIGNAL, a CHECK: these have no standard class.
	case 1118, 1265, 1267, 1270, 1271, 1300, 1364, 1366, 1526, 1643, 1644, 3819, 3854, 3988:
	// A trigger's lookup or CASE that has no answer for this row, or several; a view's check.
	case 1172, 1242, 1329, 1339, 1369:
	// Names that no table can have.
	case 1059, 1060, 1103, 1117, 1166:
	// A column's name that is ambiguous has the class of a constraint.
	case 1052:
		return err
	default:
		if class := string(e.SQLState[:2]); class != "22" && class != "23" && !signalled(e) {
			return err
		}
	}
	if m := columnInMessage.FindStringSubmatch(e.Message); m != nil {
		o.Column = m[1] + m[2] + m[3]
	}
	return o
}

// serverClasses are the classes of SQLSTATE that servers give their own errors.
var serverClasses = strings.Fields("01 02 08 0A 0K 20 21 24 25 28 2F 35 3D 40 42 70 HY XA")

// signalled reports whether an error has a state or a number that only a SIGNAL gives.
func signalled(e *mysql.MySQLError) bool {
	if e.SQLState == [5]byte{} {
		return false
	}
	return !slices.Contains(serverClasses, string(e.SQLState[:2])) || (e.Number >= 5000 && e.Number < 6000) || e.Number >= 20000
}

var signalNumber = regexp.MustCompile(`(?i)\bMYSQL_ERRNO\s*=\s*(\d+)`)

// refusalBy returns a [tables.Target.Refusal] for a SIGNAL that looks like one of the
// server's own errors, and is known only by the trigger's text.
func refusalBy(triggers []tables.Trigger) func(error) error {
	return func(err error) error {
		e, ok := errors.AsType[*mysql.MySQLError](err)
		if !ok {
			return err
		}
		for _, g := range triggers {
			for _, m := range signalNumber.FindAllStringSubmatch(g.Body, -1) {
				// The server's own error of that number would have its own words.
				if m[1] == strconv.Itoa(int(e.Number)) && (quotesStart(g.Body, e.Message) || strings.HasPrefix(e.Message, "Unhandled user-defined")) {
					return &tables.Violation{Message: e.Message}
				}
			}
		}
		return err
	}
}

var quoted = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)

// quotesStart reports whether body has a literal that message starts with.
func quotesStart(body, message string) bool {
	return slices.ContainsFunc(quoted.FindAllStringSubmatch(body, -1), func(m []string) bool {
		literal := m[1] + m[2]
		return len(literal) > 1 && strings.HasPrefix(message, literal)
	})
}

// Denied implements [tables.Inspector].
func (c *conn) Denied(err error) bool {
	const database, table, column = 1044, 1142, 1143
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (e.Number == database || e.Number == table || e.Number == column)
}
