package cursor

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A rank is a cursor value's place among the others: a number rounded down, or a time in Unix
// microseconds. It is worked out here, so that no collation or spelling has a say in the order.
type rank int64

const (
	// bottom is below every value.
	bottom rank = math.MinInt64
	// unranked is for null and for what cannot be placed. It is above every floor, so such rows are read by each poll.
	unranked rank = math.MaxInt64
)

// earliestTime is the first time that is ranked. Earlier ones, such as 0001-01-01, stand for none.
var earliestTime = time.Date(1000, time.January, 1, 0, 0, 0, 0, time.UTC)

func rankOf(at time.Time) rank { return rank(at.UnixMicro()) }

func (r rank) time() time.Time { return time.UnixMicro(int64(r)).UTC() }

// A kind is what a cursor column holds.
type kind int

const (
	// nothing is the kind of a table that has no cursor.
	nothing kind = iota
	numbers
	instants
	// readings are those of a clock, with no zone.
	readings
)

// A scale ranks the values of one column.
type scale struct {
	kind kind
	// zone is that of readings, or nil if it is not known.
	zone *time.Location
}

func (s scale) rank(v sdk.Value) rank {
	if s.kind == numbers {
		return rankNumber(v)
	}
	at, instant, ok := ReadTime(v)
	switch {
	case !ok || at.Before(earliestTime):
		return unranked
	case instant:
		return s.rankInstant(at)
	}
	return rankOf(at)
}

func (s scale) rankInstant(at time.Time) rank {
	if s.kind == readings && s.zone != nil {
		_, offset := at.In(s.zone).Zone()
		at = at.Add(time.Duration(offset) * time.Second)
	}
	return rankOf(at)
}

func rankNumber(v sdk.Value) rank {
	if n, ok := v.Int(); ok {
		return rank(n)
	}
	if f, ok := v.Float(); ok && math.Abs(f) < 1<<62 {
		return rank(math.Floor(f))
	}
	whole, fraction, _ := strings.Cut(v.String(), ".")
	n, err := strconv.ParseInt(whole, 10, 63)
	switch {
	case v.Type() != sdk.TypeDecimal || err != nil:
		return unranked
	case whole[0] == '-' && strings.Trim(fraction, "0") != "":
		return rank(n - 1)
	}
	return rank(n)
}

// A clock is the database's time, in UTC and as a reading in its default zone.
type clock struct{ utc, local time.Time }

// now returns the highest time that is surely not in the future.
func (s scale) now(c clock) rank {
	if s.kind == readings && s.zone == nil {
		return min(rankOf(c.utc), rankOf(c.local))
	}
	return s.rankInstant(c.utc)
}

// farthestAhead is how far east of UTC a clock may be.
const farthestAhead = rank(14 * time.Hour / time.Microsecond)

// reach returns the highest rank that a row may have just been given, in any zone.
func (s scale) reach(ceiling rank) rank {
	if s.kind == readings && s.zone == nil {
		return ceiling + farthestAhead
	}
	return ceiling
}

// floorBelow returns the lowest time that a row may still get, once one has had high.
func (s scale) floorBelow(high rank, overlap time.Duration) rank {
	const day = 24 * time.Hour
	top := high.time()
	floor := top.Add(-overlap).Truncate(time.Second)
	switch {
	case top.Equal(top.Truncate(day)):
		// It may be a date, and then a late commit has the start of its day.
		floor = floor.Truncate(day)
	case s.kind == readings && (atNight(top) || atNight(floor) || overlap > time.Hour):
		// The clocks may change by an hour.
		floor = floor.Add(-time.Hour)
	}
	return rankOf(floor)
}

// atNight reports whether a reading is in the hours in which summer time begins and ends, in whatever zone.
func atNight(reading time.Time) bool { return reading.Hour() >= 21 || reading.Hour() < 5 }
