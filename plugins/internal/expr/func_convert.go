package expr

import (
	"encoding/base64"
	"encoding/hex"
	"errors"

	"github.com/xflow-etl/xflow/sdk"
)

var conversionFunctions = map[string]function{
	"tostring":      conversion(sdk.TypeText),
	"tobool":        conversion(sdk.TypeBool),
	"toint":         conversion(sdk.TypeInt),
	"todecimal":     conversion(sdk.TypeDecimal),
	"tonumber":      conversion(sdk.TypeDecimal),
	"tofloat":       conversion(sdk.TypeFloat),
	"todate":        conversion(sdk.TypeDate),
	"totime":        conversion(sdk.TypeTime),
	"totimestamp":   conversion(sdk.TypeTimestamp),
	"totimestamptz": conversion(sdk.TypeTimestampTZ),
	"hex":           encoder(hex.AppendEncode),
	"unhex":         decoder("hexadecimal", hex.AppendDecode),
	"base64encode":  encoder(base64.StdEncoding.AppendEncode),
	"base64decode":  decoder("base64", base64.StdEncoding.AppendDecode),
	"utf8": {params: takes(anything), result: sdk.TypeText, run: func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return sdk.Text(str(a[0])), validText(a[0])
	}},
	"typeof": {params: takes(anything), result: sdk.TypeText, run: func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return sdk.Text(a[0].Type().String()), nil
	}},
}

func conversion(t sdk.Type) function {
	return function{params: takes(anything), result: t, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return e.Convert(a[0], t)
	}}
}

func encoder(encode func(dst, src []byte) []byte) function {
	return function{params: takes(anything), result: sdk.TypeText, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		return e.keep(sdk.TypeText, encode(e.out, a[0].Bytes())), nil
	}}
}

func decoder(name string, decode func(dst, src []byte) ([]byte, error)) function {
	return function{params: takes(textual), result: sdk.TypeBytes, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		out, err := decode(e.out, a[0].Bytes())
		if err != nil {
			return a[0], errors.New(show(a[0]) + " is not " + name)
		}
		return e.keep(sdk.TypeBytes, out), nil
	}}
}
