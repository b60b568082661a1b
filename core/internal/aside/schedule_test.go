package aside

import (
	"testing"
	"time"
)

func TestScheduleBacksOff(t *testing.T) {
	orphans := map[string]bool{"child": true}
	for name, c := range map[string]struct {
		feed        string
		cost        time.Duration
		least, most int
	}{
		"by the clock alone":           {"", time.Millisecond, 10, 14},
		"rows of their own table":      {"child", time.Millisecond, 10, 14},
		"rows that are not parents":    {"other", time.Millisecond, 100, 135},
		"tries that take a long while": {"other", time.Minute, 1, 6},
	} {
		now := time.Unix(0, 0)
		s, tries := NewSchedule(now, false, true), 0
		s.Refused(now, orphans)
		for end := now.Add(time.Hour); now.Before(end); now = now.Add(time.Second) {
			if c.feed != "" {
				s.Fed([]string{c.feed})
			}
			if s.Start(now, false) {
				tries++
				now = now.Add(c.cost)
				s.Retried(now, c.cost, false, orphans)
			}
		}
		if tries < c.least || tries > c.most {
			t.Errorf("%s: %d tries in an hour", name, tries)
		}
		s.Fed([]string{"parent"})
		if !s.Start(now.Add(restFactor*c.cost), false) {
			t.Errorf("%s: a new feed starts no try", name)
		}
	}
}

func TestScheduleEndsASingleRun(t *testing.T) {
	now := time.Unix(0, 0)
	s := NewSchedule(now, true, true)
	if !s.Start(now, true) {
		t.Error("rows of an earlier run are not tried")
	}
	s.Retried(now, time.Second, false, map[string]bool{"ranks": false})
	if s.Start(now, true) {
		t.Error("they are tried again, though nothing has come")
	}
	s.Fed([]string{"ranks"})
	if !s.Start(now, true) {
		t.Error("rows that their own table may mend are not tried")
	}
}
