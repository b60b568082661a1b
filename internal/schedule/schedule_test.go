package schedule

import (
	"context"
	"strings"
	"testing"
	"time"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func cronIn(t *testing.T, expression, zone string) Schedule {
	t.Helper()
	s, err := New(0, expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNext(t *testing.T) {
	const berlin = "Europe/Berlin"
	for name, c := range map[string]struct{ expression, zone, times string }{
		"a skipped time":           {"30 2 * * *", berlin, "2026-03-28T02:30:00+01:00 2026-03-29T03:00:00+02:00 2026-03-30T02:30:00+02:00"},
		"two skipped times":        {"0,30 2 * * *", berlin, "2026-03-28T02:30:00+01:00 2026-03-29T03:00:00+02:00 2026-03-30T02:00:00+02:00"},
		"a repeated time":          {"30 2 * * *", berlin, "2026-10-24T02:30:00+02:00 2026-10-25T02:30:00+02:00 2026-10-26T02:30:00+01:00"},
		"from a repeated hour":     {"30 2 * * *", berlin, "2026-10-25T02:10:00+01:00 2026-10-26T02:30:00+01:00"},
		"every hour in autumn":     {"30 * * * *", berlin, "2026-10-25T01:30:00+02:00 2026-10-25T02:30:00+02:00 2026-10-25T02:30:00+01:00 2026-10-25T03:30:00+01:00"},
		"every hour in spring":     {"0 * * * *", berlin, "2026-03-29T01:00:00+01:00 2026-03-29T03:00:00+02:00 2026-03-29T04:00:00+02:00"},
		"a skipped midnight":       {"@daily", "America/Santiago", "2026-09-05T00:00:00-04:00 2026-09-06T01:00:00-03:00 2026-09-07T00:00:00-03:00"},
		"a change of half an hour": {"15 2 * * *", "Australia/Lord_Howe", "2026-10-03T02:15:00+10:30 2026-10-04T02:30:00+11:00 2026-10-05T02:15:00+11:00"},
		"a leap year's end":        {"0 12 * * *", berlin, "2040-12-30T12:00:00+01:00 2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		"a rare day":               {"0 0 29 2 *", berlin, "2096-02-29T00:00:00+01:00 2104-02-29T00:00:00+01:00"},
		"either day":               {"0 0 1 * mon", "Asia/Shanghai", "2026-03-29T00:00:00+08:00 2026-03-30T00:00:00+08:00 2026-04-01T00:00:00+08:00"},
		"a month's last day":       {"0 0 L * *", "UTC", "2026-01-31T00:00:00Z 2026-02-28T00:00:00Z"},
	} {
		s, times := cronIn(t, c.expression, c.zone), strings.Fields(c.times)
		for i, want := range times[1:] {
			if got := s.Next(at(t, times[i])).Format(time.RFC3339); got != want {
				t.Errorf("%s: %s is followed by %s, want %s", name, times[i], got, want)
			}
		}
	}
}

func TestADailyTimeComesOnceADay(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"} {
		for _, expression := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "30 2 * * *", "0 3 * * *"} {
			s := cronIn(t, expression, zone)
			last := s.Next(at(t, "2027-01-01T00:00:00Z"))
			for range 800 {
				// A run begins a moment after its time.
				next := s.Next(last.Add(time.Millisecond))
				if want := time.Date(last.Year(), last.Month(), last.Day()+1, 0, 0, 0, 0, time.UTC); next.YearDay() != want.YearDay() {
					t.Fatalf("%q in %s: %v is followed by %v", expression, zone, last, next)
				}
				last = next
			}
		}
	}
}

func TestMissedRunsAreMadeOnce(t *testing.T) {
	last, now := at(t, "2026-01-01T02:00:00Z"), at(t, "2026-01-09T15:00:00Z")
	for _, s := range []Schedule{cronIn(t, "0 2 * * *", "UTC"), Every(24 * time.Hour)} {
		if !s.Due(last, now) || s.Due(now, now.Add(time.Hour)) {
			t.Errorf("%+v is not due just once", s)
		}
	}
	if once, _ := (Schedule{}).DueOnce(last, now); once || (Schedule{}).Due(last, now) {
		t.Error("the zero schedule is due")
	}
}

func TestASingleRunMayBeEarly(t *testing.T) {
	daily := cronIn(t, "0 2 * * *", "UTC")
	for _, c := range []struct {
		schedule  Schedule
		last, now string
		due       bool
	}{
		{daily, "01T02:00:01", "02T01:58:00", false},
		{daily, "01T02:00:01", "02T01:59:30", true},
		{daily, "02T01:59:30", "02T02:00:30", false},
		{daily, "02T01:59:30", "03T02:00:30", true},
		{Every(24 * time.Hour), "01T02:00:01", "02T01:59:30", true},
		{Every(time.Minute), "01T02:00:00", "01T02:00:50", false},
		{Every(time.Minute), "01T02:00:00", "01T02:00:55", true},
	} {
		if due, _ := c.schedule.DueOnce(at(t, "2026-01-"+c.last+"Z"), at(t, "2026-01-"+c.now+"Z")); due != c.due {
			t.Errorf("after a run at %s, one at %s is due: %t", c.last, c.now, due)
		}
	}
}

func TestWait(t *testing.T) {
	s, last := Every(5*time.Millisecond), time.Now().Round(0)
	if !s.Wait(t.Context(), last) || !s.Due(last, time.Now()) {
		t.Error("the wait ended with nothing due")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if Every(time.Hour).Wait(ctx, last) || (Schedule{}).Wait(ctx, last) {
		t.Error("a wait that was ended found work due")
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		every                  time.Duration
		expression, zone, want string
	}{
		{-1, "", "", "every: must not be negative"},
		{1, "@daily", "", "either it or every"},
		{1, "", "UTC", "zone: has no effect"},
		{0, "@daily", "Mars/Olympus", "is not a time zone"},
		{0, "0 0 30 2 *", "", "never comes"},
		{0, "0 0 31 4,6 *", "", "never comes"},
		{0, "0 25 * * *", "", "minute, hour, day"},
		{0, "0 0 2 * * *", "", "minute, hour, day"},
		{0, " ", "", "minute, hour, day"},
		{0, "@every 1h", "", "set every"},
		{0, "CRON_TZ=UTC 0 2 * * *", "", "the setting zone"},
	} {
		if _, err := New(c.every, c.expression, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
