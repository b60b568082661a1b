package logfeed

import (
	"testing"
	"time"
)

func TestReadsAreFartherApartWhileTheSourceIsBusy(t *testing.T) {
	var p pace
	var transactions int64
	now := time.Unix(1, 0)
	for _, step := range []struct {
		after time.Duration
		count int64
		want  time.Duration
	}{
		{0, 5000, shortestGap},
		{time.Second, 200, shortestGap},
		{time.Second, 500, longestGap / 2},
		{longestGap, 5000, longestGap},
		{time.Minute, 1, shortestGap},
	} {
		now = now.Add(step.after)
		transactions += step.count
		p.begin(now)
		p.end(transactions)
		if got := p.next().Sub(now); got != step.want {
			t.Errorf("%d transactions in %v give a gap of %v, want %v", step.count, step.after, got, step.want)
		}
	}
}
