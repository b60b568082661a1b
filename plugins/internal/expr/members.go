package expr

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/sdk"
)

// Members visits those of a JSON object, or with no name those of a list. They borrow from doc.
func Members(doc jsontext.Value, visit func(name sdk.Value, member jsontext.Value) error) error {
	return walk(doc, visit)
}

// ValueOf returns a piece of JSON as an expression reads it: a scalar in its own type, and a list or an object as it is.
func ValueOf(raw jsontext.Value) (sdk.Value, error) { return fromJSON(raw) }
