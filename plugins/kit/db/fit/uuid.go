package fit

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const uuidSize = 16

var uuidForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// asUUID converts between the text of a UUID and its 16 bytes, in the order written,
// where the column could take v in no other way.
func asUUID(v sdk.Value, to *tables.Column) (_ sdk.Value, ok bool) {
	switch b := v.Bytes(); {
	case v.Type() == sdk.TypeBytes && len(b) == uuidSize && (to.Native == "postgres:uuid" || to.Native == "mysql:uuid"):
		return sdk.Text(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])), true
	case v.Type() == sdk.TypeText && to.Type == sdk.TypeBytes && to.Precision == uuidSize && uuidForm.Match(b):
		raw, err := hex.AppendDecode(nil, bytes.ReplaceAll(b, []byte("-"), nil))
		return sdk.Raw(sdk.TypeBytes, raw), err == nil
	}
	return v, false
}
