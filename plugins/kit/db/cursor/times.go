package cursor

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A Count is a way to write a time as a number. It is told from the others by its size.
type Count struct {
	// From and To bound the numbers that are taken for one.
	From, To float64
	// epoch is the number for 1970, and unit is in microseconds.
	epoch, unit float64
}

// Counts returns Julian days, and Unix time in seconds, milliseconds, microseconds and nanoseconds.
func Counts() []Count { return slices.Clone(counts) }

var counts = []Count{
	{From: 2.4e6, To: 2.6e6, epoch: 2440587.5, unit: 86400e6},
	{From: 1e8, To: 1e11, unit: 1e6},
	{From: 1e11, To: 1e14, unit: 1e3},
	{From: 1e14, To: 1e17, unit: 1},
	{From: 1e17, To: 1e19, unit: 1e-3},
}

// Of returns the number for a time.
func (c Count) Of(at time.Time) float64 { return c.epoch + float64(at.UnixMicro())/c.unit }

// spelled matches SQLite's spellings of a time, and Go's, which has more after the offset.
var spelled = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(?: ?(Z|[-+]\d\d):?(\d\d)?(?: .*)?)?)?$`)

// ReadTime returns the time that a value stands for, and whether that is an instant or else
// a reading of some clock, given as if in UTC. ok is false for a value that is no time.
func ReadTime(v sdk.Value) (at time.Time, instant, ok bool) {
	switch v.Type() {
	case sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestampTZ:
		at, ok = v.Time()
		return at, v.Type() == sdk.TypeTimestampTZ, ok
	case sdk.TypeText, sdk.TypeInt, sdk.TypeFloat, sdk.TypeDecimal:
		return readSpelled(v.String())
	}
	return at, false, false
}

func readSpelled(text string) (at time.Time, instant, ok bool) {
	parts := spelled.FindStringSubmatch(text)
	if parts == nil {
		at, ok = readCount(text)
		return at, true, ok
	}
	offset := cmp.Or(parts[4], "Z")
	if offset != "Z" {
		offset += ":" + cmp.Or(parts[5], "00")
	}
	whole := strings.Join([]string{parts[1], "T", cmp.Or(parts[2], "00:00"), cmp.Or(parts[3], ":00"), offset}, "")
	at, err := time.Parse(time.RFC3339Nano, whole)
	return at, parts[4] != "", err == nil
}

func readCount(text string) (at time.Time, ok bool) {
	n, err := strconv.ParseFloat(text, 64)
	for _, c := range counts {
		if err == nil && n >= c.From && n < c.To {
			return time.UnixMicro(int64((n - c.epoch) * c.unit)), true
		}
	}
	return at, false
}
