// Package schedule says when repeated work is due, by the settings every, schedule and zone.
//
// It keeps nothing: the caller stores when the work last began. So however many runs
// were missed while xflow was down, one is due, and the next is counted from that one.
package schedule

import (
	"context"
	"errors"
	"time"
)

const (
	// mostEarly is how long before its time a single run may start the work. A job that is
	// run with the same period as the work would otherwise often miss it by a moment.
	mostEarly = time.Minute
	// longestNap bounds how late a sleep ends after the clock is set or the machine is suspended.
	longestNap = time.Minute
)

// A Schedule is a period, or a cron expression in a zone. The zero Schedule is never due.
type Schedule struct {
	every    time.Duration
	calendar *calendar
}

// New reads the settings every, schedule and zone, any of which may be zero. The default
// zone is the machine's. An error starts with the name of the setting at fault.
func New(every time.Duration, expression, zone string) (Schedule, error) {
	switch {
	case every < 0:
		return Schedule{}, errors.New("every: must not be negative")
	case every > 0 && expression != "":
		return Schedule{}, errors.New("schedule: give either it or every")
	case expression == "" && zone != "":
		return Schedule{}, errors.New("zone: has no effect without schedule")
	case expression == "":
		return Every(every), nil
	}
	c, err := newCalendar(expression, zone)
	return Schedule{calendar: c}, err
}

// Every returns the schedule that is due a period after each run began.
func Every(period time.Duration) Schedule { return Schedule{every: period} }

// IsZero reports whether s is never due.
func (s Schedule) IsZero() bool { return s == Schedule{} }

// Next returns when work that last began at last is due again, or the zero time if it never is.
func (s Schedule) Next(last time.Time) time.Time {
	switch {
	case s.calendar != nil:
		return s.calendar.next(last)
	case s.every > 0:
		return last.Add(s.every)
	}
	return time.Time{}
}

// Due reports whether work that last began at last should begin now.
func (s Schedule) Due(last, now time.Time) bool {
	return !s.IsZero() && !now.Before(s.Next(last))
}

// DueOnce is [Schedule.Due] for `xflow run --once`, which cannot wait, and so may begin up
// to a minute early, or a tenth of the period if that is less. It also returns the time that is next.
func (s Schedule) DueOnce(last, now time.Time) (due bool, next time.Time) {
	if s.IsZero() {
		return false, time.Time{}
	}
	next = s.Next(last)
	if s.isNear(next, last) {
		// The last run began early, and was the one for that time.
		next = s.Next(next)
	}
	return s.isNear(next, now), next
}

// isNear reports whether a single run at now may do the work that is due at a time.
func (s Schedule) isNear(due, now time.Time) bool {
	period := s.Next(due).Sub(due)
	return due.Sub(now) <= min(period/10, mostEarly)
}

// Wait returns true once work that last began at last is due, and false if ctx ends first.
func (s Schedule) Wait(ctx context.Context, last time.Time) bool {
	if s.IsZero() {
		<-ctx.Done()
		return false
	}
	// Without its monotonic reading, it is compared by the clock that [Schedule.Due] uses.
	next := s.Next(last).Round(0)
	for time.Now().Before(next) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(time.Until(next), longestNap)):
		}
	}
	return true
}
