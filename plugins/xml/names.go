package xml

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// encodeName makes any name an XML name, as SQL/XML does: "unit price" becomes
// unit_x0020_price. A byte that is not UTF-8 has two digits, and no name is _x_.
func encodeName(name string) string {
	if name == "" {
		return "_x_"
	}
	var out []byte
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, "_x%02X_", name[i])
		case r > 0xffff:
			out = fmt.Appendf(out, "_x%06X_", r)
		case !fitsName(r, i == 0) || strings.HasPrefix(name[i:], "_x"):
			out = fmt.Appendf(out, "_x%04X_", r)
		default:
			out = utf8.AppendRune(out, r)
		}
		i += size
	}
	return string(out)
}

// fitsName goes by encoding/xml, whose rules are the older and stricter ones that
// every library accepts.
func fitsName(r rune, first bool) bool {
	if r < utf8.RuneSelf {
		return inName[r] && r != ':' && (!first || r >= 'A')
	}
	prefix := "<a"
	if first {
		prefix = "<"
	}
	_, err := xml.NewDecoder(strings.NewReader(prefix + string(r) + "/>")).RawToken()
	return err == nil
}

var nameEscape = regexp.MustCompile(`_x(?:[0-9A-Fa-f]{4}|[0-9A-Fa-f]{6}|[0-9A-Fa-f]{8}|[89A-F][0-9A-F])_`)

// decodeName undoes encodeName.
func decodeName(name string) string {
	if name == "_x_" {
		return ""
	}
	return nameEscape.ReplaceAllStringFunc(name, func(escape string) string {
		digits := escape[2 : len(escape)-1]
		n, _ := strconv.ParseUint(digits, 16, 32)
		switch {
		case len(digits) == 2:
			return string([]byte{byte(n)})
		case utf8.ValidRune(rune(n)):
			return string(rune(n))
		}
		return escape
	})
}
