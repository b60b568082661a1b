package expr

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/sdk"
)

var listFunctions = map[string]function{
	"length":     {params: takes(anything), result: sdk.TypeInt, run: length},
	"split":      {params: takes(textual, textual), result: sdk.TypeJSON, run: split},
	"join":       {params: takes(textual, nested), result: sdk.TypeText, run: join},
	"jsondecode": {params: takes(textual), prepare: func([]*node) (operation, sdk.Type, error) { return jsonDecode, sdk.TypeAbsent, nil }},
	"jsonencode": {params: takes(anything), result: sdk.TypeJSON, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		out, err := e.appendJSON(e.out, a[0])
		return e.keep(sdk.TypeJSON, out), err
	}},
}

func list(members []*node) *node {
	n := collection(make([]string, len(members)), members, false)
	n.list = true
	return n
}

func object(names []string, members []*node) *node {
	n := collection(names, members, true)
	n.fields = make(map[string]*node, len(names))
	for i, name := range names {
		n.fields[name] = members[i]
	}
	return n
}

func collection(names []string, members []*node, named bool) *node {
	n := over(sdk.TypeJSON, members...)
	n.members = members
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		w := newWriter(e, named)
		for i := 0; i < len(members) && w.err == nil; i++ {
			v, err := members[i].eval(e)
			if err != nil {
				return v, err
			}
			w.add(names[i], v)
		}
		v, err := w.finish()
		return v, cmp.Or(err, e.spend(v))
	}
	return n
}

// written reports whether n is a list or an object whose members are known.
func (n *node) written() bool { return n.list || n.fields != nil }

// find returns a member of a written collection, or nil.
func (n *node) find(key sdk.Value) *node {
	if !n.list && !key.IsNull() {
		return n.fields[str(key)]
	}
	if i, ok := key.Int(); ok && i >= 0 && i < int64(len(n.members)) {
		return n.members[i]
	}
	return nil
}

func (n *node) lacks(key sdk.Value) error {
	const listed = 12
	switch {
	case n.list:
		return fmt.Errorf("a list of %d has nothing at %s", len(n.members), show(key))
	case len(n.fields) > listed:
		return fmt.Errorf("there is no %s among the keys; lookup() takes a default", show(key))
	}
	return fmt.Errorf("there is no %s among the keys %q", show(key), slices.Sorted(maps.Keys(n.fields)))
}

// index is from[key]. A key that the configuration's own collection lacks is an
// error; one that JSON in the data lacks is null.
func (c *compiler) index(from, key *node) (*node, error) {
	if from.written() && key.isConstant() {
		if found := from.find(key.value); found != nil {
			return found, nil
		}
		if c.guarded == 0 || !from.fixed {
			return nil, from.lacks(key.value)
		}
	}
	return c.pick(from, key, nil), c.expect(nested, from)
}

// pick is index, with a node for what is missing if fallback is not nil.
func (c *compiler) pick(from, key, fallback *node) *node {
	otherwise := cmp.Or(fallback, constant(sdk.Null()))
	n := over(sdk.TypeAbsent, from, key, otherwise)
	if from.written() {
		n.typ = common(append(slices.Clone(from.members), otherwise)...)
	}
	column := soleColumn(c.table, key.reads)
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		k, err := key.eval(e)
		switch {
		case err != nil:
			return k, err
		case k.IsNull():
			return otherwise.eval(e)
		case from.written():
			if found := cmp.Or(from.find(k), fallback); found != nil {
				return found.eval(e)
			}
			return k, &Error{Column: column, Err: from.lacks(k)}
		}
		v, err := from.eval(e)
		if err == nil && !v.IsNull() {
			if v, err = member(v, k); v.Type() != sdk.TypeAbsent {
				return v, err
			}
		}
		if err != nil {
			return v, err
		}
		return otherwise.eval(e)
	}
	return n
}

func length(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	doc := jsontext.Value(a[0].Bytes())
	switch t := a[0].Type(); {
	case t == sdk.TypeBytes:
		return e.int(int64(len(doc))), nil
	case t != sdk.TypeJSON:
		return strlen(e, a)
	case doc.Kind() != '[' && doc.Kind() != '{':
		return a[0], errors.New(show(a[0]) + " is not a list or an object")
	}
	var n int64
	err := walk(doc, func(sdk.Value, jsontext.Value) error {
		n++
		return nil
	})
	return e.int(n), err
}

func split(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	w := newWriter(e, false)
	for piece := range strings.SplitSeq(str(a[1]), str(a[0])) {
		w.add("", sdk.Text(piece))
	}
	return w.finish()
}

func join(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	out, between := e.out, ""
	err := eachItem(a[1], func(v sdk.Value) error {
		if !v.IsNull() {
			out, between = v.Append(append(out, between...)), str(a[0])
		}
		return e.fits(int64(len(out) - len(e.out)))
	})
	return e.keep(sdk.TypeText, out), err
}

func jsonDecode(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
	switch text := bytes.TrimSpace(a[0].Bytes()); {
	case len(text) == 0:
		return sdk.Null(), nil
	case !json.Valid(text) || validText(a[0]) != nil:
		return a[0], errors.New(show(a[0]) + " is not JSON")
	default:
		return fromJSON(text)
	}
}
