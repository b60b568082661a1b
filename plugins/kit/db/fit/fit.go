// Package fit decides whether a database column can hold a value exactly.
//
// Databases round and cut some values without a word, so each dialect describes
// a column's limits with the checks here, and a [Fitter] applies them first.
package fit

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Fitter converts values for columns. Its results last until it is reset.
type Fitter struct{ *convert.Converter }

var errNull = errors.New("it has no value, and the column needs one")

// Fit returns v, which comes from the column from, as to will store it.
func (f Fitter) Fit(v sdk.Value, from *sdk.Column, to *tables.Column) (sdk.Value, error) {
	if v.Type() == sdk.TypeAbsent {
		return v, nil
	}
	if v.Type() != sdk.TypeText {
		if err := v.Check(); err != nil {
			return v, err
		}
	}
	out := v
	if !v.IsNull() && (v.Type() != to.Type || to.Bits != 0) {
		var err error
		if out, err = f.change(v, from, to); err != nil {
			return v, err
		}
	}
	if out.IsNull() {
		if to.NotNull {
			return v, errNull
		}
		return out, nil
	}
	for _, check := range to.Checks {
		if err := check(out); err != nil {
			return v, refuse(v, err.Error())
		}
	}
	return out, nil
}

func refuse(v sdk.Value, why string) error { return errors.New(convert.Quote(v.Bytes()) + " " + why) }

// change converts a value. Text from a database is not text that a person wrote:
// it is never base64, and a blank is not null.
func (f Fitter) change(v sdk.Value, from *sdk.Column, to *tables.Column) (sdk.Value, error) {
	if uuid, ok := asUUID(v, to); ok {
		return uuid, nil
	}
	stored := from.Native != ""
	switch {
	case to.Bits != 0:
		return f.toBits(v, from, to.Bits)
	case to.Mixed && from.Native == to.Native:
		return v, nil
	case v.Type() == sdk.TypeText && to.Type == sdk.TypeBytes && stored:
		return sdk.Raw(sdk.TypeBytes, v.Bytes()), nil
	case tables.Unenforced(*from) && (to.Type == sdk.TypeText || to.Type == sdk.TypeBytes) && v.Type() != sdk.TypeBytes:
		return sdk.Raw(to.Type, asSQLiteHasIt(v)), nil
	case v.Type() == sdk.TypeBytes && to.Type == sdk.TypeText:
		if !utf8.Valid(v.Bytes()) {
			return v, refuse(v, "is bytes that are not text")
		}
		return sdk.Raw(sdk.TypeText, v.Bytes()), nil
	case holdsBits(from) && to.Type >= sdk.TypeInt && to.Type <= sdk.TypeFloat:
		if n, ok := new(big.Int).SetString(v.String(), 2); ok {
			v = sdk.Raw(sdk.TypeDecimal, n.Append(nil, 10))
		}
	}
	out, err := f.To(v, to.Type)
	if err == nil && out.IsNull() && stored {
		err = refuse(v, "is not of type "+to.Type.String())
	}
	return out, err
}

// asSQLiteHasIt returns the text of a value from SQLite, where a timestamp has a space.
func asSQLiteHasIt(v sdk.Value) []byte {
	if v.Type() == sdk.TypeTimestamp || v.Type() == sdk.TypeTimestampTZ {
		return bytes.Replace(v.Bytes(), []byte("T"), []byte(" "), 1)
	}
	return v.Bytes()
}

func holdsBits(c *sdk.Column) bool {
	return c.Type == sdk.TypeText && strings.HasPrefix(c.Native, "postgres:bit")
}

// toBits takes a string of bits of the right width, or a number. No text is both,
// with two meanings: as a decimal number it would be too large.
func (f Fitter) toBits(v sdk.Value, from *sdk.Column, width int) (sdk.Value, error) {
	text := v.Bytes()
	digits := v.Type() == sdk.TypeText && len(bytes.Trim(text, "01")) == 0
	if digits && (width < 0 || len(text) == width) {
		return v, nil
	}
	n, ok := new(big.Int), false
	switch {
	case holdsBits(from) || (digits && len(text) > 1 && text[0] == '0'):
	case v.Type() == sdk.TypeBytes:
		n, ok = n.SetBytes(text), true
	default:
		if number, err := f.To(v, sdk.TypeDecimal); err == nil {
			_, ok = n.SetString(number.String(), 10)
		}
	}
	if !ok || n.Sign() < 0 || (width > 0 && n.BitLen() > width) {
		return v, refuse(v, "does not fit the column's bits")
	}
	return sdk.Text(fmt.Sprintf("%0*b", max(width, 0), n)), nil
}
