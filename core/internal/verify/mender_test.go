package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// A bench is a stream between two tables in memory, whose source's changes wait until it catches up.
type bench struct {
	source, target table
	waiting        []*sdk.Rows
	watcher        func([]byte)
	// afterScan is called when the source has been read, and before its rows are used.
	afterScan func()
	// paused is set while changes are kept back.
	paused bool
	// released makes the target answer as the first release does. traffic is the size of its asks and answers.
	released bool
	traffic  int
	// behind says that the source has gone back.
	behind bool
}

func newBench(rows int64) *bench {
	b := &bench{source: table{}, afterScan: func() {}}
	for id := range rows {
		b.source[id] = fmt.Sprint("name ", id)
	}
	b.target = maps.Clone(b.source)
	return b
}

// change writes a row of the source, or with no name deletes it. A partial change leaves the name out.
func (b *bench) change(id int64, name string, partial bool) {
	rows := &sdk.Rows{Table: things}
	switch {
	case name == "":
		delete(b.source, id)
		rows.Append(sdk.Row{Op: sdk.OpDelete, Values: []sdk.Value{sdk.Int(id), {}}})
	case partial:
		b.source[id] = name
		rows.Append(sdk.Row{Op: sdk.OpUpdate, Values: []sdk.Value{sdk.Int(id), {}}})
	default:
		b.source[id] = name
		rows.Append(sdk.Row{Op: sdk.OpUpdate, Values: []sdk.Value{sdk.Int(id), sdk.Text(name)}})
	}
	b.waiting = append(b.waiting, rows)
}

func (b *bench) CatchUp(context.Context) error {
	if b.paused {
		return nil
	}
	for _, rows := range b.waiting {
		data, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).Bytes()
		if err != nil {
			return err
		}
		if b.watcher != nil {
			b.watcher(data)
		}
		if row := rows.Collect()[0]; row.Op == sdk.OpDelete || !isAbsent(row.Values[1]) {
			_ = b.target.apply(rows)
		}
	}
	b.waiting = nil
	return nil
}

func (b *bench) Inject(_ context.Context, produce func(func(*sdk.Rows) error) error) error {
	b.paused = true
	defer func() { b.paused = false }()
	return produce(b.target.apply)
}

func (b *bench) Watch(see func([]byte)) func() {
	b.watcher = see
	return func() { b.watcher = nil }
}

func (b *bench) scan(_ context.Context, emit func(*sdk.Rows) error) error {
	read := maps.Clone(b.source)
	b.afterScan()
	return read.scan(emit)
}

// A benchTarget answers from the target as it was when both sides were asked to scan.
type benchTarget struct {
	bench *bench
	local *Local
}

func (s benchTarget) Do(ctx context.Context, a Ask) (Answer, error) {
	if s.bench.released && a.Op == Parts {
		return Answer{}, fmt.Errorf("this build does not know the step %q", a.Op)
	}
	answer, err := s.local.Do(ctx, a)
	answer.GivesParts = answer.GivesParts && !s.bench.released
	text, _ := json.Marshal([]any{a, answer})
	s.bench.traffic += len(text)
	return answer, err
}

func (b *bench) mend(t *testing.T, limit int) Outcome {
	t.Helper()
	// The target is read first, so that the two sides never use the tables at once.
	targetRead := make(chan struct{}, 1)
	target := &Local{
		Dir: t.TempDir(), Settle: func(context.Context) error { return nil },
		Scan: func(_ context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error {
			defer func() { targetRead <- struct{}{} }()
			return b.target.scan(emit)
		},
	}
	source := &Local{
		Dir: t.TempDir(), Settle: b.CatchUp,
		Scan: func(ctx context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error {
			<-targetRead
			return b.scan(ctx, emit)
		},
	}
	m := &mender{
		comparison: &Comparison{Source: source, Target: benchTarget{b, target}, Rows: b.scan, Table: things},
		sender:     b, batch: sdk.Limits{Rows: 7, Bytes: 1 << 20}, limit: limit,
		may:      Remit{Write: true, Delete: true, Final: true, Prove: true},
		isBehind: func() (bool, error) { return b.behind, nil },
	}
	out, err := m.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func (b *bench) wantProved(t *testing.T, out Outcome) {
	t.Helper()
	if err := b.CatchUp(t.Context()); err != nil || !out.Proved() || !maps.Equal(b.source, b.target) {
		t.Fatalf("got %+v, %v; equal: %t", out, err, maps.Equal(b.source, b.target))
	}
}

func TestMendingTakesLittleTrafficWithEitherRelease(t *testing.T) {
	const rows, changed = 50_000, 20
	for released, most := range map[bool]int{false: 25_000, true: 50_000} {
		b := newBench(rows)
		b.released = released
		for id := range int64(changed) {
			b.target[id*97] = "stale"
		}
		out := b.mend(t, mendRows)
		b.wantProved(t, out)
		// To list the ranges that first differ would take 200 kB.
		if out.Written != changed || out.Found != (Counts{Different: changed}) || b.traffic > most {
			t.Errorf("released %t: %d bytes for %+v", released, b.traffic, out)
		}
	}
}

func TestMendingRemembersFewRowsWhenAllDiffer(t *testing.T) {
	const rows, limit = 300, 40
	b := newBench(rows)
	for id := range int64(rows) {
		b.target[id] = "stale"
		b.target[rows+id] = "extra"
	}
	out := b.mend(t, limit)
	b.wantProved(t, out)
	if out.Found != (Counts{Different: rows, Extra: rows}) || out.Written != rows || out.Deleted != rows {
		t.Errorf("got %+v", out)
	}
}

func TestRowsThatMayNotBeDeletedCrowdOutNoWrite(t *testing.T) {
	const rows, extra, limit = 5, 300, 2
	b := newBench(rows)
	b.behind = true
	for id := range int64(extra) {
		b.target[rows+id] = "extra"
	}
	for id := range int64(limit) {
		delete(b.target, id)
	}
	if out := b.mend(t, limit); out.Left != (Counts{Extra: extra}) || len(b.target) != rows+extra {
		t.Errorf("got %+v", out)
	}
}

func TestRepairNeverUndoesAChangeThatOvertakesIt(t *testing.T) {
	b := newBench(10)
	b.target[1], b.target[20] = "stale", "extra"
	b.afterScan = func() {
		if b.watcher == nil {
			return
		}
		b.change(1, b.source[1]+" newer", false)
		if _, gained := b.source[20]; !gained {
			b.change(20, "gained", false)
		}
		_ = b.CatchUp(t.Context())
	}
	out := b.mend(t, mendRows)
	b.wantProved(t, out)
	if out.Written+out.Deleted > 0 {
		t.Errorf("got %+v", out)
	}
}

func TestRowIsNotProvedByChangesThatLeaveItsColumnsOut(t *testing.T) {
	b := newBench(10)
	b.target[1] = "stale"
	// The row changes all the time, and only the target's own activity shows it.
	b.afterScan = func() {
		if !b.paused {
			b.change(1, b.source[1]+"+", true)
			_ = b.CatchUp(t.Context())
		}
	}
	if out := b.mend(t, mendRows); out.Written != 1 || b.target[1] == "stale" {
		t.Errorf("got %+v, and the row %q", out, b.target[1])
	}
}

func TestMendingEndsRightUnderWrites(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		const rows = 40
		b := newBench(rows)
		for range 15 {
			b.target[random.Int64N(rows+10)] = "stale"
			delete(b.target, random.Int64N(rows))
		}
		b.afterScan = func() {
			b.change(0, fmt.Sprint("hot ", random.Int()), false)
			for range 6 {
				b.change(random.Int64N(rows+10), []string{"", fmt.Sprint(random.Int())}[random.IntN(2)], false)
				if random.IntN(3) == 0 {
					_ = b.CatchUp(t.Context())
				}
			}
		}
		b.wantProved(t, b.mend(t, mendRows))
	}
}
