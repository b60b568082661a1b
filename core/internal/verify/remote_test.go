package verify

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// A directLine carries messages straight between a remote and a responder.
type directLine struct {
	responder *Responder
	answers   *Answers
}

func (l *directLine) SendSealed(_ context.Context, s *route.Stream, kind packet.Kind, content []byte) (int, error) {
	if kind == packet.Ask {
		return len(content), l.responder.Ask(content)
	}
	return len(content), l.answers.Deliver(s, content, len(content))
}

func TestComparisonCrossesAStream(t *testing.T) {
	line, stream := &directLine{answers: &Answers{}}, &route.Stream{Task: "p/x", From: "a", To: "b"}
	line.responder = NewResponder(ResponderOptions{Route: stream, Via: line})
	local := func(rows table) *Local {
		return &Local{
			Dir: t.TempDir(), Settle: func(context.Context) error { return nil },
			Scan: func(_ context.Context, load string, _ sdk.Table, emit func(*sdk.Rows) error) error {
				if load != "db" {
					return service.ErrCannotScan
				}
				return rows.scan(emit)
			},
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	target := local(table{1: "a", 2: "x"})
	wg.Go(func() { line.responder.serve(ctx, target) })

	rows := table{1: "a", 2: "b", 3: "c"}
	source, theirs := local(rows), &remote{via: line, answers: line.answers, route: stream}
	defer source.Close()
	c := &Comparison{
		Source: source, Target: theirs, Load: "db", Table: things,
		Rows: func(_ context.Context, emit func(*sdk.Rows) error) error { return rows.scan(emit) },
	}
	found, err := c.Run(ctx)
	if err != nil || found.Differing != 2 || theirs.bytes == 0 {
		t.Fatalf("got %+v: %v", found, err)
	}
	empty, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: things}}}).Bytes()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := theirs.Do(ctx, Ask{Op: Scan, Session: "next", Load: "folder", Table: empty}); !errors.Is(err, service.ErrCannotScan) {
		t.Fatalf("a load with no tables: %v", err)
	}
}
