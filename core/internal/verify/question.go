package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/route"
)

// A Topic names a question that other packages put to a recipient, by the asks of this one.
type Topic string

// The topics.
const (
	// Status is answered beside any comparison, and disturbs none.
	Status Topic = "status"
	// Cutover takes its turn among the steps of comparisons.
	Cutover Topic = "cutover"
)

// A Handler answers the questions of a topic. Its result is sent as JSON. A question may come twice.
type Handler func(ctx context.Context, question json.RawMessage) (any, error)

// Handle returns a handler that reads its questions as a Q.
func Handle[Q, A any](answer func(context.Context, Q) (A, error)) Handler {
	return func(ctx context.Context, text json.RawMessage) (any, error) {
		var question Q
		if err := json.Unmarshal(text, &question); err != nil {
			return nil, fmt.Errorf("the question is damaged: %w", err)
		}
		return answer(ctx, question)
	}
}

// ErrOldRecipient is the error of a question that the recipient does not know.
var ErrOldRecipient = errors.New("it runs an older release of xflow")

// An Asker puts questions to the recipient of a stream.
type Asker struct {
	Route   *route.Stream
	Via     Messenger
	Answers *Answers
}

// Ask reads the recipient's answer into answer. It fails if the recipient says nothing for a minute.
func (a Asker) Ask(ctx context.Context, topic Topic, question, answer any) error {
	text, err := json.Marshal(question)
	if err != nil {
		return err
	}
	theirs := &remote{via: a.Via, answers: a.Answers, route: a.Route}
	// Every release knows this step, and one that knows no topics answers it with nothing.
	reply, err := theirs.Do(ctx, Ask{Op: Settle, Topic: topic, Question: text})
	if err != nil {
		return err
	}
	if len(reply.Reply) == 0 {
		return ErrOldRecipient
	}
	return json.Unmarshal(reply.Reply, answer)
}

func (l *Local) answer(ctx context.Context, a Ask) (Answer, error) {
	handler := l.Handlers[a.Topic]
	if handler == nil {
		return Answer{}, nil
	}
	result, err := handler(ctx, a.Question)
	if err != nil {
		return Answer{}, err
	}
	reply, err := json.Marshal(result)
	return Answer{Reply: reply}, err
}
