package convert

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// maxExponent keeps a few bytes of text from becoming a huge decimal.
	maxExponent = 4096
	// floatDigits is how many digits always survive a float.
	floatDigits = 15
)

var (
	errMark     = errors.New(`may have a decimal mark or a thousands mark: set decimal_mark to "." or ","`)
	errFraction = errors.New("has a fraction, which an int cannot hold")
	errIntRange = errors.New("is too large for an int, which has 64 bits; a decimal holds any size")
	errInexact  = errors.New("cannot be held exactly by a float; a decimal holds every digit")
)

// plainNumber reports whether text is already in the form of t, and means that under mark.
func plainNumber(text []byte, t sdk.Type, mark byte) (Clue, bool) {
	s := scanner(text)
	negative := s.char('-')
	whole := s.digits()
	switch {
	case len(whole) == 0 || (whole[0] == '0' && len(whole) > 1):
		return 0, false
	case len(s) == 0 && t == sdk.TypeInt:
		return 0, len(whole) <= 18 && (!negative || whole[0] != '0')
	case len(s) == 0:
		return 0, t == sdk.TypeDecimal || len(whole) <= floatDigits
	case t == sdk.TypeInt || mark == ',' || !s.char('.'):
		return 0, false
	}
	fraction := s.digits()
	if len(s) > 0 || len(fraction) == 0 {
		return 0, false
	}
	if t == sdk.TypeFloat && (len(whole)+len(fraction) > floatDigits || fraction[len(fraction)-1] == '0' || bytes.HasPrefix(fraction, []byte("00000"))) {
		return 0, false
	}
	if mark == 0 && len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0' {
		return Doubtful, true
	}
	return Point, true
}

// A number is its digits, of which the last scale follow the point.
type number struct {
	negative bool
	digits   []byte
	scale    int
}

func (c *Converter) readNumber(s []byte, t sdk.Type, mark byte) (v sdk.Value, clue Clue, err error) {
	if t != sdk.TypeInt {
		if v, ok := infinity(s, t); ok {
			return v, 0, nil
		} else if oneOf(s, "nan") {
			return sdk.Raw(t, []byte("NaN")), 0, nil
		}
	}
	var n number
	s, n.negative = cutSign(s)
	s, exponent, err := cutExponent(s)
	if err != nil {
		return v, 0, err
	}
	point, clue := findMark(s, exponent != nil)
	switch {
	case mark != 0:
		clue &^= Doubtful
	case clue == Doubtful && (point == ',' || t == sdk.TypeInt):
		err = errMark
		fallthrough
	default:
		mark = point
	}
	if !c.split(&n, s, mark) {
		if c.split(&n, s, point) {
			return v, 0, errors.New("does not agree with decimal_mark = " + strconv.Quote(string(mark)))
		}
		return v, 0, errForm
	} else if err != nil {
		return v, clue, err
	}
	if exponent != nil {
		shift, _ := strconv.Atoi(string(exponent))
		n.scale -= shift
	}
	switch t {
	case sdk.TypeInt:
		v, err = c.intOf(n)
	case sdk.TypeFloat:
		v, err = c.floatOf(n)
	default:
		v = c.keep(t, n.append(c.out))
	}
	return v, clue, err
}

// cutSign also knows the two ways of accounts, (5) and 5-.
func cutSign(s []byte) (rest []byte, negative bool) {
	switch last := len(s) - 1; {
	case s[0] == '-' || s[0] == '+':
		return bytes.TrimSpace(s[1:]), s[0] == '-'
	case s[0] == '(' && s[last] == ')':
		return bytes.TrimSpace(s[1:last]), true
	case s[last] == '-':
		return bytes.TrimSpace(s[:last]), true
	}
	return s, false
}

func cutExponent(s []byte) (rest, exponent []byte, err error) {
	i := max(bytes.IndexByte(s, 'e'), bytes.IndexByte(s, 'E'))
	if i < 0 {
		return s, nil, nil
	}
	if shift, err := strconv.Atoi(string(s[i+1:])); err != nil {
		return nil, nil, errForm
	} else if shift > maxExponent || shift < -maxExponent {
		return nil, nil, errors.New("has an exponent beyond " + strconv.Itoa(maxExponent))
	}
	return s[:i], s[i+1:], nil
}

// findMark returns the decimal mark that s has, or would have, by its own evidence.
func findMark(s []byte, scientific bool) (byte, Clue) {
	at := max(bytes.LastIndexByte(s, '.'), bytes.LastIndexByte(s, ','))
	if at < 0 {
		return '.', 0
	}
	repeated := bytes.IndexByte(s, s[at]) < at
	switch {
	case !repeated && !scientific && len(s)-at == 4 && at >= 1 && at <= 3 && s[0] != '0':
		return s[at], Doubtful
	case (s[at] == '.') != repeated:
		return '.', Point
	}
	return ',', Comma
}

// split fills in n's digits and scale. Thousands marks must be of one kind, and
// in threes, or as in 12,34,567.
func (c *Converter) split(n *number, text []byte, mark byte) bool {
	s := scanner(text)
	group := s.digits()
	c.digits = append(c.digits[:0], group...)
	if len(s) > 0 && s[0] != mark {
		thousands := s[0]
		if len(group) == 0 || len(group) > 3 || group[0] == '0' || bytes.IndexByte([]byte(".,' "), thousands) < 0 {
			return false
		}
		for s.char(thousands) {
			if group = s.digits(); len(group) != 3 && (len(group) != 2 || thousands != ',') {
				return false
			}
			c.digits = append(c.digits, group...)
		}
		if len(group) != 3 {
			return false
		}
	}
	if n.scale = 0; s.char(mark) {
		fraction := s.digits()
		c.digits, n.scale = append(c.digits, fraction...), len(fraction)
	}
	n.digits = bytes.TrimLeft(c.digits, "0")
	return len(s) == 0 && len(c.digits) > 0
}

// append writes n in the form of a decimal, with the zeros that end its fraction.
func (n number) append(dst []byte) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	whole := min(max(len(n.digits)-n.scale, 0), len(n.digits))
	if dst = append(dst, n.digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	} else {
		dst = appendZeros(dst, -n.scale)
	}
	if n.scale > 0 {
		dst = append(appendZeros(append(dst, '.'), n.scale-len(n.digits)), n.digits[whole:]...)
	}
	return dst
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, '0')
	}
	return dst
}

// reduced returns n with no zero at the end of its digits.
func (n number) reduced() number {
	digits := bytes.TrimRight(n.digits, "0")
	if len(digits) == 0 {
		return number{negative: n.negative}
	}
	return number{n.negative, digits, n.scale - (len(n.digits) - len(digits))}
}

func (c *Converter) intOf(n number) (sdk.Value, error) {
	if n = n.reduced(); n.scale > 0 {
		return sdk.Value{}, errFraction
	}
	n.negative = n.negative && len(n.digits) > 0
	v := c.keep(sdk.TypeInt, n.append(c.out))
	if _, fits := v.Int(); !fits {
		return sdk.Value{}, errIntRange
	}
	return v, nil
}

// floatOf returns the float that prints as n, at its shortest or to as many digits as n has.
func (c *Converter) floatOf(n number) (sdk.Value, error) {
	var room [40]byte
	n = n.reduced()
	text := strconv.AppendInt(append(append(append(room[:0], '0'), n.digits...), 'e'), int64(-n.scale), 10)
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || (f == 0 && len(n.digits) > 0) {
		return sdk.Value{}, errors.New("is out of the range of a float")
	}
	printsAs := func(precision int) bool {
		mantissa, _, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', precision, 64), []byte("e"))
		return mantissa[0] == n.digits[0] && bytes.Equal(mantissa[min(2, len(mantissa)):], n.digits[1:])
	}
	if safe := f == 0 || (len(n.digits) <= floatDigits && f > 1e-300); !safe && !printsAs(-1) && !printsAs(len(n.digits)-1) {
		return sdk.Value{}, errInexact
	}
	if n.negative {
		f = -f
	}
	return c.keep(sdk.TypeFloat, sdk.Float(f).Append(c.out)), nil
}

// floatToInt takes the float's own value, which past 2^53 is not its shortest text.
func floatToInt(text []byte) (sdk.Value, error) {
	switch f, err := strconv.ParseFloat(string(text), 64); {
	case err != nil || math.IsNaN(f) || math.IsInf(f, 0):
		return sdk.Value{}, errForm
	case f != math.Trunc(f):
		return sdk.Value{}, errFraction
	case f < math.MinInt64 || f >= -math.MinInt64:
		return sdk.Value{}, errIntRange
	default:
		return sdk.Int(int64(f)), nil
	}
}
