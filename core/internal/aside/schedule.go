package aside

import (
	"maps"
	"sync"
	"time"
)

// The pauses between tries that mend nothing. Each grows from its first to its longest.
const (
	firstAfterData, longestAfterData = time.Second, 30 * time.Second
	firstByClock, longestByClock     = 4 * time.Second, 10 * time.Minute
	// restFactor is how many times as long as a try took the next one waits.
	restFactor = 10
)

// byClock stands among the feeds for what the application itself writes.
const byClock = ""

// A Schedule says when to retry the rows of a pipeline that other rows may mend, such as
// those that came before their parents. They are tried when a feed has brought rows, and
// otherwise by the clock. Feeds that do not help are heeded less and less often.
// A feed is any name for one table of one pipeline. A Schedule is safe for concurrent use.
type Schedule struct {
	mu sync.Mutex
	// waiting has the feeds that such rows came by, each true if its own later rows cannot mend them.
	waiting map[string]bool
	// fed has the feeds that have brought rows since the last try, and tried those that it followed.
	fed, tried map[string]bool
	// misses counts each feed's tries since one helped.
	misses map[string]int
	// ended is when the last try ended, and cost how long it took.
	ended time.Time
	cost  time.Duration
}

// NewSchedule returns the schedule of a pipeline that starts. waiting says whether it has such
// rows. If owed is set, so is a try at them, since parents may have come while it was not running.
func NewSchedule(now time.Time, waiting, owed bool) *Schedule {
	s := &Schedule{waiting: map[string]bool{}, fed: map[string]bool{}, misses: map[string]int{}, ended: now}
	if waiting {
		s.waiting[byClock] = false
	}
	if waiting && owed {
		s.fed[byClock] = true
	}
	return s
}

// Fed notes that feeds have brought rows.
func (s *Schedule) Fed(feeds []string) {
	// Files that are named by their day would make a feed each.
	const mostFeeds = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, feed := range feeds {
		if len(s.fed) < mostFeeds {
			s.fed[feed] = true
		}
	}
	if len(s.misses) > mostFeeds {
		maps.DeleteFunc(s.misses, func(feed string, _ int) bool { return feed != byClock })
	}
}

// Refused notes that more rows wait. feeds has those that they came by, each true if only
// another can mend them.
func (s *Schedule) Refused(now time.Time, feeds map[string]bool) {
	if len(feeds) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		s.ended = now
	}
	s.wait(feeds)
	// Their parents may well come by a feed that has not helped so far.
	maps.DeleteFunc(s.misses, func(feed string, _ int) bool {
		_, own := feeds[feed]
		return !own
	})
}

func (s *Schedule) wait(feeds map[string]bool) {
	for feed, foreign := range feeds {
		before, known := s.waiting[feed]
		s.waiting[feed] = foreign && (before || !known)
	}
}

// Retried notes the end of a retry, or of a part of one: how long it took, whether it
// applied any rows, and the feeds of those that still wait.
func (s *Schedule) Retried(now time.Time, took time.Duration, helped bool, feeds map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = now
	s.cost += took
	s.wait(feeds)
	if helped {
		maps.DeleteFunc(s.misses, func(feed string, _ int) bool { return s.tried[feed] })
	}
}

// Waiting reports whether any rows wait for a try.
func (s *Schedule) Waiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) > 0
}

// Start reports whether a try is due, and if so takes it as begun. With hurry there
// is no pause: a try is due if any rows have come since the last.
func (s *Schedule) Start(now time.Time, hurry bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	rested := now.Sub(s.ended)
	if len(s.waiting) == 0 || (!hurry && rested < restFactor*s.cost) {
		return false
	}
	due := false
	for feed := range s.fed {
		if len(s.waiting) == 1 && s.waiting[feed] {
			continue
		}
		due = due || hurry || s.misses[feed] == 0 || rested >= pause(firstAfterData, longestAfterData, 2*(s.misses[feed]-1))
	}
	if !hurry && rested >= pause(firstByClock, longestByClock, s.misses[byClock]) {
		due, s.fed[byClock] = true, true
	}
	if !due {
		return false
	}
	for feed := range s.fed {
		s.misses[feed]++
	}
	s.tried, s.fed = s.fed, map[string]bool{}
	clear(s.waiting)
	s.ended, s.cost = now, 0
	return true
}

func pause(first, longest time.Duration, doublings int) time.Duration {
	const enough = 20
	return min(first<<min(doublings, enough), longest)
}
