package node

import (
	"github.com/xflow-etl/xflow/core/internal/catchup"
	"github.com/xflow-etl/xflow/core/internal/cutover"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// takeQuestions has a stream's responder also answer its sender's waits and cut-overs.
func takeQuestions(e *env, s *receive.Stream, opts *verify.ResponderOptions) {
	r := s.Route()
	records := catchup.Records{Node: e.name, Pipeline: r.Pipeline, Store: e.store}
	status := &catchup.Responder{Records: records, Stream: s, Retries: e.retries, Onward: func() (streams []catchup.Stream) {
		if t, isHub := e.view.Load().tasks[r.Onward]; isHub {
			for _, onward := range t.State().Streams {
				streams = append(streams, e.catchupStream(t.To(onward.Recipient)))
			}
		}
		return streams
	}}
	signer := &cutover.Responder{Route: r, Status: status.Status, Loads: opts.Loads, Key: func() *identity.PrivateKey { return e.link.Files().Self.Signing }}
	opts.Handlers = map[verify.Topic]verify.Handler{verify.Status: status.Handler(), verify.Cutover: signer.Handler()}
	opts.Saw = signer.Saw
}
