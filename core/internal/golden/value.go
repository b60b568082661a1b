package golden

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

// hexText tags text that is not UTF-8.
const hexText = "text_hex"

// appendValue writes v as plain JSON if that reads back the same in a column of
// its type, and otherwise tagged with its own, as in {"date": "2026-01-05"}.
func appendValue(dst []byte, column sdk.Type, v sdk.Value) []byte {
	tag, plain := v.Type().String(), quote(v.String())
	switch t := v.Type(); {
	case v.IsNull():
		return append(dst, "null"...)
	case t == sdk.TypeBytes:
		plain = quote(hex.EncodeToString(v.Bytes()))
	case !utf8.Valid(v.Bytes()):
		return fmt.Appendf(dst, `{%q: "%x"}`, hexText, v.Bytes())
	case (t == sdk.TypeBool || isNumber(t)) && json.Valid(v.Bytes()):
		plain = v.String()
	}
	if back, err := readValue(column, json.RawMessage(plain)); err == nil && back.Equal(v) {
		return append(dst, plain...)
	}
	return fmt.Appendf(dst, `{%q: %s}`, tag, plain)
}

func isNumber(t sdk.Type) bool { return t == sdk.TypeInt || t == sdk.TypeDecimal || t == sdk.TypeFloat }

func quote(text string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	// A string always encodes.
	_ = encoder.Encode(text)
	return strings.TrimSuffix(b.String(), "\n")
}

// readValue undoes appendValue. raw is one JSON value.
func readValue(column sdk.Type, raw json.RawMessage) (sdk.Value, error) {
	switch raw[0] {
	case 'n':
		return sdk.Null(), nil
	case '{', '[':
		return readTagged(raw)
	case '"':
		return readString(column, raw)
	}
	t := column
	switch isBool := raw[0] == 't' || raw[0] == 'f'; {
	case column == sdk.TypeAbsent && isBool:
		t = sdk.TypeBool
	case column == sdk.TypeAbsent && sdk.Raw(sdk.TypeInt, raw).Check() == nil:
		t = sdk.TypeInt
	case column == sdk.TypeAbsent:
		t = sdk.TypeDecimal
	case column != sdk.TypeBool && !isNumber(column):
		return sdk.Value{}, fmt.Errorf("%s needs quotes, as the type is %s", raw, column)
	}
	v := sdk.Raw(t, raw)
	return v, v.Check()
}

func readString(t sdk.Type, raw json.RawMessage) (sdk.Value, error) {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return sdk.Value{}, err
	}
	switch t {
	case sdk.TypeAbsent:
		return sdk.Text(text), nil
	case sdk.TypeBytes:
		data, err := hex.DecodeString(text)
		if err != nil {
			return sdk.Value{}, errors.New(`bytes are written in hex, as in "00ff"`)
		}
		return sdk.Raw(t, data), nil
	}
	v := sdk.Raw(t, []byte(text))
	return v, v.Check()
}

func readTagged(raw json.RawMessage) (sdk.Value, error) {
	members, err := readObject(raw)
	if err == nil && len(members) == 1 && !bytes.ContainsAny(members[0].value[:1], "{[") {
		if members[0].name == hexText {
			v, err := readValue(sdk.TypeBytes, members[0].value)
			return sdk.Text(v.String()), err
		}
		if t, err := readType(members[0].name); err == nil {
			return readValue(t, members[0].value)
		}
	}
	return sdk.Value{}, errors.New(`an object gives a value its own type, as in {"date": "2026-01-05"}; JSON itself is written as a string`)
}

// anyType names the type of a column whose values each have their own.
const anyType = "any"

func typeName(t sdk.Type) string {
	if t <= sdk.TypeNull {
		return anyType
	}
	return t.String()
}

func readType(name string) (sdk.Type, error) {
	var names []string
	for t := sdk.TypeBool; t <= sdk.TypeJSON; t++ {
		if names = append(names, t.String()); name == t.String() {
			return t, nil
		}
	}
	if name == anyType {
		return sdk.TypeAbsent, nil
	}
	return 0, fmt.Errorf("%q is not a type; the types are %s and %s", name, strings.Join(names, ", "), anyType)
}

type member struct {
	name  string
	value json.RawMessage
}

// readObject returns the members of valid JSON, in the order written.
func readObject(raw []byte) ([]member, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("it must be an object")
	}
	var members []member
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		m := member{name: token.(string)}
		if err := decoder.Decode(&m.value); err != nil {
			return nil, err
		}
		if seen[m.name] {
			return nil, fmt.Errorf("%q is given twice", m.name)
		}
		members, seen[m.name] = append(members, m), true
	}
	return members, nil
}
