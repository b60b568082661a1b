package logfeed

import (
	"context"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// A server that was restored from a backup may look just like one that has lost its log, but it has had to start again.

// sightingName is that of the file which holds a block's [sighting]. It is not in the ledger, which a full outbox holds back.
const sightingName = "sighting-1.json"

// A sighting says when the log was last known to follow on from what the block had read.
type sighting struct {
	// Run is the [Status.Run] of that time.
	Run string `json:"run"`
}

// sightedIn reports whether the last sighting was in a run of the server.
func sightedIn(env *sdk.Env, run string) bool {
	var last sighting
	return run != "" && env.DataDir != "" && disk.ReadJSON(filepath.Join(env.DataDir, sightingName), &last) == nil && last.Run == run
}

// noteSighting is called only if the log is whole, or the doubt about its loss has been raised.
func (w *watcher) noteSighting(run string) error {
	env := w.block.env
	if run == "" || env.DataDir == "" {
		return nil
	}
	w.sighting.Lock()
	defer w.sighting.Unlock()
	return disk.ReplaceJSON(filepath.Join(env.DataDir, sightingName), sighting{Run: run})
}

// sight notes a new run of the server if the log is whole in it, since the reader may not get to look before the log is given up.
func (w *watcher) sight(ctx context.Context, log Log, run string) error {
	if sightedIn(w.block.env, run) {
		return nil
	}
	from, err := w.place(ctx)
	if err != nil || from.Offset == 0 {
		return err
	}
	status, err := log.Status(ctx, from)
	if err != nil || status.Lost != "" {
		return err
	}
	return w.noteSighting(status.Run)
}
