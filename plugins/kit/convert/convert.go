// Package convert changes values from one type to another, exactly or not at all.
//
// Most callers need [New], [Converter.To] and [Converter.Reset]. Text is read as
// people write it, and blank text is null in every type but text and bytes.
// Bytes and text convert by standard base64, in both directions, which is how
// files hold bytes; a database sink that wants another rule applies it first.
//
// A float stands for its shortest text, so 0.1 converts to a decimal and back.
package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

// Options say how to read text that people write in more than one way. Embed
// them in a settings struct to offer them as settings.
type Options struct {
	Decimal   string `xflow:"decimal_mark" doc:"The mark before a number's fraction: \".\" or \",\". Needed only where a number such as 1,234 could be either."`
	DateOrder string `xflow:"date_order" choices:"dmy,mdy,ymd" doc:"The order of day, month and year. Needed only where a date such as 01/02/2026 could be either."`
	Zone      string `xflow:"zone" doc:"The time zone of timestamps that name none, such as \"Asia/Shanghai\" or \"+08:00\". Needed to turn them into instants, or back."`
}

// A Clue is what one value shows about how its neighbours are written.
type Clue uint8

// The clues, as bits.
const (
	// Point and Comma name the decimal mark, as 7.5 and 1.234.567 do.
	Point Clue = 1 << iota
	Comma
	// DayFirst and MonthFirst give the order of a date, as 25/12/2026 does.
	DayFirst
	MonthFirst
	// Doubtful marks text that an option left unset could change. It was refused
	// (1,234 and 01/02/2026) or read as is customary (1.234 and 5.1.2026).
	Doubtful
)

// A Converter is not safe for concurrent use.
type Converter struct {
	// mark is '.', ',' or 0.
	mark  byte
	order string
	zone  *time.Location
	// out holds results until Reset; the others last for one call.
	out, folded, digits []byte
}

// New checks options. Its errors start with the name of the setting at fault.
func New(o Options) (*Converter, error) {
	c := &Converter{order: o.DateOrder}
	switch o.Decimal {
	case "":
	case ".", ",":
		c.mark = o.Decimal[0]
	default:
		return nil, fmt.Errorf(`decimal_mark: %q is not "." or ","`, o.Decimal)
	}
	switch o.DateOrder {
	case "", "dmy", "mdy", "ymd":
	default:
		return nil, fmt.Errorf(`date_order: %q is not "dmy", "mdy" or "ymd"`, o.DateOrder)
	}
	var err error
	c.zone, err = loadZone(o.Zone)
	return c, err
}

// Reset lets the memory of earlier results be used again.
func (c *Converter) Reset() { c.out = c.out[:0] }

// To returns v as a value of type t. Null and absent stay as they are, as does
// any value if t is [sdk.TypeAbsent]. The result borrows from v, or lasts until
// [Converter.Reset]. An error quotes the value, and says what is wrong with it.
func (c *Converter) To(v sdk.Value, t sdk.Type) (sdk.Value, error) {
	from := v.Type()
	if v.IsNull() || from == t || t == sdk.TypeAbsent {
		return v, nil
	}
	text := v.Bytes()
	if from == sdk.TypeText {
		out, _, err := c.Read(text, t)
		return out, err
	}
	out, err := c.change(from, text, t)
	return out, describe(text, t, err)
}

// Read is [Converter.To] for text, and also returns the clues in it, even with an error.
func (c *Converter) Read(text []byte, t sdk.Type) (v sdk.Value, clue Clue, err error) {
	if t == sdk.TypeText || t == sdk.TypeAbsent {
		return sdk.Raw(sdk.TypeText, text), 0, nil
	}
	if isNumber(t) {
		if clue, ok := plainNumber(text, t, c.mark); ok {
			return sdk.Raw(t, text), clue, nil
		}
	} else if v, ok := c.plainMoment(text, t); ok {
		return v, 0, nil
	}
	switch {
	case t == sdk.TypeBytes:
		v, err = c.decode(bytes.TrimSpace(text))
	case t == sdk.TypeJSON && json.Valid(text) && utf8.Valid(text):
		v = sdk.Raw(t, text)
	default:
		v, clue, err = c.readFolded(c.fold(text), t)
	}
	if err != nil {
		return sdk.Value{}, clue, describe(text, t, err)
	}
	return v, clue, nil
}

func (c *Converter) readFolded(s []byte, t sdk.Type) (sdk.Value, Clue, error) {
	switch {
	case len(s) == 0:
		return sdk.Null(), 0, nil
	case isNumber(t):
		return c.readNumber(s, t, c.mark)
	case isMoment(t):
		return c.readMoment(s, t)
	case t == sdk.TypeBool:
		v, err := readBool(s)
		return v, 0, err
	}
	return sdk.Value{}, 0, errForm
}

// change converts the text of a value that is neither text nor null.
func (c *Converter) change(from sdk.Type, text []byte, t sdk.Type) (v sdk.Value, err error) {
	switch {
	case from == sdk.TypeBytes && t == sdk.TypeText:
		return c.keep(t, base64.StdEncoding.AppendEncode(c.out, text)), nil
	case t == sdk.TypeText:
		return sdk.Raw(t, text), nil
	case t == sdk.TypeJSON:
		return c.toJSON(from, text), nil
	case from == sdk.TypeJSON:
		return c.fromJSON(bytes.TrimSpace(text), t)
	case from == sdk.TypeBool && isNumber(t):
		if text[0] == 't' {
			return sdk.Raw(t, []byte("1")), nil
		}
		return sdk.Raw(t, []byte("0")), nil
	case from == sdk.TypeFloat && t == sdk.TypeInt:
		return floatToInt(text)
	case isNumber(from) && isNumber(t):
		v, _, err = c.readNumber(text, t, '.')
	case isNumber(from) && t == sdk.TypeBool:
		if v, _, err = c.readNumber(text, sdk.TypeInt, '.'); err != nil {
			return v, errForm
		}
		return readBool(v.Bytes())
	case isMoment(from) && isMoment(t) && from != sdk.TypeTime && t != sdk.TypeTime:
		v, _, err = c.readMoment(text, t)
	default:
		err = fmt.Errorf("is of type %s, which does not convert to %s", from, t)
	}
	return v, err
}

func (c *Converter) toJSON(from sdk.Type, text []byte) sdk.Value {
	switch {
	case from == sdk.TypeBytes:
		return c.keep(sdk.TypeJSON, append(base64.StdEncoding.AppendEncode(append(c.out, '"'), text), '"'))
	case json.Valid(text):
		return sdk.Raw(sdk.TypeJSON, text)
	}
	return c.keep(sdk.TypeJSON, append(append(append(c.out, '"'), text...), '"'))
}

func (c *Converter) fromJSON(text []byte, t sdk.Type) (sdk.Value, error) {
	var inner string
	switch {
	case string(text) == "null":
		return sdk.Null(), nil
	case len(text) == 0 || text[0] == '{' || text[0] == '[':
		return sdk.Value{}, errForm
	case text[0] == 't' || text[0] == 'f':
		return c.To(sdk.Raw(sdk.TypeBool, text), t)
	case text[0] != '"':
		return c.change(sdk.TypeDecimal, text, t)
	case json.Unmarshal(text, &inner) != nil:
		return sdk.Value{}, errForm
	}
	return c.To(sdk.Text(inner), t)
}

func (c *Converter) decode(text []byte) (sdk.Value, error) {
	out, err := base64.StdEncoding.AppendDecode(c.out, text)
	if err != nil {
		return sdk.Value{}, errors.New("is not base64, which is how text holds bytes")
	}
	return c.keep(sdk.TypeBytes, out), nil
}

// keep returns, as a value, what was appended to c.out to make out.
func (c *Converter) keep(t sdk.Type, out []byte) sdk.Value {
	v := sdk.Raw(t, out[len(c.out):])
	c.out = out
	return v
}

func isNumber(t sdk.Type) bool { return t >= sdk.TypeInt && t <= sdk.TypeFloat }
func isMoment(t sdk.Type) bool { return t >= sdk.TypeDate && t <= sdk.TypeTimestampTZ }

// errForm says only that a value is not of the type asked for.
var errForm = errors.New("is not of that type")

// A valueError has the value at fault before its cause.
type valueError struct{ message string }

func (e *valueError) Error() string { return e.message }

func describe(text []byte, t sdk.Type, err error) error {
	var done *valueError
	switch {
	case err == nil || errors.As(err, &done):
		return err
	case !errors.Is(err, errForm):
		return &valueError{Quote(text) + " " + err.Error()}
	case t == sdk.TypeInt:
		return &valueError{Quote(text) + " is not an int"}
	case t == sdk.TypeJSON:
		return &valueError{Quote(text) + " is not JSON"}
	}
	return &valueError{Quote(text) + " is not a " + t.String()}
}

// Quote quotes text for a message, and cuts it short if it is long.
func Quote(text []byte) string {
	const most = 60
	if len(text) <= most {
		return strconv.Quote(string(text))
	}
	end := most
	for end > most-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end]) + "…")
}
