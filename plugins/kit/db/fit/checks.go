package fit

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Range takes ints from least to most.
func Range(least, most int64) tables.Check {
	return func(v sdk.Value) error {
		if n, _ := v.Int(); n < least || n > most {
			return fmt.Errorf("is outside the column's range, %d to %d", least, most)
		}
		return nil
	}
}

// IsFinite reports whether a number, date or timestamp is neither NaN nor an infinity.
func IsFinite(v sdk.Value) bool {
	text := v.Bytes()
	return text[len(text)-1] != 'y' && text[0] != 'N'
}

// Finite refuses NaN and the infinities.
func Finite(v sdk.Value) error {
	if !IsFinite(v) {
		return errors.New("cannot be held by this column")
	}
	return nil
}

// Digits takes decimals of at most precision digits, scale of them after the
// point. A negative scale asks for as many zeros before it.
func Digits(precision, scale int) tables.Check {
	return func(v sdk.Value) error {
		if !IsFinite(v) || surelyFits(v.Bytes(), precision, scale) {
			return nil
		}
		whole, fraction, _ := bytes.Cut(bytes.TrimLeft(v.Bytes(), "-0"), []byte("."))
		fraction = bytes.TrimRight(fraction, "0")
		switch zeros := len(whole) - len(bytes.TrimRight(whole, "0")); {
		case len(fraction) > max(scale, 0) || (len(whole) > 0 && zeros < -scale):
			return fmt.Errorf("would be rounded: the column keeps %d digits after the point", scale)
		case len(whole) > max(precision-scale, 0):
			return fmt.Errorf("is too large: the column keeps %d digits before the point", precision-scale)
		}
		return nil
	}
}

// surelyFits reports whether a decimal fits even if its sign and all its zeros count as digits.
func surelyFits(text []byte, precision, scale int) bool {
	point := slices.Index(text, '.')
	if point < 0 {
		return scale >= 0 && len(text) <= precision-scale
	}
	return point <= precision-scale && len(text)-point-1 <= scale
}

// Single takes the floats that 32 bits hold, or that are the shortest text of one.
func Single(v sdk.Value) error {
	f, _ := v.Float()
	if narrow := float32(f); float64(narrow) == f || math.IsNaN(f) || Widen(narrow) == f {
		return nil
	}
	return errors.New("would be rounded: the column is a float of 32 bits")
}

// Widen returns the float that prints as f does, so that 0.1 stays 0.1.
func Widen(f float32) float64 {
	var room [24]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], float64(f), 'e', -1, 32)), 64)
	return wide
}

// Length takes text of at most that many characters.
func Length(most int) tables.Check {
	return func(v sdk.Value) error {
		if text := v.Bytes(); len(text) > most && utf8.RuneCount(text) > most {
			return fmt.Errorf("is longer than the column's %d characters", most)
		}
		return nil
	}
}

// Size takes values of at most that many bytes.
func Size(most int) tables.Check {
	return func(v sdk.Value) error {
		if len(v.Bytes()) > most {
			return fmt.Errorf("is longer than the column's %d bytes", most)
		}
		return nil
	}
}

// Unicode takes text that is UTF-8.
func Unicode(v sdk.Value) error {
	if !utf8.Valid(v.Bytes()) {
		return errors.New("is not UTF-8")
	}
	return nil
}

// Seconds takes times and timestamps with at most that many digits in a second's fraction.
func Seconds(digits int) tables.Check {
	return func(v sdk.Value) error {
		point := bytes.IndexByte(v.Bytes(), '.')
		if point < 0 {
			return nil
		}
		if rest := v.Bytes()[point+1:]; len(rest) > digits && len(bytes.TrimLeft(rest[:digits+1], "0123456789")) == 0 {
			return fmt.Errorf("would be rounded: the column keeps %d digits of a second's fraction", digits)
		}
		return nil
	}
}

// Calendar refuses dates and timestamps whose month or day is zero.
func Calendar(v sdk.Value) error {
	text := v.Bytes()[1:]
	// After the year comes "-MM-DD". Infinity has no dash there.
	dash := slices.Index(text, '-')
	if dash >= 0 && len(text) >= dash+6 && (string(text[dash+1:dash+3]) == "00" || string(text[dash+4:dash+6]) == "00") {
		return errors.New("is not a day of the calendar")
	}
	return nil
}

// Moment returns a value of a type of date or time from the text that SQL gives
// it, with a space before the clock and perhaps zeros to end a fraction. It
// appends the value's text to buffer.
func Moment(buffer []byte, t sdk.Type, text []byte) (sdk.Value, []byte) {
	start := len(buffer)
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	buffer = append(buffer, text...)
	if i := bytes.IndexByte(text, ' '); i >= 0 {
		buffer[start+i] = 'T'
		if t == sdk.TypeTimestampTZ {
			buffer = append(buffer, 'Z')
		}
	}
	return sdk.Raw(t, buffer[start:]), buffer
}
