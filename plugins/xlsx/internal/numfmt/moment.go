package numfmt

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// layouts holds the symbols of a date that package time can show, and names those that it spells in English.
var (
	layouts = map[string]string{
		"y": "06", "yy": "06", "yyy": "2006", "yyyy": "2006", "m": "1", "mm": "01", "d": "2", "dd": "02", "s": "5", "ss": "05",
	}
	names = map[string]string{"mmm": "Jan", "mmmm": "January", "ddd": "Mon", "dddd": "Monday", "am/pm": "PM"}
	units = map[byte]time.Duration{'h': time.Hour, 'm': time.Minute, 's': time.Second}
)

func (s *section) moment(at time.Time, elapsed time.Duration) (string, bool) {
	// A spreadsheet rounds to the places of a second that it shows, and cuts off the rest.
	step := time.Second
	for _, p := range s.pieces {
		if p.symbol == "0" {
			step /= 10
		}
	}
	if step < time.Millisecond {
		return "", false
	}
	at, elapsed = at.Round(step), elapsed.Round(step)
	fraction := at.Format(".000")[1:]
	var out strings.Builder
	for i, p := range s.pieces {
		switch {
		case p.symbol == "" || p.symbol == "." || p.symbol == ",":
			out.WriteString(p.text)
		case p.symbol == "0":
			out.WriteByte(fraction[0])
			fraction = fraction[1:]
		case p.symbol[0] == '[':
			fmt.Fprintf(&out, "%0*d", len(p.symbol)-1, int64(elapsed/units[p.symbol[1]]))
		case p.symbol == "h" || p.symbol == "hh":
			fmt.Fprintf(&out, "%0*d", len(p.symbol), s.hour(at))
		case s.isMinute(i):
			fmt.Fprintf(&out, "%0*d", len(p.symbol), at.Minute())
		case p.symbol == "a/p" || p.symbol == "上午/下午":
			out.WriteString(strings.Split(p.text, "/")[at.Hour()/12])
		case layouts[p.symbol] != "":
			out.WriteString(at.Format(layouts[p.symbol]))
		case names[p.symbol] != "" && !s.foreign:
			out.WriteString(at.Format(names[p.symbol]))
		default:
			return "", false
		}
	}
	return strings.TrimSpace(out.String()), true
}

func (s *section) hour(at time.Time) int {
	if s.has("am/pm") || s.has("a/p") || s.has("上午/下午") {
		return (at.Hour()+11)%12 + 1
	}
	return at.Hour()
}

// isMinute reports whether piece i is an m that follows hours or precedes seconds. Any other is a month.
func (s *section) isMinute(i int) bool {
	if symbol := s.pieces[i].symbol; symbol != "m" && symbol != "mm" {
		return false
	}
	before := slices.Clone(s.pieces[:i])
	slices.Reverse(before)
	return firstUnit(before) == 'h' || firstUnit(s.pieces[i+1:]) == 's'
}

// firstUnit returns the letter of the first part of a date or a time among pieces, or 0.
func firstUnit(pieces []piece) byte {
	for _, p := range pieces {
		if symbol := strings.TrimPrefix(p.symbol, "["); symbol != "" && strings.IndexByte("ymdhs", symbol[0]) >= 0 {
			return symbol[0]
		}
	}
	return 0
}
