package convert

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"
	_ "time/tzdata" // Windows and bare containers have no zone files; this costs nothing until a zone is named.

	"github.com/xflow-etl/xflow/sdk"
)

var (
	errNoZone   = errors.New("names no time zone: set zone to say which it is in")
	errHasZone  = errors.New("has a time zone: use the type timestamptz, or set zone to say whose clock to keep")
	errHasClock = errors.New("has a time of day, which a date cannot hold")
	errCalendar = errors.New("is not a day of the calendar")
)

// A moment is a date, a time or both. Unlike a [time.Time], it holds a fraction
// of any length, and the zero months and days of MySQL.
type moment struct {
	year, month, day     int
	hour, minute, second int
	fraction             []byte
	// negative is for a time alone.
	negative bool
	zoned    bool
	// offset is in seconds east of UTC.
	offset int
}

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	var m moment
	if s := scanner(name); m.readOffset(&s) && m.zoned && len(s) == 0 {
		return time.FixedZone(name, m.offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf(`zone: %q is not a name such as "Asia/Shanghai" or an offset such as "+08:00"`, name)
	}
	return zone, nil
}

func (c *Converter) readMoment(text []byte, t sdk.Type) (v sdk.Value, clue Clue, err error) {
	var m moment
	s := scanner(text)
	if t == sdk.TypeTime {
		if m.negative = s.char('-'); !m.readClock(&s, false) || len(s) > 0 {
			return v, 0, errForm
		}
		return c.keep(t, m.appendClock(c.out)), 0, nil
	}
	if v, ok := infinity(text, t); ok {
		return v, 0, nil
	}
	var d date
	if !d.read(&s) || !m.readRest(&s) {
		return v, 0, errForm
	}
	if clue, err = d.arrange(&m, c.order); err != nil {
		return v, clue, err
	}
	if m.hour == 24 {
		if t == sdk.TypeDate {
			return v, clue, errHasClock
		} else if m.day == 0 {
			return v, clue, errCalendar
		}
		m.set(time.Date(m.year, time.Month(m.month), m.day+1, 0, 0, 0, 0, time.UTC))
	}
	if err = c.rezone(&m, t == sdk.TypeTimestampTZ); err != nil {
		return v, clue, err
	}
	out := m.appendDate(c.out)
	switch {
	case t == sdk.TypeTimestampTZ:
		out = m.appendOffset(m.appendClock(append(out, 'T')))
	case t == sdk.TypeTimestamp:
		out = m.appendClock(append(out, 'T'))
	case m.hour+m.minute+m.second+len(m.fraction) > 0:
		return v, clue, errHasClock
	}
	return c.keep(t, out), clue, nil
}

// rezone gives m an offset, or takes it away, by the converter's zone.
func (c *Converter) rezone(m *moment, zoned bool) error {
	switch {
	case m.day == 0 && (zoned || m.zoned):
		return errCalendar
	case m.zoned == zoned:
		return nil
	case c.zone == nil && zoned:
		return errNoZone
	case c.zone == nil:
		return errHasZone
	}
	wall := time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second, 0, time.UTC)
	if !zoned {
		m.set(wall.Add(-time.Duration(m.offset) * time.Second).In(c.zone))
		return nil
	}
	// The offsets of a day before and a day after are all that the clock can have had.
	offsetAt := func(seconds int) int {
		_, offset := wall.Add(time.Duration(seconds) * time.Second).In(c.zone).Zone()
		return offset
	}
	before, after := offsetAt(-86400), offsetAt(86400)
	switch early, late := offsetAt(-before) == before, offsetAt(-after) == after; {
	case early && late && before != after:
		return fmt.Errorf("comes twice in %s, as the clocks go back: give it an offset", c.zone)
	case early:
		m.offset = before
	case late:
		m.offset = after
	default:
		return fmt.Errorf("does not exist in %s, as the clocks go forward", c.zone)
	}
	if m.offset%60 != 0 {
		m.set(wall.Add(-time.Duration(m.offset) * time.Second))
		m.offset = 0
	}
	return nil
}

func (m *moment) set(at time.Time) {
	m.year, m.month, m.day = at.Year(), int(at.Month()), at.Day()
	m.hour, m.minute, m.second = at.Clock()
}

// readRest reads all that may follow a date.
func (m *moment) readRest(s *scanner) bool {
	if len(*s) == 0 {
		return true
	}
	if !s.char('T') && !s.char('t') {
		s.char(',')
		s.spaces()
		s.word("at ")
	}
	if !m.readClock(s, true) {
		return false
	}
	// 24:00 is the end of the day.
	if m.hour > 24 || (m.hour == 24 && m.minute+m.second+len(m.fraction) > 0) {
		return false
	}
	s.spaces()
	return m.readOffset(s) && len(*s) == 0
}

// readClock reads 8:30, 08:30:00.25, 8:30 PM, 8 pm and 下午8时30分; after a date, also 083000.
func (m *moment) readClock(s *scanner, dated bool) bool {
	var am, pm bool
	if !s.atDigit() {
		am, pm = s.word("上午", "凌晨"), s.word("下午", "晚上")
		s.spaces()
	}
	hour, minute, second := s.digits(), []byte(nil), []byte(nil)
	switch {
	case s.char(':'):
		if minute = s.digits(); s.char(':') {
			second = s.digits()
		}
		if len(minute) == 0 || (second != nil && len(second) == 0) {
			return false
		}
	case s.word("时", "時", "点"):
		minute = s.digits()
		s.word("分")
		second = s.digits()
	case dated && len(hour) == 6:
		hour, minute, second = hour[:2], hour[2:4], hour[4:]
	}
	if len(second) > 0 && (s.char('.') || s.char(',')) {
		m.fraction = bytes.TrimRight(s.digits(), "0")
	}
	if len(*s) > 0 && !am && !pm {
		s.word("秒")
		s.spaces()
		am, pm = s.word("am", "a.m."), s.word("pm", "p.m.")
	}
	s.word("秒")
	if len(hour) == 0 || len(hour) > 9 || len(minute) > 2 || len(second) > 2 || (minute == nil && am == pm) {
		return false
	}
	m.hour, m.minute, m.second = small(hour), small(minute), small(second)
	if am || pm {
		if m.hour > 12 || am == pm {
			return false
		}
		if m.hour %= 12; pm {
			m.hour += 12
		}
	}
	return m.minute < 60 && m.second < 60
}

// readOffset reads Z, UTC, +08, +0800, +08:00 and GMT+8, if one comes next.
func (m *moment) readOffset(s *scanner) bool {
	m.zoned = s.word("z", "utc", "gmt")
	west := s.char('-')
	if !west && !s.char('+') {
		return true
	}
	hours, minutes := s.digits(), []byte("00")
	if len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if s.char(':') {
		minutes = s.digits()
	}
	if len(hours) == 0 || len(hours) > 2 || len(minutes) != 2 || small(hours) > 23 || small(minutes) > 59 {
		return false
	}
	if m.zoned, m.offset = true, small(hours)*3600+small(minutes)*60; west {
		m.offset = -m.offset
	}
	return true
}

func appendTwo(dst []byte, n int) []byte {
	if n > 99 {
		return strconv.AppendInt(dst, int64(n), 10)
	}
	return append(dst, byte('0'+n/10), byte('0'+n%10))
}

func (m *moment) appendDate(dst []byte) []byte {
	year := m.year
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	dst = appendTwo(appendTwo(dst, year/100), year%100)
	return appendTwo(append(appendTwo(append(dst, '-'), m.month), '-'), m.day)
}

func (m *moment) appendClock(dst []byte) []byte {
	if m.negative {
		dst = append(dst, '-')
	}
	dst = appendTwo(append(appendTwo(append(appendTwo(dst, m.hour), ':'), m.minute), ':'), m.second)
	if len(m.fraction) > 0 {
		dst = append(append(dst, '.'), m.fraction...)
	}
	return dst
}

func (m *moment) appendOffset(dst []byte) []byte {
	sign, minutes := byte('+'), m.offset/60
	if minutes == 0 {
		return append(dst, 'Z')
	} else if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	return appendTwo(append(appendTwo(append(dst, sign), minutes/60), ':'), minutes%60)
}
