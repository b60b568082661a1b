package listener

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/sdk"
)

// A tally is the content of some batches.
type tally struct {
	files int
	bytes int64
}

func tallyOf(b *sdk.Batch) tally {
	var t tally
	for _, p := range b.Parts {
		if t.bytes += int64(len(p.Data)); p.Last && !p.File.Mode.IsDir() {
			t.files++
		}
	}
	return t
}

// progress gathers what has moved, so that the log has a line a second at most
// for each stream.
type progress struct {
	// aside counts what this run has set aside, or heard of being set aside.
	aside atomic.Int64

	mu    sync.Mutex
	moved map[place]tally
}

func (p *progress) add(at place, t tally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved == nil {
		p.moved = map[place]tally{}
	}
	old := p.moved[at]
	p.moved[at] = tally{files: old.files + t.files, bytes: old.bytes + t.bytes}
}

func (p *progress) report(log *slog.Logger) {
	p.mu.Lock()
	moved := p.moved
	p.moved = nil
	p.mu.Unlock()
	for at, t := range moved {
		size := humanize.Bytes(uint64(t.bytes))
		if at.inbound {
			log.Info("loaded", "task", at.task, "from", at.peer, "files", t.files, "size", size)
		} else {
			log.Info("extracted", "task", at.task, "files", t.files, "size", size)
		}
	}
}
