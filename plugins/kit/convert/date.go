package convert

import (
	"errors"
	"strings"
	"time"
)

var (
	errOrder     = errors.New(`may have the day or the month first: set date_order to "dmy" or "mdy"`)
	errShortYear = errors.New("has a year of two digits: set date_order, which reads 69 to 99 as 19xx and 00 to 68 as 20xx")
)

// A date is three parts as written, before it is known which is which.
type date struct {
	parts [3]part
	// mark is what follows the first part, or 'y' for 年.
	mark     byte
	negative bool
}

// A part is a number, or a month's name, which has no width.
type part struct{ value, width int }

func (d *date) read(s *scanner) bool {
	if d.negative = s.char('-'); !s.atDigit() {
		skipWeekday(s)
	}
	start := *s
	if all := s.digits(); len(all) == 14 || (len(all) == 8 && (len(*s) == 0 || (*s)[0] != '-')) {
		d.parts = [3]part{{small(all[:4]), 4}, {small(all[4:6]), 2}, {small(all[6:8]), 2}}
		*s = start[8:]
		// 01022026 is not a day in the year 102.
		return all[0] == '1' || all[0] == '2'
	}
	*s = start
	for i := range d.parts {
		if !d.parts[i].read(s) {
			return false
		}
		if i == 2 {
			break
		}
		mark := readDateMark(s)
		if i == 0 {
			d.mark = mark
		} else if mark != d.mark && d.parts[0].width > 0 && d.parts[1].width > 0 {
			return false
		}
	}
	if d.mark == 'y' {
		s.spaces()
		s.word("日", "号", "일")
	}
	return true
}

func readDateMark(s *scanner) (mark byte) {
	if s.char('-') {
		return '-'
	}
	s.spaces()
	switch {
	case s.char('/'):
		mark = '/'
	case s.char('.'):
		mark = '.'
	case s.word("年", "月", "년", "월"):
		mark = 'y'
	}
	s.char(',')
	s.spaces()
	return mark
}

func (p *part) read(s *scanner) bool {
	if digits := s.digits(); len(digits) > 0 {
		if p.value, p.width = small(digits), len(digits); len(*s) > 0 && (*s)[0] > 'T' {
			s.word("st", "nd", "rd", "th")
		}
		return len(digits) <= 9
	}
	name := s.letters()
	for month := time.January; month <= time.December; month++ {
		if abbreviates(name, month.String()) {
			p.value = int(month)
			return true
		}
	}
	return false
}

func skipWeekday(s *scanner) {
	rest := *s
	name := rest.letters()
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(name, day.String()) {
			readDateMark(&rest)
			*s = rest
		}
	}
}

func abbreviates(short []byte, name string) bool {
	return len(short) >= 3 && len(short) <= len(name) && strings.EqualFold(string(short), name[:len(short)])
}

// arrange sets m's year, month and day. order is the date_order option.
func (d *date) arrange(m *moment, order string) (clue Clue, err error) {
	first, second, third := d.parts[0], d.parts[1], d.parts[2]
	year, month, day := third, second, first
	switch {
	case first.width >= 4 || d.mark == 'y' || (order == "ymd" && third.width < 4 && first.width > 0):
		year, day = first, third
	case first.width == 0:
		month, day = first, second
	case second.width == 0 || third.width != 4 && order == "":
	case order == "mdy":
		month, day = first, second
	case order == "dmy" || first.value == second.value:
	case first.value > 12:
		clue = DayFirst
	case second.value > 12:
		clue, month, day = MonthFirst, first, second
	case d.mark == '.':
		clue = Doubtful
	default:
		return Doubtful, errOrder
	}
	switch {
	case day.width == 0 || day.width > 2 || month.width > 2 || (year.width < 4 && year.width != 2) || (d.negative && first.width < 4):
		return 0, errForm
	case year.width > 4 && (first.width <= 4 || d.mark != '-'):
		return 0, errForm
	case year.width == 2 && order == "":
		return 0, errShortYear
	case year.width == 2:
		year.value = 1969 + (year.value+31)%100
	case d.negative:
		year.value = -year.value
	}
	m.year, m.month, m.day = year.value, month.value, day.value
	// MySQL's 0000-00-00 and 2020-05-00 are dates, in that spelling alone.
	unknown := m.day == 0 && m.month <= 12 && d.mark == '-' && first.width == 4 && month.width == 2 && day.width == 2
	if !unknown && !m.onCalendar() {
		if (order == "dmy" || order == "mdy") && first.width < 4 && m.month > 12 {
			return 0, errors.New(`does not agree with date_order = "` + order + `"`)
		}
		return 0, errCalendar
	}
	return clue, nil
}

func (m *moment) onCalendar() bool {
	return m.month >= 1 && m.month <= 12 && m.day >= 1 &&
		(m.day <= 28 || m.day <= time.Date(m.year, time.Month(m.month+1), 0, 0, 0, 0, 0, time.UTC).Day())
}
