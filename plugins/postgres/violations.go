package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

var (
	columnInCopy = regexp.MustCompile(`(?m)^COPY .*?, line \d+, column (.*?): `)
	columnInKey  = regexp.MustCompile(`^Key \("?(.*?)"?\)=`)
)

// classify turns the server's refusal of data into a violation.
func classify(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(e.Code) != 5 {
		return err
	}
	o := &tables.Violation{Column: e.ColumnName, Message: e.Message}
	switch class := e.Code[:2]; {
	case e.Code == "23503" || e.Code == "23001":
		o.Cause = tables.Reference
	case e.Code == "23505" || e.Code == "23P01":
		o.Cause = tables.Clash
	// Bad data, a constraint, a view's check, a value past a limit, a fixed identity.
	case class == "22", class == "23", class == "44", class == "54", e.Code == "428C9":
	// A trigger's RAISE or ASSERT, whatever code it gives, and a row that no policy admits.
	case e.Routine == "exec_stmt_raise", e.Routine == "exec_stmt_assert", e.Routine == "ExecWithCheckOptions":
	// A trigger's CASE or lookup that has no answer for this row, or several; an exception in another language.
	case class == "20", class == "21", class == "P0", e.Code == "38000":
	// Text search values report bad input as a syntax error.
	case e.Code == "42601" && strings.HasPrefix(e.File, "ts"):
	default:
		return err
	}
	if m := columnInKey.FindStringSubmatch(e.Detail); m != nil {
		o.Column, o.Message = m[1], fmt.Sprintf("%s: %.200s", o.Message, strings.TrimSuffix(e.Detail, "."))
	} else if m := columnInCopy.FindStringSubmatch(e.Where); m != nil {
		o.Column = m[1]
	}
	o.Message = fmt.Sprintf("%.500s", o.Message)
	return o
}

// Denied implements [tables.Inspector].
func (c *conn) Denied(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == "42501"
}
