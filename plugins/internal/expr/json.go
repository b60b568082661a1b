package expr

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/sdk"
)

// fromJSON returns a JSON scalar as a value of its own type, and a list or an object as it is.
func fromJSON(raw jsontext.Value) (sdk.Value, error) {
	switch raw.Kind() {
	case 'n':
		return sdk.Null(), nil
	case 't', 'f':
		return sdk.Bool(raw.Kind() == 't'), nil
	case '0':
		return readNumber(raw)
	case '"':
		text, err := jsontext.AppendUnquote(nil, raw)
		if err != nil {
			return sdk.Value{}, errors.New("a string in the JSON is not Unicode")
		}
		return sdk.Raw(sdk.TypeText, text), nil
	}
	return sdk.Raw(sdk.TypeJSON, raw), nil
}

// walk visits the members of a list, with no name, or of an object. They borrow from doc.
func walk(doc jsontext.Value, visit func(name sdk.Value, member jsontext.Value) error) error {
	shape := doc.Kind()
	if shape != '[' && shape != '{' {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(doc), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	next := func() (jsontext.Value, error) {
		raw, err := d.ReadValue()
		end := int(d.InputOffset())
		return doc[end-len(raw) : end], err
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' && d.PeekKind() != '}' {
		var name sdk.Value
		var raw jsontext.Value
		if raw, err = next(); err == nil && shape == '{' {
			if name, err = fromJSON(raw); err == nil {
				raw, err = next()
			}
		}
		if err == nil {
			err = visit(name, raw)
		}
	}
	return err
}

// eachItem visits the values of a list.
func eachItem(list sdk.Value, visit func(sdk.Value) error) error {
	if list.Type() != sdk.TypeJSON || jsontext.Value(list.Bytes()).Kind() != '[' {
		return errors.New(show(list) + " is not a list")
	}
	return walk(list.Bytes(), func(_ sdk.Value, raw jsontext.Value) error {
		v, err := fromJSON(raw)
		if err != nil {
			return err
		}
		return visit(v)
	})
}

// member returns what an object has under a name, or a list at a position. If
// there is nothing, the result is absent.
func member(doc, key sdk.Value) (sdk.Value, error) {
	if err := nested.check(doc); err != nil {
		return doc, err
	}
	at, numbered := key.Int()
	var found jsontext.Value
	err := walk(doc.Bytes(), func(name sdk.Value, raw jsontext.Value) error {
		if (name.IsNull() && numbered && at == 0) || (!name.IsNull() && str(name) == str(key)) {
			found = raw
		}
		at--
		return nil
	})
	if err != nil || found == nil {
		return sdk.Value{}, err
	}
	return fromJSON(found)
}

// constantJSON returns the node of a value from the scope.
func constantJSON(raw jsontext.Value) (*node, error) {
	v, err := fromJSON(raw)
	if err != nil || v.Type() != sdk.TypeJSON {
		return constant(v), err
	}
	var names []string
	var members []*node
	err = walk(raw, func(name sdk.Value, raw jsontext.Value) error {
		n, err := constantJSON(raw)
		names, members = append(names, name.String()), append(members, n)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case raw.Kind() == '[':
		return list(members), nil
	}
	return object(names, members), nil
}

// appendJSON writes numbers with their own digits, and as strings what JSON has no form for.
func (e *Evaluator) appendJSON(dst []byte, v sdk.Value) ([]byte, error) {
	switch {
	case v.IsNull():
		return append(dst, "null"...), nil
	case v.Type() == sdk.TypeText:
		out, err := jsontext.AppendQuote(dst, v.Bytes())
		if err != nil {
			return dst, fmt.Errorf("%s is not UTF-8, which JSON needs", show(v))
		}
		return out, nil
	}
	v, err := e.Convert(v, sdk.TypeJSON)
	return v.Append(dst), err
}

// A writer makes a JSON list or object, and keeps its first error. It has memory
// of its own, as members are evaluated while it is open.
type writer struct {
	e     *Evaluator
	out   []byte
	named bool
	err   error
}

func newWriter(e *Evaluator, named bool) *writer {
	if named {
		return &writer{e: e, out: []byte("{"), named: true}
	}
	return &writer{e: e, out: []byte("[")}
}

// add ignores name in a list.
func (w *writer) add(name string, v sdk.Value) {
	if w.err != nil {
		return
	}
	if len(w.out) > 1 {
		w.out = append(w.out, ',')
	}
	if w.named {
		w.out, w.err = w.e.appendJSON(w.out, sdk.Text(name))
		w.out = append(w.out, ':')
	}
	if w.err == nil {
		w.out, w.err = w.e.appendJSON(w.out, v)
	}
	if w.err == nil {
		w.err = w.e.fits(int64(len(w.out)))
	}
}

func (w *writer) finish() (sdk.Value, error) {
	if w.named {
		return sdk.Raw(sdk.TypeJSON, append(w.out, '}')), w.err
	}
	return sdk.Raw(sdk.TypeJSON, append(w.out, ']')), w.err
}
