package node

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/store"
)

func TestIdleNodeLeavesItsStoreAlone(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, relayedFiles)
	w.Touch("in/x")
	_, err := runOnce(w, 0, "a", "hub", "b")
	w.Check(err)
	for _, n := range open(w, false, "a", "hub", "b") {
		keeper := newHousekeeper(n.env, n.requests)
		defer keeper.watch.Close()
		w.Check(n.requests.poll(t.Context(), nil))
		if !keeper.tend() {
			t.Errorf("%s does not look at its start", n.Name())
		}
		if keeper.followsClock() {
			t.Errorf("%s would wake by the clock", n.Name())
		}
		for range 100 {
			if keeper.tend() {
				t.Fatalf("%s looks again", n.Name())
			}
		}
	}
}

// Each step comes after the node's work on the last, so the node needs waking for it.
func TestNodeWakesForWhatAnotherProcessStores(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, nodetest.Direct)
	w.Touch("in/a", "out.picky")
	nodes := open(w, false, "a", "b")
	w.Go(func(ctx context.Context) { Run(ctx, nodes) })
	w.Await("the progress to be logged", func() bool { return strings.Contains(w.Logged(), "msg=extracted") })
	visitor, err := store.Visit(w.Store("b").Dir())
	w.Check(err)
	defer visitor.Close()
	w.Await("the file to be set aside", func() bool {
		count, err := visitor.CountAsides(store.AsideFilter{})
		return count == 1 && err == nil
	})

	w.Remove("out.picky")
	_, err = visitor.AskRetry(store.AsideFilter{})
	w.Check(err)
	w.Await("the retry", func() bool { return w.Journal("out") == "a" })

	text, err := json.Marshal(Request{Action: Retire, Recipient: "nobody"})
	w.Check(err)
	id, err := visitor.Ask(text)
	w.Check(err)
	// Asking for the reply would write again, and wake the node itself.
	w.Await("the answer", func() bool {
		waiting, err := visitor.Requests()
		return len(waiting) == 0 && err == nil
	})
	if reply, err := visitor.Reply(id); reply == nil {
		t.Errorf("the request has lapsed: %v", err)
	}
}
