package copybin

import (
	"fmt"
	"testing"
	"time"
)

func TestDaysFollowTheCalendar(t *testing.T) {
	epoch := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	for _, year := range []int{0, 1, 4, 100, 400, 1582, 1899, 1900, 1999, 2000, 2001, 2024, 2026, 2100, 9999} {
		for month := range 13 {
			for day := range 32 {
				text := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
				want, err := time.Parse(time.DateOnly, text)
				got, ok := days([]byte(text))
				if ok != (err == nil && year > 0) || (ok && got*secondsInDay != want.Unix()-epoch) {
					t.Errorf("%s is day %d, %t", text, got, ok)
				}
			}
		}
	}
}
