package sqlite

import (
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// misfits has a condition for each type, with @ for the column. Adding no days makes
// SQLite correct a date such as February 30.
var misfits = map[sdk.Type]string{
	sdk.TypeAbsent: "typeof(@) = 'blob'",
	sdk.TypeText:   "typeof(@) = 'blob'",
	sdk.TypeBool:   "+@ NOT IN (0, 1)",
	sdk.TypeInt:    "typeof(@) NOT IN ('integer', 'null')",
	sdk.TypeFloat:  "typeof(@) NOT IN ('real', 'null')",
	sdk.TypeDate:   "date(@, '+0 days') IS NOT +@ OR @ GLOB '-*'",
	sdk.TypeTime:   "time(@, '+0 days') IS NOT +@",
	sdk.TypeTimestamp: "datetime(substr(@, 1, 19), '+0 days') IS NOT replace(substr(@, 1, 19), 'T', ' ') OR typeof(@) = 'blob' OR " +
		"(length(@) > 19 AND (length(@) > 26 OR substr(@, 20) NOT GLOB '.[0-9]*' OR substr(@, 21) GLOB '*[^0-9]*'))",
	sdk.TypeTimestampTZ: "@ IS NOT NULL",
	sdk.TypeJSON:        "CASE typeof(@) WHEN 'text' THEN NOT json_valid(@) WHEN 'blob' THEN 1 END",
}

func (*conn) Suspect(c *tables.Column) string {
	condition := misfits[c.Type]
	if c.Type == sdk.TypeDecimal {
		// A float has up to 17 digits, so a tiny one has more after the point than a decimal keeps.
		whole, tooFine := fit.UsualPrecision-fit.UsualScale, "@ <> 0 AND @ BETWEEN -1e-12 AND 1e-12"
		if c.Precision > 0 {
			whole, tooFine = max(c.Precision-c.Scale, 0), fmt.Sprintf("round(@, %d) <> @", c.Scale)
		}
		condition = fmt.Sprintf("typeof(@) IN ('text', 'blob') OR @ >= 1e%d OR @ <= -1e%[1]d OR (%s)", whole, tooFine)
	}
	return strings.ReplaceAll(condition, "@", c.SQL)
}
