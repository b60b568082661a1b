package node

import (
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A tally is the content of a batch.
type tally struct {
	status.Amount
	items store.Items
}

// tallyOf counts a batch. It is empty if it holds no data, and begins or ends no file.
func tallyOf(batch []byte) (t tally, empty bool, err error) {
	index, data, err := wire.ReadIndex(batch)
	if err != nil {
		return t, false, err
	}
	t.Bytes, empty = int64(len(data)), len(index.Parts) == 0
	t.items = make(store.Items, 0, len(index.Parts))
	for _, p := range index.Parts {
		if p.File.GetFolder() {
			continue
		}
		it := itemOf(p.File)
		it.Upto, it.First, it.Last, it.Abort = p.Offset+int64(p.Length), p.Offset == 0, p.Last, p.Abort
		if t.items = append(t.items, it); p.Last {
			t.Files++
		}
	}
	// Changes to several tables may take turns, in thousands of runs.
	places := map[store.Item]int{}
	for _, r := range index.Runs {
		// The copy of a table also has a File, but of no size.
		if t.Rows += int64(r.Count); r.Last && r.File.GetSize() > 0 {
			t.Files++
		}
		empty = empty && r.Count == 0 && !r.First && !r.Last && !r.Abort
		key := itemOf(r.File)
		if key.Name == "" {
			key = store.Item{Name: string(r.Table.GetName())}
		}
		if _, seen := places[key]; !seen {
			places[key], t.items = len(t.items), append(t.items, key)
		}
		it := &t.items[places[key]]
		it.Rows, it.First, it.Last, it.Abort = it.Rows+int64(r.Count), it.First || r.First, it.Last || r.Last, it.Abort || r.Abort
	}
	return t, empty, nil
}

func itemOf(f *wire.File) store.Item {
	return store.Item{Name: string(f.GetName()), Size: f.GetSize(), Version: max(crc32.ChecksumIEEE([]byte(f.GetId())), 1)}
}

// progress gathers what has moved, so that the log has a line a second at most
// for each stream.
type progress struct {
	mu    sync.Mutex
	moved map[movement]status.Amount
	// heard counts, by recipient, the items that its receipts have reported in this run.
	heard map[string]uint64
}

type movement struct {
	place
	verb string
}

func (p *progress) hear(recipient string, items uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heard == nil {
		p.heard = map[string]uint64{}
	}
	p.heard[recipient] += items
}

func (p *progress) add(at place, verb string, t tally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved == nil {
		p.moved = map[movement]status.Amount{}
	}
	p.moved[movement{at, verb}] = p.moved[movement{at, verb}].Plus(t.Amount)
}

func (p *progress) report(log *slog.Logger) {
	p.mu.Lock()
	moved := p.moved
	p.moved = nil
	p.mu.Unlock()
	for m, t := range moved {
		args := []any{"task", m.task}
		if m.inbound {
			args = append(args, "from", m.peer)
		} else if m.peer != "" {
			args = append(args, "to", m.peer)
		}
		if t.Files > 0 || t.Rows == 0 {
			args = append(args, "files", t.Files)
		}
		if t.Rows > 0 {
			args = append(args, "rows", t.Rows)
		}
		log.Info(m.verb, append(args, "size", humanize.Bytes(uint64(t.Bytes)))...)
	}
}

// A flood of faults must not become a flood of log lines.
const (
	burstLines  = 50
	burstPeriod = 10 * time.Second
)

// A burst counts the lines of one kind in the present period.
type burst struct {
	mu    sync.Mutex
	since time.Time
	count int
}

// allows reports whether one more line may be logged. In place of the first
// that may not, it logs more.
func (b *burst) allows(log *slog.Logger, more string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.since) > burstPeriod {
		b.since, b.count = time.Now(), 0
	}
	if b.count++; b.count == burstLines+1 {
		log.Warn(more)
	}
	return b.count <= burstLines
}

// logAside counts and names the items of a commit, other than those that were there before.
func (n *Node) logAside(changes *store.AsideChanges) {
	if changes == nil {
		return
	}
	n.asideCount.Add(int64(len(changes.Added)))
	node := ""
	if len(n.view().config.Nodes) > 1 {
		node = " --node " + n.name
	}
	for _, a := range changes.Added {
		if a.ID == 0 || (a.Again && changes.Job != 0) || !n.asides.allows(n.log, "more is being set aside than is logged; see xflow aside list") {
			continue
		}
		what := "row"
		if a.Whole {
			what = "file"
		}
		n.log.Warn(fmt.Sprintf("%s: %s; the %s is set aside (xflow aside show %d%s)", aside.Where(a), a.Reason, what, a.ID, node), "task", a.Task)
	}
}
