package node

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// answerPatience is how long a recipient may say nothing to an ask.
	answerPatience = time.Minute
	// snapshotLife is how long a recipient keeps a scan that nobody asks about.
	snapshotLife = 30 * time.Minute
)

// An askMessage may be lost, so it is repeated until it is answered.
type askMessage struct {
	ID string `json:"id"`
	verify.Ask
}

type answerMessage struct {
	ID string `json:"id"`
	// Working says that the ask has come, and is not yet done.
	Working bool   `json:"working,omitempty"`
	Error   string `json:"error,omitempty"`
	// Cannot says that the load has no tables.
	Cannot bool `json:"cannot,omitempty"`
	verify.Answer
}

func (n *Node) scratch(name string) string { return filepath.Join(n.store.Dir(), "scratch", name) }

// tell publishes an ask or an answer, sealed, and returns its size.
func (n *Node) tell(ctx context.Context, kind packet.Kind, s *route.Stream, message any) (size int, err error) {
	to := s.To
	q, _ := s.Forward(n.name)
	if kind.Backward() {
		to = s.From
		q, _ = s.Back(n.name)
	}
	content, err := json.Marshal(message)
	if err != nil {
		return 0, err
	}
	keys, err := n.view().ring.Keys(to)
	if err != nil {
		return 0, err
	}
	p := &packet.Packet{Recipients: []packet.Recipient{{Node: to}}}
	p.Head = n.head(kind, s.Task, s.Pipeline.Priority, p.Recipients)
	if p.Recipients[0].Secret, err = p.SealSecret(content, keys); err != nil {
		return 0, err
	}
	sealed, err := p.Seal(nil, n.view().self.Signing)
	if err != nil {
		return 0, err
	}
	return len(sealed), n.via(s).Publish(ctx, q, sealed)(ctx)
}

// answers hands each answer to the ask that waits for it.
type answers struct {
	waiting sync.Map
}

type askKey struct {
	stream, id string
}

type heard struct {
	answerMessage
	size int
}

func (a *answers) deliver(s *route.Stream, content []byte, size int) error {
	h := heard{size: size}
	if err := json.Unmarshal(content, &h.answerMessage); err != nil {
		return fmt.Errorf("its answer is damaged: %w", err)
	}
	if waiter, ok := a.waiting.Load(askKey{s.Name(), h.ID}); ok {
		select {
		case waiter.(chan heard) <- h:
		default:
		}
	}
	return nil
}

// A remoteSide is the recipient of a stream, as the other side of a comparison.
type remoteSide struct {
	node   *Node
	stream *route.Stream
	// bytes counts the messages, both ways.
	bytes int64
}

func (r *remoteSide) Do(ctx context.Context, a verify.Ask) (verify.Answer, error) {
	m, replies := askMessage{ID: rand.Text(), Ask: a}, make(chan heard, 4)
	r.node.answers.waiting.Store(askKey{r.stream.Name(), m.ID}, replies)
	defer r.node.answers.waiting.Delete(askKey{r.stream.Name(), m.ID})
	backoff, again, alive := retry.Backoff{Min: 3 * time.Second, Max: 15 * time.Second}, time.After(0), time.Now()
	for {
		select {
		case <-ctx.Done():
			return verify.Answer{}, ctx.Err()
		case <-again:
			if time.Since(alive) > answerPatience {
				return verify.Answer{}, fmt.Errorf("%s does not answer; it and its hub must be running", r.stream.To)
			}
			sending, cancel := context.WithTimeout(ctx, answerPatience)
			// A publish that fails is one more that is not answered.
			size, _ := r.node.tell(sending, packet.Ask, r.stream, m)
			cancel()
			r.bytes, again = r.bytes+int64(size), time.After(backoff.Next())
		case h := <-replies:
			switch r.bytes, alive = r.bytes+int64(h.size), time.Now(); {
			case h.Cannot:
				return verify.Answer{}, service.ErrCannotScan
			case h.Error != "":
				return verify.Answer{}, fmt.Errorf("at %s: %s", r.stream.To, h.Error)
			case !h.Working:
				return h.Answer, nil
			}
		}
	}
}

// An examiner answers the asks of one stream's sender.
type examiner struct {
	*incoming
	asks chan askMessage
}

func (in *incoming) newExaminer() *examiner {
	return &examiner{incoming: in, asks: make(chan askMessage, 4)}
}

func (e *examiner) ask(content []byte) error {
	var m askMessage
	if err := json.Unmarshal(content, &m); err != nil {
		return fmt.Errorf("its ask is damaged: %w", err)
	}
	select {
	case e.asks <- m:
	default:
	}
	return nil
}

// run works on one ask at a time. A new one means that the sender has given up the last.
func (e *examiner) run(ctx context.Context) {
	side := &verify.Local{Dir: e.node.scratch(rand.Text()), Scan: e.scan, Settle: e.settle, Shared: e.sharesTable, Match: e.match, Vouch: e.vouch}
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
		case m := <-e.asks:
			if m.ID != last.ID {
				stop()
				last, expired = answerMessage{ID: m.ID, Working: true}, nil
				working, stop = startAsk(ctx, side, m)
				continue
			}
		}
		// An answer that is lost is asked for again.
		_, _ = e.node.tell(ctx, packet.Answer, e.route, last)
	}
}

func startAsk(ctx context.Context, side verify.Side, m askMessage) (result chan answerMessage, stop func()) {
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

func (e *examiner) sinkNamed(load string) (*sink, error) {
	sinks := e.target.sinksNamed(load)
	if len(sinks) == 0 || e.onward != nil {
		return nil, fmt.Errorf("the files there have no load %q", load)
	}
	return sinks[0], nil
}

func (e *examiner) match(ctx context.Context, load string, rows *sdk.Rows) (*sdk.Match, error) {
	s, err := e.sinkNamed(load)
	if err != nil {
		return nil, err
	}
	matcher := s.Another()
	defer matcher.Close()
	return matcher.Match(ctx, rows)
}

// vouch tells a load's doubts that a table is equal to this stream's source.
func (e *examiner) vouch(load, table string, began time.Time) error {
	s, err := e.sinkNamed(load)
	if err != nil {
		return err
	}
	return e.target.doubts(s.block).Disprove(store.Proof{Table: table, Peer: e.route.Origin, Began: began}, e.target.pipeline.Origins(e.node.name))
}

func (e *examiner) scan(ctx context.Context, load string, t sdk.Table, emit func(*sdk.Rows) error) error {
	s, err := e.sinkNamed(load)
	if err != nil {
		return err
	}
	scanner := s.Another()
	defer scanner.Close()
	return scanner.Scan(ctx, t, func(batch service.Data) error { return eachRun(batch, emit) })
}

// A destination is where a load's settings say that its rows go.
type destination struct {
	URL, Path, Table any
}

func destinationOf(plan *config.Plan, load *config.Block) (d destination) {
	// Settings are a JSON object, whose other members do not matter here.
	_ = json.Unmarshal(plan.Settings[load], &d)
	return d
}

// sharesTable reports whether a load's table is filled from elsewhere too: by the
// source's other tables, or by a load of another pipeline that names it.
func (e *examiner) sharesTable(a verify.Ask, table string) bool {
	ours := destinationOf(e.target.plan, e.target.sinksNamed(a.Load)[0].block)
	if name, _ := ours.Table.(string); name != "" {
		if table = name; a.Several {
			return true
		}
	}
	for _, p := range e.node.view().parts {
		if p.target == nil || p.pipeline.ID == e.target.pipeline.ID {
			continue
		}
		for _, s := range p.target.sinks {
			theirs := destinationOf(p.plan, s.block)
			name, _ := theirs.Table.(string)
			if theirs.Table = ours.Table; names.Alike(name, table) && reflect.DeepEqual(theirs, ours) {
				return true
			}
		}
	}
	return false
}

// settle waits until the sender has all that this node had for it.
func (e *examiner) settle(ctx context.Context) error {
	for _, o := range e.node.view().outgoing {
		if o.stream(e.route.From) != nil && o.source != nil && o.pipeline.TwoWay() {
			if err := o.drain(ctx, e.route.From); err != nil {
				return err
			}
		}
	}
	return nil
}

func eachRun(batch service.Data, emit func(*sdk.Rows) error) error {
	b, err := sdk.ReadBatch(batch.Bytes)
	for i := 0; err == nil && i < len(b.Rows); i++ {
		err = emit(b.Rows[i])
	}
	return err
}
