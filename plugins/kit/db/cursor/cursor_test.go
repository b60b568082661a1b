package cursor

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reading(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.DateTime, text)
	must(t, err)
	return at
}

func TestDigestMapOutgrowsMemory(t *testing.T) {
	const memory = 8 << 10
	space := &room{dir: t.TempDir(), free: memory}
	m, err := newDigestMap(space, 0)
	must(t, err)
	model := map[uint64]slot{}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		s := slot{digest: digest{id: 1 + 7919*random.Uint64N(1500), sum: random.Uint64()}, met: rank(random.Int64())}
		old, err := m.swap(s)
		must(t, err)
		if old != model[s.id] || space.free < 0 {
			t.Fatalf("it had %v, want %v; %d bytes are free", old, model[s.id], space.free)
		}
		model[s.id] = s
	}
	must(t, m.each(func(s slot) error {
		if s == model[s.id] {
			delete(model, s.id)
		}
		return nil
	}))
	if len(model) > 0 || m.slots.file == nil {
		t.Errorf("%d slots were not visited, or it has no file", len(model))
	}
	m.slots.discard()
	if files, _ := os.ReadDir(space.dir); len(files) > 0 || space.free != memory {
		t.Errorf("it left %v, and %d bytes free", files, space.free)
	}
}

func TestAScratchKeepsItsBytesAsItMovesToAFile(t *testing.T) {
	s := scratch{room: &room{dir: t.TempDir(), free: 5}}
	defer s.discard()
	extents := map[string]extent{}
	for _, text := range []string{"abc", "defg", "h"} {
		e, err := s.put([]byte(text))
		must(t, err)
		extents[text] = e
	}
	for want, e := range extents {
		if got, err := s.get(e); string(got) != want {
			t.Errorf("it has %q for %q: %v", got, want, err)
		}
	}
}

func TestRanks(t *testing.T) {
	shanghai, err := time.LoadLocation("Asia/Shanghai")
	must(t, err)
	noon := rankOf(reading(t, "2020-06-01 12:00:00"))
	decimal := func(text string) sdk.Value { return sdk.Raw(sdk.TypeDecimal, []byte(text)) }
	for s, ranks := range map[scale]map[sdk.Value]rank{
		{kind: numbers}: {
			sdk.Int(-3): -3, sdk.Float(-2.5): -3, decimal("-0.5"): -1, decimal("-2.00"): -2, decimal("7.9"): 7,
			decimal("NaN"): unranked, decimal("99999999999999999999"): unranked, sdk.Float(1e300): unranked, sdk.Text("7"): unranked, sdk.Null(): unranked,
		},
		{kind: readings}: {
			sdk.Text("2020-06-01T12:00"): noon, sdk.Text("2020-06-01 14:00:00+02"): noon, sdk.Text("2020-06-01 17:30:00.000 +0530 IST"): noon,
			sdk.Int(1591012800): noon, sdk.Text("1591012800000"): noon, sdk.Float(2459002): noon,
			sdk.Text("2020-06-01 12:00 PM"): unranked, sdk.Text("0001-01-01"): unranked, sdk.Raw(sdk.TypeDate, []byte("2020-06-00")): unranked,
			sdk.Int(5): unranked, sdk.Null(): unranked,
		},
		{kind: readings, zone: shanghai}: {sdk.Text("2020-06-01 12:00:00"): noon, sdk.Text("2020-06-01 04:00:00Z"): noon},
	} {
		for v, want := range ranks {
			if got := s.rank(v); got != want {
				t.Errorf("%v ranks %q at %d, want %d", s, v, got, want)
			}
		}
	}
}

func TestATimeWithNoZoneIsJudgedByTheEarlierClock(t *testing.T) {
	utc, west := reading(t, "2020-06-01 12:00:00"), reading(t, "2020-06-01 07:00:00")
	for s, want := range map[scale]time.Time{{kind: instants}: utc, {kind: readings}: west, {kind: readings, zone: time.UTC}: utc} {
		if got := s.now(clock{utc: utc, local: west}).time(); !got.Equal(want) {
			t.Errorf("%v takes the time for %v", s, got)
		}
	}
}

// A row is stamped, and commits as late as the overlap allows, while others are written and the clocks change.
func TestNoLateCommitFallsBelowTheFloor(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Europe/Helsinki", "America/New_York", "America/Santiago", "America/Havana", "Pacific/Chatham"} {
		zone, err := time.LoadLocation(name)
		must(t, err)
		s := scale{kind: readings, zone: zone}
		for _, overlap := range []time.Duration{0, 5 * time.Minute, 12 * time.Hour} {
			floor := bottom
			for now := reading(t, "2026-01-01 00:00:00"); now.Year() == 2026; now = now.Add(10 * time.Minute) {
				floor = max(floor, s.floorBelow(s.rankInstant(now), overlap))
				if stamp := s.rankInstant(now.Add(-overlap)); stamp < floor {
					t.Fatalf("in %s at %v, a row of %v is below %v", name, now, stamp.time(), floor.time())
				}
			}
		}
	}
	day := rankOf(reading(t, "2026-03-02 00:00:00"))
	if got := (scale{kind: readings}).floorBelow(day, time.Minute).time(); !got.Equal(reading(t, "2026-03-01 00:00:00")) {
		t.Errorf("the floor below a date is %v", got)
	}
}

func TestANumberIsPassedOnceTheOverlapHas(t *testing.T) {
	const overlap = 80 * time.Second
	p, start := position{Floor: bottom}, reading(t, "2026-01-01 00:00:00")
	for second := range rank(400) {
		now := start.Add(time.Duration(second) * time.Second)
		// A number is given out each second, for a while.
		p.passMarks(min(second, 200), now, now, overlap)
		if p.Floor > second-80 || len(p.Marks) > marksPerOverlap+1 {
			t.Fatalf("after %d seconds the floor is %d, with %d marks", second, p.Floor, len(p.Marks))
		}
	}
	if p.Floor != 200 || len(p.Marks) > 0 {
		t.Errorf("at rest the floor is %d, with %d marks", p.Floor, len(p.Marks))
	}
}
