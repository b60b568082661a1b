package records

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// A preparer turns the rows of a table into what an encoder takes.
type preparer struct {
	table sdk.Table
	// targets holds absent for a column that is not converted.
	targets   []sdk.Type
	converter *convert.Converter
	values    []sdk.Value
}

// row returns values that last until the next call.
func (p *preparer) row(op sdk.Op, values []sdk.Value) ([]sdk.Value, error) {
	if op > sdk.OpUpdate {
		return nil, &RowError{Cause: fmt.Errorf("a file cannot show a %s", op)}
	}
	if p.ready(values) {
		return values, nil
	}
	return p.convert(values)
}

// ready reports whether [preparer.convert] would leave values as they are.
func (p *preparer) ready(values []sdk.Value) bool {
	targets := p.targets[:len(values)]
	for i := range values {
		v := &values[i]
		switch t := v.Type(); {
		case t == sdk.TypeBytes || (targets[i] != sdk.TypeAbsent && targets[i] != t && !v.IsNull()):
			return false
		case t != sdk.TypeText && t != sdk.TypeJSON:
		case !isASCII(v.Bytes()) && !utf8.Valid(v.Bytes()):
			return false
		}
	}
	return true
}

// isASCII is quicker than [utf8.Valid] for short text.
func isASCII(text []byte) bool {
	var all uint64
	switch n := len(text); {
	case n >= 8:
		all = binary.LittleEndian.Uint64(text[n-8:])
		for ; len(text) > 8; text = text[8:] {
			all |= binary.LittleEndian.Uint64(text)
		}
	case n >= 4:
		all = uint64(binary.LittleEndian.Uint32(text) | binary.LittleEndian.Uint32(text[n-4:]))
	case n > 0:
		all = uint64(text[0] | text[n/2] | text[n-1])
	}
	return all&0x8080808080808080 == 0
}

func (p *preparer) convert(values []sdk.Value) ([]sdk.Value, error) {
	p.converter.Reset()
	for i, v := range values {
		v, err := p.converter.To(v, p.targets[i])
		switch t := v.Type(); {
		case err != nil:
		case t == sdk.TypeBytes:
			v, err = p.converter.To(v, sdk.TypeText)
			v = sdk.Raw(t, v.Bytes())
		case (t == sdk.TypeText || t == sdk.TypeJSON) && !utf8.Valid(v.Bytes()):
			err = fmt.Errorf("%s is not UTF-8, so it cannot be written as text", convert.Quote(v.Bytes()))
		}
		if err != nil {
			return nil, &RowError{i + 1, err}
		}
		p.values[i] = v
	}
	return p.values, nil
}
