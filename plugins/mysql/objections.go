package mysql

import (
	"errors"
	"regexp"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
)

var columnInMessage = regexp.MustCompile("(?:[Cc]olumn|Field) '(.*?)'|column `.*`\\.`(.*?)` at row|FOREIGN KEY \\(`([^`]*)`\\)")

// classify turns the server's refusal of data into an objection.
func classify(err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	o := &tables.Objection{Message: e.Message}
	switch e.Number {
	case 1216, 1217, 1451, 1452:
		o.Cause = tables.Reference
	case 1022, 1062, 1586, 1761, 1762:
		o.Cause = tables.Clash
	// Too large a row, a cut value, characters that the column lacks, no default, no
	// partition, a trigger's SIGNAL, a CHECK: these have no standard class.
	case 1118, 1265, 1267, 1270, 1271, 1300, 1364, 1366, 1526, 1644, 3819, 3854, 3988:
	default:
		if class := string(e.SQLState[:2]); class != "22" && class != "23" {
			return err
		}
	}
	if m := columnInMessage.FindStringSubmatch(e.Message); m != nil {
		o.Column = m[1] + m[2] + m[3]
	}
	return o
}
