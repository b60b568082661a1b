package send

import (
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/route"
)

// A source that always has a change is read into a recipient that takes some time for each packet.
func TestBacklogOfSmallPacketsStaysLevel(t *testing.T) {
	const shortestGap = 20 * time.Millisecond
	for _, cost := range []time.Duration{5 * time.Millisecond, 60 * time.Millisecond, 400 * time.Millisecond, 1500 * time.Millisecond} {
		slow := new(stream)
		ss := &streams{list: []*stream{slow}}
		now := time.Unix(0, 0)
		applied := now
		for end := now.Add(time.Hour); now.Before(end); {
			slow.Last++
			ss.noteCommit(now)
			now = now.Add(max(ss.readGap(now), shortestGap))
			for ; slow.Signed < slow.Last && !applied.Add(cost).After(now); applied = applied.Add(cost) {
				slow.Signed++
				slow.signedAt = applied.Add(cost)
			}
		}
		if backlog, most := slow.Last-slow.Signed, uint64(cost/gapStep)+fewPackets+uint64(receiptDelay/shortestGap)+2; backlog > most {
			t.Errorf("at %v a packet, %d wait after an hour; want at most %d", cost, backlog, most)
		}
	}
}

func TestReceiptsThatSignForSeveralPacketsDelayNoRead(t *testing.T) {
	s := new(stream)
	ss := &streams{list: []*stream{s}}
	now := time.Unix(0, 0)
	for range 100 {
		now = now.Add(10 * time.Millisecond)
		s.Last++
		ss.noteCommit(now)
		if s.Last%12 == 0 {
			s.Signed, s.signedAt = s.Last-1, now
		}
		if gap := ss.readGap(now); gap != 0 {
			t.Fatalf("with %d unsigned for, reads are %v apart", s.Last-s.Signed, gap)
		}
	}
}

func TestSourceKeepsPaceOnlyWithANearRecipientThatIsBrisk(t *testing.T) {
	now := time.Unix(100, 0)
	for _, c := range []struct {
		near    bool
		backlog int64
		silent  time.Duration
		want    bool
	}{
		{true, longestLead, 0, true},
		{false, longestLead, 0, false},
		{true, longestLead - 1, 0, false},
		{true, longestLead, brisk, false},
	} {
		s := &stream{signedAt: now.Add(-c.silent)}
		s.QueuedBytes = c.backlog
		if got := (&streams{list: []*stream{s}}).leads(func(*route.Stream) bool { return c.near }, now); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestRecipientThatIsAwayDelaysNoOther(t *testing.T) {
	now := time.Unix(100, 0)
	away, present := &stream{signedAt: now.Add(-awayAfter)}, &stream{signedAt: now}
	away.Last, present.Last = 1000, fewPackets
	if gap := (&streams{list: []*stream{away, present}}).readGap(now); gap != 0 {
		t.Errorf("reads are %v apart", gap)
	}
	if gap := (&streams{list: []*stream{away}}).readGap(now); gap != longestGap {
		t.Errorf("with no other, reads are %v apart", gap)
	}
}
