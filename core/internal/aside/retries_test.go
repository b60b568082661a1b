package aside

import (
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/wake"
)

func TestRetriesReachTheirQueueAndTheQuotaFollows(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	quota := must(NewQuota("b", s, slog.New(slog.DiscardHandler)))
	quota.Configure(2, false)
	here, gone := store.Place{Task: "p/x", Sender: "a"}, store.Place{Task: "q/x", Sender: "a"}
	commit := func(changes *store.AsideChanges) {
		t.Helper()
		if err := s.Applied(nil, changes); err != nil {
			t.Fatal(err)
		}
		quota.Committed(changes)
	}
	for _, at := range []store.Place{here, gone} {
		commit(&store.AsideChanges{Place: at, Added: []*store.Aside{{Stage: "load/db", Batch: []byte{0}, Again: true}}})
	}
	if err := quota.Room(); !errors.Is(err, ErrFull) {
		t.Fatalf("at the limit: %v", err)
	}

	worker := wake.NewSignal()
	queue, retries := NewQueue(s, here, worker), NewRetries(s)
	retries.Track([]*Queue{queue}, []*Mender{NewMender(s, "p", Hint{}, true)})
	must(s.AskRetry(store.AsideFilter{Pipeline: "q"}))
	if err := retries.Mend(true); err != nil || queue.Idle() || len(worker) == 0 {
		t.Fatalf("the row that waited at the start is not tried: %v", err)
	}
	if asked := must(s.RetriesAsked()); !slices.Equal(asked, []store.Place{here}) {
		t.Fatalf("a retry that no stream can do still stands: %v", asked)
	}
	job := must(queue.Next())
	if again := must(queue.Next()); again.Number != job.Number {
		t.Fatal("a job that has not ended changed its number")
	}
	changes := &store.AsideChanges{Place: here}
	job.End(changes)
	commit(changes)
	if must(queue.Next()) != nil || !queue.Idle() || quota.Room() != nil {
		t.Fatal("the job has ended, and left work or no room")
	}
}

func TestSingleRunTriesWaitingRowsOnceUnlessMoreRowsCome(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	here := store.Place{Task: "p/x", Sender: "a"}
	orphan := func() *store.AsideChanges {
		return &store.AsideChanges{Place: here, Added: []*store.Aside{{Stage: "load/db", Table: "sale", Batch: []byte{0}, Again: true, Foreign: true}}}
	}
	if err := s.Applied(nil, orphan()); err != nil {
		t.Fatal(err)
	}
	queue, mender := NewQueue(s, here, wake.NewSignal()), NewMender(s, "p", Hint{}, true)
	retries := NewRetries(s)
	retries.Track([]*Queue{queue}, []*Mender{mender})
	// tries counts those that a run makes before it would end, when each fails again.
	tries := func() (n int) {
		for ; n < 10; n++ {
			if err := retries.Mend(true); err != nil {
				t.Fatal(err)
			}
			job := must(queue.Next())
			if job == nil {
				break
			}
			changes := orphan()
			job.End(changes)
			if err := s.Applied(nil, changes); err != nil || must(queue.Next()) != nil {
				t.Fatalf("the job has not ended: %v", err)
			}
			retries.Fed(mender.Retried(job, changes, 0))
		}
		return n
	}
	for _, step := range []struct {
		fed  []string
		want int
	}{{nil, 1}, {nil, 0}, {[]string{"p/sale"}, 0}, {[]string{"other/customer"}, 1}} {
		retries.Fed(step.fed)
		if got := tries(); got != step.want {
			t.Fatalf("%d tries after rows from %v, want %d", got, step.fed, step.want)
		}
	}
}
