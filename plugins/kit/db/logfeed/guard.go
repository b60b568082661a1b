package logfeed

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
)

// A Guard is a [Log] whose server may come to refuse the application's writes to a table because that is captured.
// Its methods may run beside another session's calls.
type Guard interface {
	// Activity is cheap, and returns text that changes whenever anything has been committed.
	Activity(ctx context.Context) (string, error)
	// Free lets such writes pass again, and lists the tables that it has freed, also beside an error. If
	// it has stopped a table's capture for that, [Catalog.Shape] and the table's marks show it.
	Free(ctx context.Context) ([]Refusal, error)
}

// A Refusal says why the server refused a table's writes.
type Refusal struct{ Table, Cause string }

const (
	guardEvery = time.Second
	// guardShare is how many times longer than a look the pause after it is, up to longestWatch. It matters with thousands of tables.
	guardShare = 20
)

// guard frees tables for as long as ctx lasts.
func (w *watcher) guard(ctx context.Context) {
	var activity string
	failing := false
	for {
		var took time.Duration
		err := w.use(ctx, func(ctx context.Context, log Log) error {
			began := time.Now()
			err := w.free(ctx, log, &activity)
			took = time.Since(began)
			if err != nil && !failing && ctx.Err() == nil {
				w.block.env.Log.Warn("xflow cannot make sure for now that the server accepts updates of the captured tables", "error", err)
			}
			return err
		})
		failing = err != nil
		if !pause.For(ctx, min(max(guardEvery, guardShare*took), longestWatch)) {
			return
		}
	}
}

// free does nothing while the server's activity is as it was at the last call that succeeded.
func (w *watcher) free(ctx context.Context, log Log, activity *string) error {
	guard, ok := log.(Guard)
	if !ok {
		return nil
	}
	now, err := guard.Activity(ctx)
	if err != nil || now == *activity {
		return err
	}
	refusals, err := guard.Free(ctx)
	for _, r := range refusals {
		w.freed.Store(true)
		w.block.env.Log.Warn("the server refused the table's updates and deletes, and xflow has freed it; any changes that it misses are healed",
			"table", r.Table, "cause", r.Cause)
	}
	if err == nil {
		*activity = now
	}
	return err
}
