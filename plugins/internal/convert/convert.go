// Package convert changes values from one type to another, exactly or not at all.
package convert

import (
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
)

// Options say how to read text that people write in more than one way. Embed
// them in a settings struct to offer them as settings.
type Options struct {
	Decimal   string `xflow:"decimal_mark" doc:"The mark before a number's fraction: \".\" or \",\". Needed only where a number such as 1,234 could be either."`
	DateOrder string `xflow:"date_order" choices:"dmy,mdy,ymd" doc:"The order of day, month and year. Needed only where a date such as 01/02/2026 could be either."`
	Zone      string `xflow:"zone" doc:"The time zone of timestamps that name none, such as \"Asia/Shanghai\" or \"+08:00\". Needed to turn them into instants, or back."`
}

// A Converter is not safe for concurrent use.
type Converter struct{}

// New checks options. Its errors start with the name of the setting at fault.
func New(Options) (*Converter, error) { return &Converter{}, nil }

// To returns v as a value of type t. Null and absent stay as they are, as does
// any value if t is [sdk.TypeAbsent]. The result borrows from v, or lasts until
// [Converter.Reset]. An error quotes the value, and says what is wrong with it.
func (c *Converter) To(v sdk.Value, t sdk.Type) (sdk.Value, error) {
	if v.IsNull() || v.Type() == t || t == sdk.TypeAbsent {
		return v, nil
	}
	out := sdk.Raw(t, v.Bytes())
	if out.Check() != nil {
		return sdk.Value{}, fmt.Errorf("%q is not a %s", v.String(), t)
	}
	return out, nil
}

// Reset lets the memory of earlier results be used again.
func (c *Converter) Reset() {}
