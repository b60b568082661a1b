package store

import (
	"database/sql"
	"strings"
	"testing"
	"time"
)

func watchedStore(t *testing.T) (s *Store, w *Watch, visitor *Store) {
	t.Parallel()
	s = must(Open(t.TempDir()))
	w = s.Watch()
	visitor = must(Visit(s.Dir()))
	t.Cleanup(func() {
		w.Close()
		ok(visitor.Close())
		ok(s.Close())
	})
	return s, w, visitor
}

// awaitRequests looks at the store only when the watch says so, until it has a number of requests.
func awaitRequests(t *testing.T, s *Store, w *Watch, count int) {
	t.Helper()
	for !w.Changed() || len(must(s.Requests())) != count {
		select {
		case <-w.Signal():
		case <-time.After(20 * time.Second):
			t.Fatalf("request %d went unreported", count)
		}
	}
}

func TestWatchIsQuietWhileTheStoreIsOnlyRead(t *testing.T) {
	s, w, visitor := watchedStore(t)
	if !w.Changed() {
		t.Fatal("a new watch hides what came before it")
	}
	<-w.Signal()
	for range 200 {
		must(s.Requests())
		must(visitor.DoubtCounts())
		ok(s.FlushLog())
		if w.Changed() || len(w.Signal()) > 0 {
			t.Fatal("it reports a change")
		}
	}
	s.Log(Event{Action: Held})
	if len(w.Signal()) == 0 {
		t.Error("an event waits unannounced")
	}
}

func TestWatchMissesNoCommit(t *testing.T) {
	s, w, visitor := watchedStore(t)
	for i := range 200 {
		by := []*Store{visitor, visitor, s}[i%3]
		done := make(chan struct{})
		go func() {
			defer close(done)
			ok(by.update(i%2 == 0, func(tx *sql.Tx) error { return insertRequest(tx, "") }))
		}()
		awaitRequests(t, s, w, i+1)
		<-done
	}
}

func TestChangedWaitsForACommitThatIsUnderWay(t *testing.T) {
	s, w, visitor := watchedStore(t)
	written := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		ok(visitor.update(durable, func(tx *sql.Tx) error {
			close(written)
			return insertRequest(tx, strings.Repeat("x", 4<<20))
		}))
	}()
	<-written
	if !w.Changed() || len(must(s.Requests())) != 1 {
		t.Error("the look came before the commit")
	}
	<-done
}

func insertRequest(tx *sql.Tx, text string) error {
	_, err := tx.Exec(`INSERT INTO requests (renewed, request) VALUES (?, ?)`, time.Now().Add(time.Hour).UnixMicro(), []byte("r"+text))
	return err
}
