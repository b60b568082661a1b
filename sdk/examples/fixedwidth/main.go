// Command fixedwidth adds a data type: text files whose fields have fixed widths.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
)

type layout struct {
	Columns []string            `xflow:"columns,required" doc:"The fields' names, from left to right."`
	Widths  []int               `xflow:"widths,required" doc:"Their widths, in characters."`
	Types   map[string]sdk.Type `xflow:"types" doc:"The types of columns that are not text."`
}

// Validate runs under `xflow validate`. An error that starts with a setting's name is shown at that setting.
func (l layout) Validate() error {
	if len(l.Widths) != len(l.Columns) {
		return fmt.Errorf("widths: there are %d for %d columns", len(l.Widths), len(l.Columns))
	}
	for _, width := range l.Widths {
		if width < 1 || width > 1000 {
			return errors.New("widths: each must be from 1 to 1000")
		}
	}
	return nil
}

var (
	info = sdk.Info{Code: "fixed", Summary: "Lines of fixed-width fields.", Extension: "dat"}

	parse = sdk.NewParser(info, func(_ context.Context, env *sdk.Env, l layout) (sdk.Parser, error) {
		return parser{l, env}, nil
	})
	format = sdk.NewFormatter(info, func(_ context.Context, env *sdk.Env, l layout) (sdk.Formatter, error) {
		return formatter{l, env}, nil
	})
)

func main() { sdk.Serve(parse, format) }
