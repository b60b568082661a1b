package logfeed

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tableOf(name string) *followed {
	id := &tables.Column{Column: sdk.Column{Name: "id", Type: sdk.TypeInt}}
	local := &tables.Table{Ref: tables.Ref{Name: name}, Columns: []*tables.Column{id}, Primary: []*tables.Column{id}}
	sent := sdk.Table{Name: name, Columns: []sdk.Column{id.Column}, Key: []string{"id"}}
	return &followed{Table: capture.NewTable(&snapshot.Unit{Local: local, Sent: sent}), record: new(record)}
}

// transactions returns the events of some inserts into two tables. A row holds its place among all, and the sizes are as given.
func transactions(random *rand.Rand, sizes []int) (events []Event, transactionOf []int) {
	for i, size := range sizes {
		offset := uint64(10 * (i + 1))
		events = append(events, Event{Kind: Begin, Position: Position{Offset: offset}})
		for range size {
			events = append(events, Event{Kind: Change, Table: random.IntN(2), Values: []sdk.Value{sdk.Int(int64(len(transactionOf)))}})
			transactionOf = append(transactionOf, i)
		}
		events = append(events, Event{Kind: Commit, Position: Position{Offset: offset + 1}})
	}
	return events, transactionOf
}

// nextBatch returns the rows of the batch that follows the stored state, as a new process would send it.
func nextBatch(t *testing.T, h *sdktest.Host, events []Event) (rows []int) {
	l := &ledger{env: &h.Env}
	must(t, l.open(t.Context()))
	at := &site{block: block{env: &h.Env}, followed: []*followed{tableOf("a"), tableOf("b")}}
	d, b := newDecoder(at, l, nil), newBatcher(&h.Env, l.position)
	from := slices.IndexFunc(events, func(e Event) bool { return e.Position.Offset > l.position.Offset })
	full := false
	for i := from; i >= 0 && i < len(events) && !full; i++ {
		var s step
		ok, err := d.decode(t.Context(), &events[i], &s)
		if ok {
			full, err = b.add(&s, nil)
		}
		must(t, err)
	}
	must(t, b.flush(t.Context(), l, func(batch *sdk.Batch, c sdk.Checkpoint) error {
		for _, run := range batch.Rows {
			for _, row := range run.All() {
				n, _ := row.Values[0].Int()
				rows = append(rows, int(n))
			}
		}
		h.Store(c)
		return nil
	}))
	slices.Sort(rows)
	return rows
}

func TestEachChangeIsSentOnceAndOnlyLargeTransactionsAreCut(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		h := sdktest.NewHost(t)
		limit := 1 + random.IntN(8)
		h.Env.Batch.Rows = limit
		sizes := make([]int, 12)
		for i := range sizes {
			sizes[i] = random.IntN(1 + random.IntN(4*limit))
		}
		events, transactionOf := transactions(random, sizes)
		name := fmt.Sprintf("seed %d, with transactions of %v and batches of %d", seed, sizes, limit)
		next := 0
		for range events {
			rows := nextBatch(t, h, events)
			if len(rows) > 2*limit+1 {
				t.Fatalf("%s: a batch has %d rows", name, len(rows))
			}
			for _, row := range rows {
				if row != next {
					t.Fatalf("%s: row %d comes in the place of %d", name, row, next)
				}
				next++
			}
			if next > 0 && next < len(transactionOf) && transactionOf[next-1] == transactionOf[next] && sizes[transactionOf[next]] <= limit {
				t.Fatalf("%s: transaction %d is cut", name, transactionOf[next])
			}
		}
		if next != len(transactionOf) {
			t.Fatalf("%s: %d of %d rows are sent", name, next, len(transactionOf))
		}
	}
}

func TestLogIsGivenUpBeforeItsLimit(t *testing.T) {
	const limit = 10 << 30
	for _, rate := range []float64{1 << 20, 50 << 20, fastestLog} {
		g := gauge{limit: limit}
		kept := int64(1)
		for !g.note(kept) {
			kept += int64(rate * g.interval().Seconds())
		}
		if kept > limit || kept < limit/2 {
			t.Errorf("at %v bytes a second it is given up at %d bytes", rate, kept)
		}
	}
}
