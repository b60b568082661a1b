package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

var dateFunctions = map[string]function{
	"year":      part(dated, time.Time.Year),
	"month":     part(dated, func(t time.Time) int { return int(t.Month()) }),
	"day":       part(dated, time.Time.Day),
	"weekday":   part(dated, func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
	"hour":      part(moment, time.Time.Hour),
	"minute":    part(moment, time.Time.Minute),
	"second":    part(moment, time.Time.Second),
	"dateadd":   {params: takes(dated, whole, textual), prepare: withUnit(sdk.TypeAbsent, dateAdd)},
	"datediff":  {params: takes(dated, dated, textual), prepare: withUnit(sdk.TypeInt, dateDiff)},
	"datetrunc": {params: takes(dated, textual), prepare: withUnit(sdk.TypeAbsent, dateTrunc)},
	"dateof":    portion(sdk.TypeDate),
	"timeof":    portion(sdk.TypeTime),
	"strftime":  {params: takes(textual, moment), prepare: formatter},
	"strptime":  {params: takes(textual, textual), prepare: parser},
	"inzone":    {params: takes(dated, textual), prepare: rezoner},
	"tounix":    {params: takes(dated), result: sdk.TypeInt, run: toUnix},
	"fromunix":  {params: takes(number), result: sdk.TypeTimestampTZ, run: fromUnix},
}

const (
	day = 24 * 60 * 60
	// allYears is more seconds than lie between any two dates that functions take.
	allYears = 10_000 * 366 * day
)

var errYears = errors.New("the result is outside the years 0 to 9999")

// instant returns a date or time on the clock of its own offset.
func instant(v sdk.Value) (time.Time, error) {
	at, ok := v.Time()
	if !ok {
		return at, errors.New(show(v) + " is not a day of the years 0 to 9999, or a time within one")
	}
	if _, fraction, _ := strings.Cut(str(v), "."); len(fraction)-len(strings.TrimLeft(fraction, "0123456789")) > 9 {
		return at, errors.New(show(v) + " is finer than a nanosecond")
	}
	return at, nil
}

func momentOf(t sdk.Type, at time.Time) (sdk.Value, error) {
	if at.Year() < 0 || at.Year() > 9999 {
		return sdk.Value{}, errYears
	}
	return sdk.Time(t, at), nil
}

func part(k kind, get func(time.Time) int) function {
	return function{params: takes(k), result: sdk.TypeInt, run: func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		at, err := instant(a[0])
		return e.int(int64(get(at))), err
	}}
}

func portion(t sdk.Type) function {
	return function{params: takes(dated), result: t, run: func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		at, err := instant(a[0])
		return sdk.Time(t, at), err
	}}
}

// A unit is a number of months or of seconds.
type unit struct{ months, seconds int64 }

var units = map[string]unit{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1},
	"week": {seconds: 7 * day}, "day": {seconds: day}, "hour": {seconds: 3600}, "minute": {seconds: 60}, "second": {seconds: 1},
}

// withUnit prepares a function whose first argument is a date, and whose last is a unit.
func withUnit(t sdk.Type, f func(e *Evaluator, at time.Time, u unit, a []sdk.Value) (sdk.Value, error)) func([]*node) (operation, sdk.Type, error) {
	return func(args []*node) (operation, sdk.Type, error) {
		name, err := fixedText(args[len(args)-1], "the unit")
		u, ok := units[strings.TrimSuffix(name, "s")]
		if err == nil && !ok {
			err = fmt.Errorf("%q is not year, quarter, month, week, day, hour, minute or second", name)
		}
		return func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
			at, err := instant(a[0])
			if err != nil {
				return a[0], err
			}
			return f(e, at, u, a)
		}, cmp.Or(t, args[0].typ), err
	}
}

// addMonths stops at the end of a shorter month.
func addMonths(at time.Time, months int64) time.Time {
	moved := at.AddDate(0, int(months), 0)
	if moved.Day() != at.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

func dateAdd(_ *Evaluator, at time.Time, u unit, a []sdk.Value) (sdk.Value, error) {
	t, n := a[0].Type(), intOf(a[1])
	switch most := allYears / (u.seconds + u.months*28*day); {
	case n > most || n < -most:
		return a[0], errYears
	case t == sdk.TypeDate && u.seconds%day != 0:
		return a[0], errors.New("a date has no time of day; use totimestamp() first")
	case u.months > 0:
		return momentOf(t, addMonths(at, n*u.months))
	}
	return momentOf(t, time.Unix(at.Unix()+n*u.seconds, int64(at.Nanosecond())).In(at.Location()))
}

// dateDiff counts the whole units from the first argument to the second.
func dateDiff(e *Evaluator, _ time.Time, u unit, a []sdk.Value) (sdk.Value, error) {
	t := max(a[0].Type(), a[1].Type())
	from, errFrom := e.instantAs(a[0], t)
	to, errTo := e.instantAs(a[1], t)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return a[0], err
	}
	sign := int64(1)
	if to = to.In(from.Location()); to.Before(from) {
		from, to, sign = to, from, -1
	}
	if u.months > 0 {
		months := int64(12*(to.Year()-from.Year()) + int(to.Month()-from.Month()))
		if addMonths(from, months).After(to) {
			months--
		}
		return e.int(sign * months / u.months), nil
	}
	seconds := to.Unix() - from.Unix()
	if to.Nanosecond() < from.Nanosecond() {
		seconds--
	}
	return e.int(sign * seconds / u.seconds), nil
}

func (e *Evaluator) instantAs(v sdk.Value, t sdk.Type) (time.Time, error) {
	v, err := e.Convert(v, t)
	if err != nil {
		return time.Time{}, err
	}
	return instant(v)
}

func dateTrunc(_ *Evaluator, at time.Time, u unit, a []sdk.Value) (sdk.Value, error) {
	year, month, date := at.Date()
	var seconds int64
	switch {
	case u.months > 0:
		month, date = month-(month-1)%time.Month(u.months), 1
	case u.seconds > day:
		date -= (int(at.Weekday()) + 6) % 7
	default:
		seconds = int64(at.Hour()*3600+at.Minute()*60+at.Second()) / u.seconds * u.seconds
	}
	return momentOf(a[0].Type(), time.Date(year, month, date, 0, 0, int(seconds), 0, at.Location()))
}

func datePattern(arg *node) (string, error) {
	pattern, err := fixedText(arg, "argument 1, the pattern,")
	switch {
	case err != nil:
		return "", err
	case !strings.Contains(pattern, "%"):
		return "", fmt.Errorf(`the pattern %q has no field; write one such as "%%Y-%%m-%%d %%H:%%M:%%S"`, pattern)
	case strings.Contains(pattern, "%Z") || strings.Contains(pattern, "%+"):
		return "", errors.New("a zone's short name, such as CST, means different zones in different places; use %z")
	}
	return pattern, nil
}

func formatter(args []*node) (operation, sdk.Type, error) {
	pattern, err := datePattern(args[0])
	return func(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
		at, err := instant(a[1])
		return e.keep(sdk.TypeText, strftime.AppendFormat(e.out, pattern, at)), err
	}, sdk.TypeText, err
}

// parser learns the pattern's type from what is left of a sample that goes through it.
func parser(args []*node) (operation, sdk.Type, error) {
	pattern, err := datePattern(args[0])
	if err != nil {
		return nil, 0, err
	}
	sample := time.Date(2011, 11, 22, 13, 14, 15, 0, time.FixedZone("", 3600))
	kept, err := strftime.Parse(pattern, strftime.Format(pattern, sample))
	_, offset := kept.Zone()
	t := sdk.TypeTimestamp
	switch {
	case err != nil:
		return nil, 0, fmt.Errorf("the pattern %q cannot be read by: %w", pattern, err)
	case kept.Year() == 0 && kept.YearDay() == 1 && offset == 0:
		t = sdk.TypeTime
	case kept.Year() == 0:
		return nil, 0, fmt.Errorf("the pattern %q has no year", pattern)
	case offset != 0:
		t = sdk.TypeTimestampTZ
	case kept.Hour()+kept.Minute()+kept.Second() == 0:
		t = sdk.TypeDate
	}
	return func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		text := strings.TrimSpace(str(a[1]))
		if text == "" {
			return sdk.Null(), nil
		}
		at, err := strftime.Parse(pattern, text)
		if v := sdk.Time(t, at); err == nil && v.Check() == nil {
			return v, nil
		}
		return a[1], fmt.Errorf("%s is not a %s of the form %q", convert.Quote(a[1].Bytes()), t, pattern)
	}, t, nil
}

// rezoner gives an instant the offset of a zone, and takes a wall clock to be in it.
func rezoner(args []*node) (operation, sdk.Type, error) {
	name, err := fixedText(args[1], "the zone")
	if err != nil || name == "" {
		return nil, 0, cmp.Or(err, errors.New("the zone is empty"))
	}
	zone, err := convert.New(convert.Options{Zone: name})
	return func(_ *Evaluator, a []sdk.Value) (sdk.Value, error) {
		zone.Reset()
		if a[0].Type() != sdk.TypeTimestampTZ {
			v, err := zone.To(a[0], sdk.TypeTimestampTZ)
			return v.Clone(), err
		}
		at, errAt := instant(a[0])
		local, errLocal := zone.To(a[0], sdk.TypeTimestamp)
		wall, errWall := instant(local)
		if err := cmp.Or(errAt, errLocal, errWall); err != nil {
			return a[0], err
		}
		return momentOf(sdk.TypeTimestampTZ, at.In(time.FixedZone("", int(wall.Unix()-at.Unix()))))
	}, sdk.TypeTimestampTZ, err
}

func toUnix(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	at, err := e.instantAs(a[0], sdk.TypeTimestampTZ)
	return e.int(at.Unix()), err
}

func fromUnix(e *Evaluator, a []sdk.Value) (sdk.Value, error) {
	text, negative := strings.CutPrefix(e.plain(a[0]), "-")
	digits, fraction := cutDigits(text, '.')
	if len(fraction) > 9 {
		return a[0], errors.New(show(a[0]) + " is finer than a nanosecond")
	}
	seconds, ok := readSmall(digits)
	nanos, _ := readSmall((fraction + "000000000")[:9])
	if !ok || seconds.units > allYears {
		return a[0], fmt.Errorf("%w; the argument is in seconds", errYears)
	}
	if negative {
		seconds.units, nanos.units = -seconds.units, -nanos.units
	}
	return momentOf(sdk.TypeTimestampTZ, time.Unix(seconds.units, nanos.units).UTC())
}
