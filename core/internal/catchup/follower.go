package catchup

import (
	"context"
	"errors"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
)

// answerPatience is how long one question to a recipient lasts.
const answerPatience = 5 * time.Second

// A Stream is a running sending end, and the way to its recipient.
type Stream struct {
	To    *send.Recipient
	Asker verify.Asker
	// Neighbour is set if the recipient runs in this process, and so is sure to answer.
	Neighbour bool
}

// A question asks a recipient how a pipeline stands there.
type question struct {
	Patience time.Duration `json:"patience"`
	// Retry has the rows that wait for other rows tried now.
	Retry bool `json:"retry,omitempty"`
	// Goals are those of a transforming hub's last answer, which keeps nothing between questions.
	Goals map[string]delivery.Position `json:"goals,omitempty"`
}

type answer struct {
	Status
	// Goals has, for each recipient beyond a hub, the packet that it must sign for.
	Goals map[string]delivery.Position `json:"goals,omitempty"`
}

// A follower follows one stream up to a goal, which is the last packet that it has when it is first looked at.
type follower struct {
	stream   Stream
	goal     delivery.Position
	question question
	// owed is set once the goal has been seen unsigned, so that its receipt is known to be recent.
	owed bool
}

func (s *Status) noteHold(h monitor.Hold, patience time.Duration) {
	switch {
	case h.Outlasts(patience):
		s.Held = h.String()
	case h.Active():
		s.pend("%s", h)
	}
}

func (f *follower) look(ctx context.Context) (s Status, err error) {
	state := f.stream.To.State()
	if state.Copying {
		f.goal = delivery.Position{}
	} else if f.goal.Epoch != state.Epoch {
		f.goal = delivery.Position{Epoch: state.Epoch, Seq: state.Last}
	}
	switch {
	case state.Retired:
		return s, nil
	case state.Copying:
		s.pend("a fresh copy for %s is being read", state.Recipient)
		s.noteHold(f.stream.To.Hold(), f.question.Patience)
	case state.Signed < f.goal.Seq:
		f.owed = true
		s.pend("%s has yet to apply %s", state.Recipient, terminal.Count(int64(f.goal.Seq-state.Signed), "packet"))
		s.noteHold(state.Hold, f.question.Patience)
	case state.Passing && state.Route.Onward == "":
		s.pend("%s keeps rows that it has yet to load", state.Recipient)
		s.noteHold(state.Hold, f.question.Patience)
	default:
		return f.ask(ctx, state)
	}
	return s, nil
}

// ask is for a recipient that has signed for the goal.
func (f *follower) ask(ctx context.Context, state send.StreamState) (Status, error) {
	asking, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	var a answer
	err := f.stream.Asker.Ask(asking, verify.Status, f.question, &a)
	switch {
	case ctx.Err() != nil:
		return Status{}, ctx.Err()
	case errors.Is(err, verify.ErrOldRecipient):
		return byReceipts(state), nil
	case err != nil && asking.Err() != nil:
		return f.unanswered(state), nil
	case err != nil:
		return Status{}, err
	}
	f.question.Retry, f.question.Goals = false, a.Goals
	if now := f.stream.To.State(); now.Epoch != state.Epoch {
		a.pend("%s needs a fresh copy", state.Recipient)
	}
	if !a.finished() {
		pause.For(ctx, askEvery)
	}
	return a.Status, nil
}

// unanswered goes by the receipts of a recipient that has gone away, if they are recent and leave nothing to ask about.
func (f *follower) unanswered(state send.StreamState) (s Status) {
	if f.stream.Neighbour || !f.owed || state.Aside > 0 || state.Doubts > 0 || state.Passing {
		s.pend("%s has signed for everything, and has yet to say what is set aside or in doubt there; it and its hub must be running", state.Recipient)
	}
	return s
}

// byReceipts is all that can be known of a recipient of the first release.
func byReceipts(state send.StreamState) (s Status) {
	if state.Passing {
		s.pend("the recipients beyond %s have yet to sign", state.Recipient)
	}
	if state.Aside > 0 {
		s.concern("%s has set aside %s since the stream began, and runs an older release that cannot say which are left; see xflow aside list there",
			state.Recipient, terminal.Count(int64(state.Aside), "item"))
	}
	if state.Doubts > 0 {
		s.concern("%s has %s; see xflow doubts there", state.Recipient, terminal.Count(state.Doubts, "doubt"))
	}
	return s
}
