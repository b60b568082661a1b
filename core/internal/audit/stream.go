package audit

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
)

// holdPoll is the time between looks at whether a stream is still held.
const holdPoll = 250 * time.Millisecond

// errRetired ends the work for a recipient that gets nothing more.
var errRetired = errors.New("the recipient is retired")

// A stream is what the healer and the timer of one recipient share.
type stream struct {
	name   string
	to     *send.Recipient
	doubts doubt.Keeper
	audits store.Audits
	log    *slog.Logger
	once   bool
	// template is copied for each pass.
	template verify.Verifier

	session *session
	// scanning is the task's, and is full while any of its streams takes a step.
	scanning chan struct{}
	// obstacle is what the holder of the session waits for, or nil.
	obstacle atomic.Pointer[obstacle]
}

// An obstacle keeps a step from beginning: a hold, or else the recipient's silence.
type obstacle struct {
	held   bool
	reason string
	since  time.Time
}

func newStream(opts Options, to *send.Recipient, scanning chan struct{}) *stream {
	r := to.Route
	to = to.InBackground()
	return &stream{
		name: r.To, to: to, doubts: opts.Doubts, audits: opts.Store.Audits(r.Task, r.To), once: opts.Once,
		log:      opts.Log.With("task", r.Task, "peer", r.To),
		template: verify.Verifier{Route: r, Sender: to, Via: opts.Via, Answers: opts.Answers, Scratch: opts.Scratch, Doubts: opts.Doubts},
		session:  newSession(), scanning: scanning,
	}
}

func (s *stream) retired() bool { return !slices.Contains(s.to.Peers(), s.name) }

// A timing is how long a step has worked, and how long it has waited for the stream to catch up.
type timing struct{ work, catchUp time.Duration }

// step calls work once the recipient has all that the source has now, and no other comparison needs
// either of them. work is called again if an operator's comparison cuts it short. took covers all the calls.
func (s *stream) step(ctx context.Context, work func(context.Context) error) (took timing, err error) {
	err = s.session.borrow(ctx, func(ctx context.Context) error {
		if err := s.reach(ctx); err != nil {
			return err
		}
		// This may be a first copy, or a slow link, so it keeps no other recipient waiting.
		asked := time.Now()
		err := s.to.CatchUp(ctx)
		took.catchUp += time.Since(asked)
		if err != nil {
			return err
		}
		if err := acquire(ctx, s.scanning); err != nil {
			return err
		}
		start := time.Now()
		defer func() {
			took.work += time.Since(start)
			<-s.scanning
		}()
		return work(ctx)
	})
	return took, err
}

// reach returns once the stream is not held, and the recipient has answered.
func (s *stream) reach(ctx context.Context) error {
	defer s.obstacle.Store(nil)
	for hold := s.to.Hold(); hold.Active() && !s.retired(); hold = s.to.Hold() {
		s.obstacle.Store(&obstacle{held: true, reason: hold.String(), since: hold.Since})
		if !pause.For(ctx, holdPoll) {
			return ctx.Err()
		}
	}
	if s.retired() {
		return errRetired
	}
	s.obstacle.Store(&obstacle{reason: s.name + " does not answer; it and its hub must be running", since: time.Now()})
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for pause.For(ctx, time.Second) {
			if s.retired() {
				cancel(errRetired)
			}
		}
	}()
	verifier := s.template
	err := verifier.Reach(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// rest returns the pause after work that took some time, so that all the task's streams
// together spend no more than one part in parts on such work.
func (s *stream) rest(took time.Duration, parts int) time.Duration {
	if s.once {
		return 0
	}
	return took * time.Duration(parts*max(len(s.to.Peers()), 1)-1)
}

func findingOf(table string, o verify.Outcome) store.Finding {
	f := store.Finding{Table: table, Compared: time.Now().UnixMicro(), Missing: o.Left.Missing, Extra: o.Left.Extra, Different: o.Left.Different}
	if !o.Compared {
		f.Skipped = o.Skipped
	}
	return f
}
