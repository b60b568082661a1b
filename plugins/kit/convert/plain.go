package convert

import "github.com/xflow-etl/xflow/sdk"

// plainMoment is a shortcut for dates and timestamps as programs write them:
// 2026-01-05 and 2026-01-05 08:30:00.25, with a Z for an instant. It declines all else.
func (c *Converter) plainMoment(text []byte, t sdk.Type) (sdk.Value, bool) {
	const dateSize = len("2026-01-05")
	switch {
	case t == sdk.TypeDate:
		return sdk.Raw(t, text), len(text) == dateSize && plainDate(text)
	case (t != sdk.TypeTimestamp && t != sdk.TypeTimestampTZ) || len(text) <= dateSize+1 || !plainDate(text):
		return sdk.Value{}, false
	}
	clock := text[dateSize+1:]
	if t == sdk.TypeTimestampTZ {
		if clock[len(clock)-1] != 'Z' {
			return sdk.Value{}, false
		}
		clock = clock[:len(clock)-1]
	}
	if ok := plainClock(clock); !ok || text[dateSize] != ' ' {
		return sdk.Raw(t, text), ok && text[dateSize] == 'T'
	}
	return c.keep(t, append(append(append(c.out, text[:dateSize]...), 'T'), text[dateSize+1:]...)), true
}

// two returns the number that two digits spell, or one that fits no field.
func two(text []byte) int {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return 100
	}
	return int(text[0]-'0')*10 + int(text[1]-'0')
}

func plainDate(text []byte) bool {
	century, year := two(text), two(text[2:])
	m := moment{year: century*100 + year, month: two(text[5:]), day: two(text[8:])}
	return century < 100 && year < 100 && text[4] == '-' && text[7] == '-' && m.onCalendar()
}

func plainClock(text []byte) bool {
	const size = len("08:30:00")
	if len(text) < size || two(text) > 23 || text[2] != ':' || two(text[3:]) > 59 || text[5] != ':' || two(text[6:]) > 59 {
		return false
	}
	s := scanner(text[size:])
	return len(s) == 0 || (s.char('.') && len(s.digits()) > 0 && len(s) == 0 && text[len(text)-1] != '0')
}
