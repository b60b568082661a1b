package monitor

import (
	"hash/crc32"

	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Tally is the content of a batch.
type Tally struct {
	status.Amount
	Items store.Items
	// Empty is set if the batch holds no data, begins or ends no file, and tells of no change of schema.
	Empty bool
	// copied has the runs that are part of a copy of tables.
	copied []copyRun
}

type copyRun struct {
	table    string
	progress sdk.Progress
	last     bool
}

// TallyOf counts a batch.
func TallyOf(batch []byte) (Tally, error) {
	index, data, err := wire.ReadIndex(batch)
	if err != nil {
		return Tally{}, err
	}
	t := Tally{Items: make(store.Items, 0, len(index.Parts)), Empty: len(index.Parts) == 0}
	t.Bytes = int64(len(data))
	for _, p := range index.Parts {
		if p.File.GetFolder() {
			continue
		}
		it := itemOf(p.File)
		it.Upto = p.Offset + int64(p.Length)
		it.First = p.Offset == 0
		it.Last, it.Abort = p.Last, p.Abort
		t.Items = append(t.Items, it)
		if p.Last {
			t.Files++
		}
	}
	// Changes to several tables may take turns, in thousands of runs.
	places := map[store.Item]int{}
	for _, r := range index.Runs {
		t.Rows += int64(r.Count)
		// The copy of a table also has a File, but of no size.
		if r.Last && r.File.GetSize() > 0 {
			t.Files++
		}
		if r.Count > 0 || r.First || r.Last || r.Abort || wire.History(r.Table) != nil {
			t.Empty = false
		}
		if progress, ok := sdk.ProgressOf(r); ok && !r.Retried {
			t.copied = append(t.copied, copyRun{table: string(r.Table.GetName()), progress: progress, last: r.Last})
		}
		key := itemOf(r.File)
		if key.Name == "" {
			key = store.Item{Name: string(r.Table.GetName())}
		}
		if _, seen := places[key]; !seen {
			places[key] = len(t.Items)
			t.Items = append(t.Items, key)
		}
		it := &t.Items[places[key]]
		it.Rows += int64(r.Count)
		it.First = it.First || r.First
		it.Last = it.Last || r.Last
		it.Abort = it.Abort || r.Abort
	}
	return t, nil
}

func itemOf(f *wire.File) store.Item {
	return store.Item{Name: string(f.GetName()), Size: f.GetSize(), Version: max(crc32.ChecksumIEEE([]byte(f.GetId())), 1)}
}
