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
		if run == nil || it.File != last.File || it.Sheet != last.Sheet || (it.row.Number != 0 && it.row.Number <= last.row.Number) || !reflect.DeepEqual(it.rows.Table, run.Table) {
			run = it.rows.Like()
			if run.Retried = true; run.File != nil {
				run.File, run.First, run.Last = new(*run.File), true, true
				run.File.ID = fmt.Sprintf("retry-%d-%d", j.Number, it.ID)
			}
			out.Rows = append(out.Rows, run)
		}
		run.Append(it.row)
		last = it
	}
	return out, nil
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
		table, file, sheet string
		line               int64
	}
	earlier := map[origin][]*store.Aside{}
	for i := range j.Items {
		a := &j.Items[i]
		from := origin{a.Table, a.File, a.Sheet, a.Line}
		earlier[from] = append(earlier[from], a)
	}
	changes.Job = j.Number
	for _, a := range changes.Added {
		from := origin{a.Table, a.File, a.Sheet, a.Line}
		list := earlier[from]
		// Those passed over have succeeded.
		for i, old := range list {
			if old.Key == a.Key || old.Stage != a.Stage {
				if a.ID, a.Identity, earlier[from] = old.ID, old.Identity, list[i+1:]; a.Again && old.Again {
					a.Time = old.Time
				}
				break
			}
		}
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
