package sdk

import (
	"encoding/json"
	"strconv"
	"strings"
)

func (v Value) wellFormed() bool {
	s := v.text
	switch v.typ {
	case TypeAbsent, TypeNull:
		return s == ""
	case TypeBool:
		return s == "true" || s == "false"
	case TypeInt:
		return v.numeric || isInt(s)
	case TypeDecimal:
		return isDecimal(s) || isInfinity(s) || s == "NaN"
	case TypeFloat:
		return v.numeric || isFloat(s)
	case TypeText, TypeBytes:
		return true
	case TypeDate:
		rest, ok := cutDate(s)
		return (ok && rest == "") || isInfinity(s)
	case TypeTime:
		rest, ok := cutClock(strings.TrimPrefix(s, "-"))
		return ok && rest == ""
	case TypeTimestamp:
		rest, ok := cutTimestamp(s)
		return (ok && rest == "") || isInfinity(s)
	case TypeTimestampTZ:
		zone, ok := cutTimestamp(s)
		return (ok && isZone(zone)) || isInfinity(s)
	case TypeJSON:
		return json.Valid(v.Bytes())
	}
	return false
}

func isInfinity(s string) bool { return s == "Infinity" || s == "-Infinity" }

// countDigits returns how many s starts with.
func countDigits(s string) (n int) {
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return n
}

// cutWhole returns what follows a whole number, which may have a minus sign but no zero before it.
func cutWhole(s string) (rest string, ok bool) {
	s = strings.TrimPrefix(s, "-")
	n := countDigits(s)
	return s[n:], n == 1 || (n > 1 && s[0] != '0')
}

func isInt(s string) bool {
	if rest, ok := cutWhole(s); !ok || rest != "" || s == "-0" {
		return false
	}
	if len(s) <= surelyInt {
		return true
	}
	_, err := strconv.ParseInt(s, 10, 64)
	return err == nil
}

func isDecimal(s string) bool {
	rest, ok := cutWhole(s)
	return ok && (rest == "" || (len(rest) > 1 && rest[0] == '.' && countDigits(rest[1:]) == len(rest)-1))
}

func isFloat(s string) bool {
	// One so short cannot be out of range.
	if (len(s) < 300 && isDecimal(s)) || isInfinity(s) || s == "NaN" {
		return true
	}
	_, err := strconv.ParseFloat(s, 64)
	return err == nil && strings.Trim(s, "0123456789+-.e") == ""
}

// upTo reports whether two characters are digits, of a number that is no more than most.
func upTo(tens, ones, most byte) bool {
	return tens-'0' <= 9 && ones-'0' <= 9 && 10*(tens-'0')+ones-'0' <= most
}

// cutDate returns what follows a date.
func cutDate(s string) (rest string, ok bool) {
	s = strings.TrimPrefix(s, "-")
	year := countDigits(s)
	s = s[year:]
	if year < 4 || len(s) < 6 {
		return "", false
	}
	return s[6:], s[0] == '-' && upTo(s[1], s[2], 12) && s[3] == '-' && upTo(s[4], s[5], 31)
}

// cutClock returns what follows a time that is not negative.
func cutClock(s string) (rest string, ok bool) {
	hours := countDigits(s)
	s = s[hours:]
	if hours < 2 || len(s) < 6 || s[0] != ':' || !upTo(s[1], s[2], 59) || s[3] != ':' || !upTo(s[4], s[5], 59) {
		return "", false
	}
	fraction, dotted := strings.CutPrefix(s[6:], ".")
	if !dotted {
		return s[6:], true
	}
	n := countDigits(fraction)
	return fraction[n:], n > 0 && fraction[n-1] != '0'
}

// cutTimestamp returns what follows a timestamp.
func cutTimestamp(s string) (rest string, ok bool) {
	s, ok = cutDate(s)
	if !ok || len(s) < 4 || s[0] != 'T' || !upTo(s[1], s[2], 23) || s[3] != ':' {
		return "", false
	}
	return cutClock(s[1:])
}

func isZone(s string) bool {
	return s == "Z" || (len(s) == 6 && (s[0] == '+' || s[0] == '-') && upTo(s[1], s[2], 23) && s[3] == ':' && upTo(s[4], s[5], 59))
}

// surelyInt is how many digits always fit in 64 bits.
const surelyInt = 18

// shortNatural reads a few digits with no sign, several times as fast as [strconv.ParseInt].
func shortNatural(s string) (n int64, ok bool) {
	if s == "" || len(s) > surelyInt {
		return 0, false
	}
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + int64(digit)
	}
	return n, true
}
