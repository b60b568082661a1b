package store

import (
	"database/sql"
	"errors"
	"fmt"
	"testing"
)

func TestItemOutlastsACommitThatFailed(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	one := func(task string) *AsideChanges {
		return &AsideChanges{Place: Place{Task: task}, Added: []*Aside{{Batch: []byte("row")}}}
	}
	first, full := one("p/x"), errors.New("the disk is full")
	err := s.updateFiles(func(tx *sql.Tx, gone *[]string) error { return errors.Join(first.write(tx, gone), full) })
	if !errors.Is(err, full) {
		t.Fatal(err)
	}
	ok(s.Applied(nil, one("q/x")))
	ok(s.Applied(nil, first))
	if n := must(s.CountAsides(AsideFilter{})); n != 2 {
		t.Errorf("%d items are kept", n)
	}
}

func TestRetriesKeepTheOrderOfARowsChanges(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	changes := &AsideChanges{Place: Place{Task: "p/x"}}
	for _, item := range [][2]string{{"early", "1"}, {"late", "2"}, {"late", ""}, {"early", "2"}, {"early", ""}} {
		changes.Added = append(changes.Added, &Aside{Stage: item[0], Key: item[1], Batch: []byte("row")})
	}
	ok(s.Applied(nil, changes))
	must(s.AskRetry(AsideFilter{}))
	var jobs [][]int64
	for {
		job, items, err := s.NextRetry(changes.Place)
		if ok(err); len(items) == 0 {
			break
		}
		var ids []int64
		for _, item := range items {
			ids = append(ids, item.ID)
		}
		jobs = append(jobs, ids)
		ok(s.Applied(nil, &AsideChanges{Place: changes.Place, Job: job}))
	}
	if got := fmt.Sprint(jobs); got != "[[1 5] [2 3] [4]]" {
		t.Errorf("the jobs are %s", got)
	}
}
