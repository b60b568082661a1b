package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
)

// A Host runs the nodes here that are not running, with no source read, so that they do what they have been asked.
type Host func(context.Context) error

// AskSenders puts a request to the sender of each stream, and returns the replies in the same order,
// some of which may be empty if it fails. If a sender is not running, host runs until all have answered.
func AskSenders(ctx context.Context, streams []SentStream, action node.Action, host Host) ([]node.Reply, error) {
	var hosting atomic.Bool
	hosting.Store(slices.ContainsFunc(streams, func(s SentStream) bool { return !s.Sender.Running() }))

	replies := make([]node.Reply, len(streams))
	errs := make([]error, len(streams))
	var waiting sync.WaitGroup
	for i, s := range streams {
		id, err := s.Sender.ask(node.Request{Action: action, Tables: s.Tables}.About(s.Task, s.To))
		if err != nil {
			errs[i] = err
			continue
		}
		waiting.Go(func() {
			replies[i], errs[i] = s.Sender.await(ctx, id, func() bool { return hosting.Load() || s.Sender.Running() })
		})
	}
	var hostErr error
	if hosting.Load() {
		hostErr = hostUntil(ctx, host, waiting.Wait)
		hosting.Store(false)
	}
	waiting.Wait()
	if hostErr != nil {
		return nil, hostErr
	}
	for i, err := range errs {
		if err != nil {
			errs[i] = fmt.Errorf("%s to %s: %w", streams[i].From, streams[i].To, err)
		}
	}
	return replies, errors.Join(errs...)
}

// KeepToTables returns the streams whose sources have some of the tables that entries name, each with its
// Tables set. An entry must match in some source, and not in all, so several sources are first asked what they have.
func KeepToTables(ctx context.Context, streams []SentStream, entries []string, host Host) ([]SentStream, error) {
	if len(entries) == 0 {
		return streams, nil
	}
	shares := slices.Repeat([][]string{entries}, len(streams))
	if slices.ContainsFunc(streams, func(s SentStream) bool { return s.Task != streams[0].Task || s.From != streams[0].From }) {
		replies, err := AskSenders(ctx, streams, node.List, host)
		if err != nil {
			return nil, err
		}
		var sources [][]string
		for _, reply := range replies {
			sources = append(sources, reply.Listed)
		}
		if shares, err = verify.Distribute(entries, sources); err != nil {
			return nil, err
		}
	}
	var kept []SentStream
	for i, s := range streams {
		if len(shares[i]) > 0 {
			s.Tables = shares[i]
			kept = append(kept, s)
		}
	}
	return kept, nil
}

// hostUntil ends the run once wait returns, whatever else its nodes have left to do.
func hostUntil(ctx context.Context, host Host, wait func()) error {
	running, end := context.WithCancel(ctx)
	go func() {
		wait()
		end()
	}()
	err := host(running)
	if running.Err() != nil {
		return nil //nolint:nilerr // It was ended, and did not fail.
	}
	return err
}

// ErrStillRetrying is returned when a running node takes longer than a client would wait.
var ErrStillRetrying = errors.New("--timeout passed; the running node will go on with the retry")

// AwaitRetries returns once the items that are marked for a retry have been tried. If one of their nodes
// is not running, host runs, so that the data can travel on. A timeout of 0 is none.
func (clients Clients) AwaitRetries(ctx context.Context, timeout time.Duration, host Host) error {
	idle, err := clients.oweRetries(false)
	if err != nil {
		return err
	}
	if idle {
		if err := host(ctx); err != nil {
			return err
		}
	}
	start := time.Now()
	for {
		waiting, err := clients.oweRetries(true)
		switch {
		case err != nil || !waiting:
			return err
		case timeout > 0 && time.Since(start) > timeout:
			return ErrStillRetrying
		case !pause.For(ctx, pollInterval):
			return context.Cause(ctx)
		}
	}
}

// oweRetries reports whether any of the running nodes, or of the stopped ones, has marked items.
func (clients Clients) oweRetries(running bool) (bool, error) {
	for _, c := range clients {
		places, err := c.Store.RetriesAsked()
		if err != nil {
			return false, err
		}
		if len(places) > 0 && c.Running() == running {
			return true, nil
		}
	}
	return false, nil
}
