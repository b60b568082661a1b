package sdk

import (
	"encoding/json"
	"strconv"
	"strings"
)

func (v Value) wellFormed() bool {
	s := v.text
	infinite := s == "Infinity" || s == "-Infinity"
	switch v.typ {
	case TypeAbsent, TypeNull:
		return s == ""
	case TypeBool:
		return s == "true" || s == "false"
	case TypeInt:
		_, fits := v.Int()
		return v.numeric || (fits && s != "-0" && isWhole(strings.TrimPrefix(s, "-")))
	case TypeDecimal:
		return isDecimal(s) || infinite || s == "NaN"
	case TypeFloat:
		// One so short cannot be out of range.
		if len(s) < 300 && isDecimal(s) {
			return true
		}
		_, err := strconv.ParseFloat(s, 64)
		return v.numeric || (err == nil && strings.Trim(s, "0123456789+-.e") == "") || infinite || s == "NaN"
	case TypeText, TypeBytes:
		return true
	case TypeDate:
		return isDate(s) || infinite
	case TypeTime:
		return isClock(strings.TrimPrefix(s, "-"))
	case TypeTimestamp:
		return isTimestamp(s) || infinite
	case TypeTimestampTZ:
		if rest, utc := strings.CutSuffix(s, "Z"); utc || len(s) < 6 || infinite {
			return (utc && isTimestamp(rest)) || infinite
		}
		zone := s[len(s)-6:]
		return (zone[0] == '+' || zone[0] == '-') && upTo(zone[1:3], "23") && zone[3] == ':' && upTo(zone[4:], "59") && isTimestamp(s[:len(s)-6])
	case TypeJSON:
		return json.Valid(v.Bytes())
	}
	return false
}

func isDigits(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}

func isWhole(s string) bool { return isDigits(s) && (s[0] != '0' || len(s) == 1) }

func isDecimal(s string) bool {
	whole, fraction, dotted := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return isWhole(whole) && (!dotted || isDigits(fraction))
}

// upTo reports whether s is two digits, and no more than most.
func upTo(s, most string) bool { return len(s) == 2 && isDigits(s) && s <= most }

func isDate(s string) bool {
	s = strings.TrimPrefix(s, "-")
	n := len(s) - 6
	return n >= 4 && isDigits(s[:n]) && s[n] == '-' && upTo(s[n+1:n+3], "12") && s[n+3] == '-' && upTo(s[n+4:], "31")
}

func isClock(s string) bool {
	s, fraction, dotted := strings.Cut(s, ".")
	n := len(s) - 6
	return n >= 2 && isDigits(s[:n]) && s[n] == ':' && upTo(s[n+1:n+3], "59") && s[n+3] == ':' && upTo(s[n+4:], "59") &&
		(!dotted || (isDigits(fraction) && !strings.HasSuffix(fraction, "0")))
}

func isTimestamp(s string) bool {
	date, clock, _ := strings.Cut(s, "T")
	return isDate(date) && isClock(clock) && clock[2] == ':' && upTo(clock[:2], "23")
}
