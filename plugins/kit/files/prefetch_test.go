package files_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/files"
)

// prefetching is a store that notes what it is told to fetch.
type prefetching struct {
	*objects
	fetched []string
}

func (p *prefetching) Prefetch(names []string) { p.fetched = append(p.fetched, names...) }

func TestOnlyNewFilesArePrefetchedAndNoneIsDescribedTwice(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	store := &prefetching{objects: o}
	read := func(ready string) string {
		store.fetched = nil
		source, err := files.NewSource(&s.host.Env, files.SourceSettings{After: "keep", Exclude: []string{"*.tmp"}, Ready: ready, Rescan: time.Hour}, store)
		s.check(err)
		source.SetSettle(0)
		return s.readWith(source)
	}
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprintf("d/%03d", i))
		o.set(names[i], "1")
	}
	o.set("d/x.tmp", "1")
	if sent := read(".ok"); sent != "" || len(store.fetched) > 0 {
		t.Fatalf("with no markers, it sent %q and fetched %q", sent, store.fetched)
	}
	stats := 0
	o.before = func(op, key string) error {
		if op == "stat" && key == names[7] {
			stats++
		}
		if op == "open" && !slices.Contains(store.fetched, key) {
			t.Errorf("%s is opened before it is fetched", key)
		}
		return nil
	}
	// One stat finds the version, and one checks it after the read.
	if sent := read(""); sent != strings.Join(names, " ") || !slices.Equal(store.fetched, names) || stats != 2 {
		t.Fatalf("it sent %q and fetched %q, with %d stats of one", sent, store.fetched, stats)
	}
	if sent := read(""); sent != "" || len(store.fetched) > 0 {
		t.Errorf("with nothing new, it sent %q and fetched %q", sent, store.fetched)
	}
}

func TestFileThatChangesAfterItIsPrefetchedIsSentAsItIsThen(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	for _, key := range []string{"a", "b", "c"} {
		o.set(key, "1")
	}
	o.before = func(op, key string) error {
		if op == "open" && key == "a" {
			o.set("b", "22")
			delete(o.byKey, "c")
		}
		return nil
	}
	for _, want := range []string{"a b", ""} {
		source, err := files.NewSource(&s.host.Env, files.SourceSettings{After: "keep", Rescan: time.Hour}, &prefetching{objects: o})
		s.check(err)
		source.SetSettle(0)
		if sent := s.readWith(source); sent != want || len(s.host.Doubts()) > 0 {
			t.Fatalf("sent %q, want %q; doubts: %v", sent, want, s.host.Doubts())
		}
	}
}
