package schedule

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Windows and bare containers have no zone files.

	cron "github.com/netresearch/go-cron"
)

const (
	// fields are crontab's, with its rule that either of two restricted days will do.
	fields = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom | cron.Descriptor | cron.Extended
	// searchYears passes the longest gap between two dates of one kind, such as fifth Mondays of February.
	searchYears = 50
	allHours    = 1<<24 - 1
	example     = `write minute, hour, day, month and weekday, as in "30 2 * * mon-fri"`
)

// A calendar is a cron expression in a zone.
//
// The library is only asked about readings of a clock, written as times in UTC. Given a
// zone, it would fire twice at a time that the end of summer time repeats.
type calendar struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

func newCalendar(expression, zone string) (*calendar, error) {
	location := time.Local
	if zone != "" {
		var err error
		location, err = time.LoadLocation(zone)
		if err != nil {
			return nil, fmt.Errorf(`zone: %q is not a time zone; give a name such as "Europe/Berlin" or "UTC"`, zone)
		}
	}
	if strings.Contains(expression, "TZ=") {
		return nil, fmt.Errorf("schedule: %q names a zone; give that as the setting zone", expression)
	}
	parsed, err := cron.MustNewParser(fields).WithMaxSearchYears(searchYears).Parse(strings.TrimSpace(expression))
	if err != nil {
		return nil, fmt.Errorf("schedule: %q: %w; %s", expression, err, example)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("schedule: %q names no times; set every for a period, or %s", expression, example)
	}
	spec.Location = time.UTC
	if spec.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("schedule: %q never comes, since no year has such a day", expression)
	}
	return &calendar{spec: spec, zone: location}, nil
}

// next returns the first time after last. A time that the clocks skip comes as they
// jump. One that they repeat comes once, unless the expression is for every hour.
func (c *calendar) next(last time.Time) time.Time {
	for from, after := last, c.passed(last); ; {
		start, end := c.period(from)
		offset := c.offset(from)
		at := c.spec.Next(after).Add(-offset)
		if at.Before(start) {
			return start
		}
		if end.IsZero() || at.Before(end) {
			return at.In(c.zone)
		}
		from = end
		after = c.readingBefore(end)
	}
}

// passed returns the reading of the clock up to which all times have come by t.
func (c *calendar) passed(t time.Time) time.Time {
	reading := t.UTC().Add(c.offset(t))
	start, _ := c.period(t)
	if before := c.readingBefore(start); before.After(reading) {
		return before
	}
	return reading
}

// readingBefore returns the reading up to which all times have come just before the clocks change.
func (c *calendar) readingBefore(change time.Time) time.Time {
	moment := change.Add(-time.Second)
	offset := c.offset(moment)
	if c.spec.Hour&allHours == allHours {
		offset = min(offset, c.offset(change))
	}
	return moment.UTC().Add(offset)
}

func (c *calendar) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// period returns a span around t in which the clocks do not change. Either end is zero if there is none.
func (c *calendar) period(t time.Time) (start, end time.Time) {
	start, end = t.In(c.zone).ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// ZoneBounds ends a leap year a day early.
		end = end.Add(24 * time.Hour)
	}
	return start, end
}
