package verify

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
)

// answerTimeout is how long a recipient may say nothing to an ask.
const answerTimeout = time.Minute

// An askMessage may be lost, so it is repeated until it is answered.
type askMessage struct {
	ID string `json:"id"`
	Ask
}

type answerMessage struct {
	ID string `json:"id"`
	// Working says that the ask has come, and is not yet done.
	Working bool   `json:"working,omitempty"`
	Error   string `json:"error,omitempty"`
	// Cannot says that the load has no tables.
	Cannot bool `json:"cannot,omitempty"`
	Answer
}

// A Messenger carries asks and answers along a stream, so that only its other end can read them.
type Messenger interface {
	// SendSealed returns the size of the packet.
	SendSealed(ctx context.Context, s *route.Stream, kind packet.Kind, content []byte) (size int, err error)
}

func sendJSON(ctx context.Context, via Messenger, s *route.Stream, kind packet.Kind, message any) (size int, err error) {
	content, err := json.Marshal(message)
	if err != nil {
		return 0, err
	}
	return via.SendSealed(ctx, s, kind, content)
}

// Answers hands each answer that reaches a node to the ask that waits for it. The zero
// value is ready, and safe for concurrent use.
type Answers struct {
	waiting sync.Map
}

type askKey struct {
	stream, id string
}

type sizedAnswer struct {
	answerMessage
	size int
}

// Deliver takes the content of an answer whose packet had some size. It never blocks.
func (a *Answers) Deliver(s *route.Stream, content []byte, size int) error {
	answer := sizedAnswer{size: size}
	if err := json.Unmarshal(content, &answer.answerMessage); err != nil {
		return fmt.Errorf("its answer is damaged: %w", err)
	}
	if waiter, ok := a.waiting.Load(askKey{s.Name(), answer.ID}); ok {
		select {
		case waiter.(chan sizedAnswer) <- answer:
		default:
		}
	}
	return nil
}

// A remote is the recipient of a stream, as the other side of a comparison.
type remote struct {
	via     Messenger
	answers *Answers
	route   *route.Stream
	// patient waits for an answer however long it takes, and asks as seldom as a sender probes.
	patient bool
	// bytes counts the messages, both ways.
	bytes int64
}

func (r *remote) Do(ctx context.Context, a Ask) (Answer, error) {
	m := askMessage{ID: rand.Text(), Ask: a}
	key, replies := askKey{r.route.Name(), m.ID}, make(chan sizedAnswer, 4)
	r.answers.waiting.Store(key, replies)
	defer r.answers.waiting.Delete(key)
	backoff := retry.Backoff{Min: 3 * time.Second, Max: 15 * time.Second}
	if r.patient {
		backoff.Max = 2 * time.Minute
	}
	again, lastHeard := time.After(0), time.Now()
	for {
		select {
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		case <-again:
			if !r.patient && time.Since(lastHeard) > answerTimeout {
				return Answer{}, fmt.Errorf("%s does not answer; it and its hub must be running", r.route.To)
			}
			sending, cancel := context.WithTimeout(ctx, answerTimeout)
			// A publish that fails is one more that is not answered.
			size, _ := sendJSON(sending, r.via, r.route, packet.Ask, m)
			cancel()
			r.bytes += int64(size)
			again = time.After(backoff.Next())
		case reply := <-replies:
			r.bytes += int64(reply.size)
			lastHeard = time.Now()
			switch {
			case reply.Cannot:
				return Answer{}, service.ErrCannotScan
			case reply.Error != "":
				return Answer{}, fmt.Errorf("at %s: %s", r.route.To, reply.Error)
			case !reply.Working:
				return reply.Answer, nil
			}
		}
	}
}
