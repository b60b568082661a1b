package catchup

import (
	"context"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// A Responder tells a stream's sender how the pipeline stands at the recipient.
type Responder struct {
	Records Records
	Stream  *receive.Stream
	Retries *aside.Retries
	// Onward returns the streams on which a transforming hub sends the data on. Elsewhere it returns none.
	Onward func() []Stream
}

// Handler answers the topic [verify.Status].
func (r *Responder) Handler() verify.Handler { return verify.Handle(r.answer) }

func (r *Responder) answer(ctx context.Context, q question) (a answer, err error) {
	if q.Retry {
		if err := r.Retries.Mend(true); err != nil {
			return a, err
		}
	}
	if a.Status, err = r.Status(); err != nil {
		return a, err
	}
	if !a.finished() {
		a.noteHold(r.Stream.State().Hold, q.Patience)
	}
	a.Goals = map[string]delivery.Position{}
	for _, onward := range r.Onward() {
		to := onward.To.Route.To
		f := &follower{stream: onward, goal: q.Goals[to], question: question{Patience: q.Patience, Retry: q.Retry}}
		theirs, err := f.look(ctx)
		if err != nil {
			return a, err
		}
		a.add(theirs)
		a.Goals[to] = f.goal
	}
	return a, nil
}

// Status says how the pipeline stands at this node.
func (r *Responder) Status() (Status, error) {
	// A retry changes the records, so it is looked for first.
	state := r.Stream.State()
	s, err := r.Records.Status()
	if err != nil {
		return s, err
	}
	switch {
	case state.KeepsTables:
		s.pend("%s keeps rows that it has yet to load", r.Records.Node)
	case state.Remaining.Has(receive.Retrying):
		s.pend("%s is retrying rows that were set aside", r.Records.Node)
	case state.Remaining.Has(receive.Checking | receive.Missing):
		s.pend("%s has yet to find that its target has all that it signed for", r.Records.Node)
	}
	return s, nil
}
