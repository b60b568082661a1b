package retain

import (
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Micros is an instant in Unix microseconds, or a span of them.
type Micros int64

// Now returns the present by this machine's clock.
func Now() Micros { return Micros(time.Now().UnixMicro()) }

// A Stamp is a column that holds instants. One with no zone holds them in UTC.
type Stamp struct {
	*tables.Column
	// Unit is the least step that it holds: a power of ten, up to a second.
	Unit Micros
}

// newStamp returns nil if c cannot hold an instant.
func newStamp(c *tables.Column) *Stamp {
	if !slices.Contains([]sdk.Type{sdk.TypeTimestamp, sdk.TypeTimestampTZ, sdk.TypeText, sdk.TypeAbsent}, c.Type) {
		return nil
	}
	// The probe has a digit in every place of its fraction.
	const probe, second = 1_700_000_000_999_999, 1_000_000
	for s := (Stamp{Column: c, Unit: 1}); s.Unit <= second; s.Unit *= 10 {
		v := s.Value(probe)
		if !slices.ContainsFunc(c.Checks, func(check tables.Check) bool { return check(v) != nil }) {
			return &s
		}
	}
	return nil
}

// Floor returns the last instant up to at that the column can hold.
func (s *Stamp) Floor(at Micros) Micros { return at - at%s.Unit }

// Value returns the [Stamp.Floor] of an instant as it is written.
func (s *Stamp) Value(at Micros) sdk.Value {
	instant := time.UnixMicro(int64(s.Floor(at))).UTC()
	// Text sorts as time does only if it has a fixed width. SQLite keeps all times as text.
	const fixed = "2006-01-02 15:04:05.000000"
	switch {
	case s.Type == sdk.TypeTimestamp && tables.Unenforced(s.Column.Column):
		return sdk.Text(instant.Format(fixed))
	case s.Type == sdk.TypeText || tables.Unenforced(s.Column.Column):
		return sdk.Text(instant.Format(fixed) + "Z")
	}
	return sdk.Time(s.Type, instant)
}

// Instant undoes [Stamp.Value]. What is no instant, as -infinity is not, counts as the start of 1970.
func Instant(v sdk.Value) Micros {
	text := strings.Replace(v.String(), " ", "T", 1)
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return Micros(at.UnixMicro())
		}
	}
	return 0
}
