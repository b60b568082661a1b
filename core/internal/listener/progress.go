package listener

import (
	"log/slog"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/route"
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
	mu    sync.Mutex
	moved map[place]tally
	// aside counts what this run has set aside, or heard of being set aside.
	aside map[asideKey]uint64
}

type asideKey struct {
	stream *route.Stream
	heard  bool
}

func (p *progress) setAside(s *route.Stream, items uint64, heard bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.aside == nil {
		p.aside = map[asideKey]uint64{}
	}
	p.aside[asideKey{s, heard}] += items
}

// countAside totals what stopped nodes have set aside. Both ends of a stream may
// have counted the same items.
func countAside(nodes []*Node) (total uint64) {
	streams := map[*route.Stream]uint64{}
	for _, n := range nodes {
		for key, items := range n.progress.aside {
			streams[key.stream] = max(streams[key.stream], items)
		}
	}
	for _, items := range streams {
		total += items
	}
	return total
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
