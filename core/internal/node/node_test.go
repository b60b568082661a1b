package node

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

// relayedFiles is a pipeline from "a" to "b" by way of their hub.
var relayedFiles = strings.NewReplacer(`node "b" {}`, "node \"hub\" {}\nnode \"b\" { hub = \"hub\" }", `hub = "b"`, `hub = "hub"`).Replace(nodetest.Direct)

func optionsOf(w *nodetest.World, name string) Options {
	f := w.Files(name)
	return Options{
		Config: f.Config, Plan: f.Plan, Routes: f.Routes, Ring: f.Ring, Self: f.Self,
		Store: w.Store(name), Services: w.Services, Transport: w.Transport, Log: w.Log,
	}
}

func open(w *nodetest.World, once bool, which ...string) (nodes []*Node) {
	// What was in flight at the end of a run is lost with its process.
	w.Transport = &embedded.Transport{}
	for _, name := range which {
		opts := optionsOf(w, name)
		opts.Once = once
		n, err := New(opts)
		w.Check(err)
		nodes = append(nodes, n)
	}
	return nodes
}

func runOnce(w *nodetest.World, patience time.Duration, which ...string) (uint64, error) {
	ctx, cancel := context.WithTimeout(w.Context(), 2*time.Minute)
	defer cancel()
	return RunOnce(ctx, open(w, true, which...), OnceOptions{HoldPatience: patience})
}

func TestSingleRunEndsWhenAllIsSignedForAcrossAHub(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, relayedFiles)
	w.Touch("in/x", "in/y", "in/z")
	_, err := runOnce(w, time.Minute, "a", "hub", "b")
	w.Check(err)
	if got := w.Journal("out"); got != "x y z" || !w.Exists("in/z.finished") {
		t.Fatalf("the run ended early, with %q", got)
	}
}

func TestSingleRunGivesUpOnAHeldRetryThatHasABacklog(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, nodetest.Direct)
	w.Touch("in/a", "out.picky")
	if setAside, err := runOnce(w, time.Minute, "a", "b"); setAside != 1 || err != nil {
		t.Fatalf("%d set aside: %v", setAside, err)
	}
	w.Remove("out.picky")
	w.Touch("out.shut", "in/x", "in/y")
	_, err := w.Store("b").AskRetry(store.AsideFilter{})
	w.Check(err)
	_, err = runOnce(w, 100*time.Millisecond, "a", "b")
	if err == nil || errors.Is(err, context.DeadlineExceeded) || strings.Count(err.Error(), "the journal is shut") != 1 {
		t.Fatalf("want the hold, named once; got %v", err)
	}

	w.Remove("out.shut")
	_, err = runOnce(w, time.Minute, "a", "b")
	w.Check(err)
	if got := w.Journal("out"); got != "a x y" {
		t.Fatalf("got %q", got)
	}
}

func TestReloadMovesALoadAndDrainFinishes(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, nodetest.Direct)
	w.Touch("in/x", "out.shut", "other")
	nodes := open(w, false, "a", "b")
	ctx, _ := w.Go(func(ctx context.Context) { Run(ctx, nodes) })
	w.Await("the hold to reach the sender", func() bool { return nodes[0].Live().Ends[0].Remote })

	sender := nodes[0].view().pipelines[0]
	w.Configure(strings.Replace(nodetest.Direct, `"out"`, `"other"`, 1))
	for i, opts := range []Options{optionsOf(w, "a"), optionsOf(w, "b")} {
		w.Check(nodes[i].Reload(ctx, opts))
	}
	if nodes[0].view().pipelines[0] != sender {
		t.Error("the sender was restarted, though nothing has changed for it")
	}
	w.Await("the hold to clear", func() bool { return nodes[0].Live().Ends[0].Hold.Reason == "" })
	Drain(ctx, nodes)
	if got := w.Journal("other"); got != "x" || !w.Exists("in/x.finished") {
		t.Fatalf("the drain ended early, with %q", got)
	}
	if live := nodes[1].Live(); !live.Stopping || live.Loaded.Files != 1 {
		t.Fatalf("got %+v", live)
	}
}

func TestCatchUpFindsWhatABusySourceHasNotLookedFor(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, strings.Replace(nodetest.Direct, `"spool"`, `"hasty"`, 1))
	nodes := open(w, false, "a", "b")
	ctx, _ := w.Go(func(ctx context.Context) { Run(ctx, nodes) })
	w.Await("the source to wait", func() bool { return w.Exists("in.waiting") })
	w.Touch("in/x")
	w.Check(nodes[0].view().recipient(w.Route().Task, "b").CatchUp(ctx))
	if got := w.Journal("out"); got != "x" {
		t.Fatalf("got %q", got)
	}
}

func TestNoiseIsRefusedAndPacketsFlow(t *testing.T) {
	t.Parallel()
	w := nodetest.New(t, nodetest.Direct)
	w.Touch("in/x")
	nodes := open(w, true, "a", "b")
	w.Transport.Publish(t.Context(), transport.Queue{Node: "b", Lane: w.Route().Lane()}, []byte("noise"))
	_, err := RunOnce(t.Context(), nodes, OnceOptions{HoldPatience: time.Minute})
	w.Check(err)
	if refused := nodes[1].Live().Refused; refused != 1 || w.Journal("out") != "x" {
		t.Fatalf("%d refused, and %q loaded", refused, w.Journal("out"))
	}
}
