package verify

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// snapshotLife is how long a recipient keeps a scan that nobody asks about.
const snapshotLife = 30 * time.Minute

// ResponderOptions describe the receiving end of a stream.
type ResponderOptions struct {
	Route *route.Stream
	Via   Messenger
	// Scratch is a folder in which snapshots may be kept.
	Scratch string
	// Loads holds those that take the stream's rows. A transforming hub has none.
	Loads  map[*config.Block]*service.Instance
	Doubts func(*config.Block) doubt.Keeper
	// SharesTable reports whether a load's table is filled from elsewhere too. several says that
	// the source has other tables.
	SharesTable func(load *config.Block, table string, several bool) bool
	// CatchUp returns once the stream's sender has all that this node had for it.
	CatchUp func(context.Context) error
	// Handlers and Saw are as in a [Local].
	Handlers map[Topic]Handler
	Saw      func(cutover, load, table string, tally Tally)
}

// A Responder answers the asks of one stream's sender.
type Responder struct {
	opts ResponderOptions
	// asks has the steps of comparisons, and beside the questions that must not disturb them.
	asks, beside chan askMessage
}

// NewResponder returns a responder that answers nothing before [Responder.Run].
func NewResponder(opts ResponderOptions) *Responder {
	return &Responder{opts: opts, asks: make(chan askMessage, 4), beside: make(chan askMessage, 4)}
}

// Ask takes the content of an ask. It never blocks: one that is dropped will be repeated.
func (r *Responder) Ask(content []byte) error {
	var m askMessage
	if err := json.Unmarshal(content, &m); err != nil {
		return fmt.Errorf("its ask is damaged: %w", err)
	}
	lane := r.asks
	if m.Topic == Status {
		lane = r.beside
	}
	select {
	case lane <- m:
	default:
	}
	return nil
}

// Run answers until ctx ends.
func (r *Responder) Run(ctx context.Context) {
	side := &Local{
		Dir: filepath.Join(r.opts.Scratch, rand.Text()), Scan: r.scan, Settle: r.opts.CatchUp,
		Shared: r.sharesTable, Match: r.match, Vouch: r.vouch, Saw: r.opts.Saw, Handlers: r.opts.Handlers,
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { r.serveBeside(ctx) })
	r.serve(ctx, side)
}

// serveBeside answers each question in turn. They are quick, so one that is repeated is answered again.
func (r *Responder) serveBeside(ctx context.Context) {
	side := &Local{Handlers: r.opts.Handlers}
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-r.beside:
			result, stop := startAsk(ctx, side, m)
			// An answer that is lost is asked for again.
			_, _ = sendJSON(ctx, r.opts.Via, r.opts.Route, packet.Answer, <-result)
			stop()
		}
	}
}

// serve works on one ask at a time. A new one means that the sender has given up the last.
func (r *Responder) serve(ctx context.Context, side *Local) {
	defer side.Close()
	var last answerMessage
	var working chan answerMessage
	var expired <-chan time.Time
	stop := func() {}
	defer func() { stop() }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-expired:
			side.Close()
			last = answerMessage{}
			continue
		case last = <-working:
			working, expired = nil, time.After(snapshotLife)
		case m := <-r.asks:
			if m.ID != last.ID {
				stop()
				last, expired = answerMessage{ID: m.ID, Working: true}, nil
				working, stop = startAsk(ctx, side, m)
				continue
			}
		}
		// An answer that is lost is asked for again.
		_, _ = sendJSON(ctx, r.opts.Via, r.opts.Route, packet.Answer, last)
	}
}

func startAsk(ctx context.Context, side Side, m askMessage) (result chan answerMessage, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	result = make(chan answerMessage, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		answer, err := side.Do(ctx, m.Ask)
		reply := answerMessage{ID: m.ID, Answer: answer, Cannot: errors.Is(err, service.ErrCannotScan)}
		if err != nil {
			reply.Error = err.Error()
		}
		result <- reply
	})
	return result, func() {
		cancel()
		wg.Wait()
	}
}

func (r *Responder) loadNamed(name string) (*config.Block, error) {
	for b := range r.opts.Loads {
		if b.Name == name {
			return b, nil
		}
	}
	return nil, fmt.Errorf("the files there have no load %q", name)
}

func (r *Responder) scan(ctx context.Context, load string, t sdk.Table, emit func(*sdk.Rows) error) error {
	b, err := r.loadNamed(load)
	if err != nil {
		return err
	}
	scanner := r.opts.Loads[b].Another()
	defer scanner.Close()
	return scanner.Scan(ctx, t, func(batch service.Data) error { return eachRun(batch, emit) })
}

func (r *Responder) match(ctx context.Context, load string, rows *sdk.Rows) (*sdk.Match, error) {
	b, err := r.loadNamed(load)
	if err != nil {
		return nil, err
	}
	matcher := r.opts.Loads[b].Another()
	defer matcher.Close()
	return matcher.Match(ctx, rows)
}

// vouch tells the doubts of a load, and of the extract that sends its rows back, that
// a table is equal to this stream's source.
func (r *Responder) vouch(load, table string, began time.Time) error {
	b, err := r.loadNamed(load)
	if err != nil {
		return err
	}
	s := r.opts.Route
	proof := store.Proof{Table: table, Peer: s.Origin, Began: began}
	if err := r.opts.Doubts(b).Disprove(proof, s.Pipeline.Origins(s.To)); err != nil {
		return err
	}
	extract := returnExtract(s)
	if extract == nil {
		return nil
	}
	return r.opts.Doubts(extract).Disprove(proof, s.Pipeline.Recipients(s.To))
}

// returnExtract returns the block that sends a stream's tables back unchanged, or nil. A table
// that is equal in one direction is then equal in the other.
func returnExtract(s *route.Stream) *config.Block {
	p := s.Pipeline
	elsewhere := func(b *config.Block) bool { return !slices.Contains(b.At, s.To) }
	extracts := slices.DeleteFunc(slices.Clone(p.Extracts), elsewhere)
	loads := slices.DeleteFunc(slices.Clone(p.Loads), elsewhere)
	if !p.TwoWay() || !p.Versioned || len(p.Routes)+len(p.Transforms) > 0 || len(extracts) != 1 || len(loads) != 1 || loads[0].KeepsRows {
		return nil
	}
	return extracts[0]
}

func (r *Responder) sharesTable(a Ask, table string) bool {
	b, err := r.loadNamed(a.Load)
	return err == nil && r.opts.SharesTable(b, table, a.Several)
}

func eachRun(batch service.Data, emit func(*sdk.Rows) error) error {
	b, err := sdk.ReadBatch(batch.Bytes)
	for i := 0; err == nil && i < len(b.Rows); i++ {
		err = emit(b.Rows[i])
	}
	return err
}
