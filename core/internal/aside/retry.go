package aside

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A Job is items of one stage that are retried together.
type Job struct {
	Number int64
	Items  []store.Aside
}

// First returns the item whose stage, step and origin all share.
func (j *Job) First() *store.Aside { return &j.Items[0] }

// Batch puts the items back together. Records of a file become a file of their
// own, since the rest of theirs has gone ahead.
func (j *Job) Batch() (*sdk.Batch, error) {
	out := &sdk.Batch{}
	var run *sdk.Rows
	var last item
	for i := range j.Items {
		it, b, err := read(&j.Items[i])
		if err != nil {
			return nil, err
		}
		if it.rows == nil {
			out.Parts, out.Rows = append(out.Parts, b.Parts...), append(out.Rows, b.Rows...)
			continue
		}
		if run == nil || !it.sharesRun(last) {
			run = it.rows.Like()
			run.Retried = true
			if run.File != nil {
				run.File = new(*run.File)
				run.First, run.Last = true, true
				run.File.ID = fmt.Sprintf("retry-%d-%d", j.Number, it.ID)
			}
			out.Rows = append(out.Rows, run)
		}
		run.Append(it.row)
		last = it
	}
	return out, nil
}

// sharesRun reports whether a record may come after another in one run.
func (it item) sharesRun(last item) bool {
	inOrder := it.row.Number == 0 || it.row.Number > last.row.Number
	return inOrder && sameFile(it.rows.File, last.rows.File) && it.Sheet == last.Sheet &&
		it.rows.Attributes == last.rows.Attributes && reflect.DeepEqual(it.rows.Table, last.rows.Table)
}

// sameFile reports whether records are of one version of a file, or both of none.
// It ignores the ID, which each retry changes.
func sameFile(a, b *sdk.File) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Name == b.Name && a.Size == b.Size && a.ModTime.Equal(b.ModTime) && a.Attributes == b.Attributes
}

// Bytes returns the layout of [Job.Batch].
func (j *Job) Bytes() ([]byte, error) {
	b, err := j.Batch()
	if err != nil {
		return nil, err
	}
	return b.Bytes()
}

// End makes changes end the job. An item that has failed again keeps its ID.
func (j *Job) End(changes *store.AsideChanges) {
	type origin struct {
		table, file, sheet, key string
		line                    int64
	}
	originOf := func(a *store.Aside, key string) origin {
		return origin{table: a.Table, file: a.File, sheet: a.Sheet, key: key, line: a.Line}
	}
	byKey, byLine := map[origin][]*store.Aside{}, map[origin][]*store.Aside{}
	for i := range j.Items {
		a := &j.Items[i]
		byKey[originOf(a, a.Key)] = append(byKey[originOf(a, a.Key)], a)
		byLine[originOf(a, "")] = append(byLine[originOf(a, "")], a)
	}
	taken := map[*store.Aside]bool{}
	take := func(a *store.Aside, among map[origin][]*store.Aside, from origin) bool {
		for len(among[from]) > 0 {
			old := among[from][0]
			among[from] = among[from][1:]
			if !taken[old] {
				taken[old] = true
				inherit(a, old)
				return true
			}
		}
		return false
	}
	changes.Job = j.Number
	// A row may have another key at another stage, or under other settings.
	var rekeyed []*store.Aside
	for _, a := range changes.Added {
		if !take(a, byKey, originOf(a, a.Key)) {
			rekeyed = append(rekeyed, a)
		}
	}
	for _, a := range rekeyed {
		take(a, byLine, originOf(a, ""))
	}
}

// inherit makes a the item that old was.
func inherit(a, old *store.Aside) {
	a.ID = old.ID
	if a.OldKey() == "" && old.OldKey() == "" {
		a.Identity = old.Identity
	}
	if a.Again && old.Again {
		a.Time = old.Time
	}
}

// Refuse makes changes end the job with every item as it was, and why it cannot be retried.
// It is not for an unreadable file, whose body would go.
func (j *Job) Refuse(changes *store.AsideChanges, why string) {
	changes.Job = j.Number
	for _, a := range j.Items {
		reason, _, _ := strings.Cut(a.Reason, store.NotRetried)
		a.Reason, a.Time, a.Retry.Valid, a.Again = reason+store.NotRetried+why, time.Now().UnixMicro(), false, false
		changes.Added = append(changes.Added, &a)
	}
}
