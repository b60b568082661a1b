package node

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// reportRollbacks says what the store found lost when it was opened.
func reportRollbacks(s *store.Store, log *slog.Logger) {
	const reason = "state.db has lost its latest commits; it was restored alone, or its write-ahead log was lost"
	for _, r := range s.Rollbacks() {
		args := []any{"task", r.Task, "reason", reason, "commits", r.Commits}
		if r.Kept > 0 {
			args = append(args, "files_kept", r.Kept, "folder", s.ForgottenDir())
		}
		log.Warn("sending a fresh copy", args...)
		s.Log(store.Event{Action: store.Resync, Task: r.Task, Detail: reason})
	}
}

// reportLeftovers warns of work in the state that nothing in the files will finish.
func reportLeftovers(s *store.Store, nodeLog *slog.Logger, v *view) error {
	all, err := s.Work()
	for _, w := range all {
		if _, running := v.tasks[w.Task]; running {
			continue
		}
		log, id := nodeLog.With("task", w.Task), w.Pipeline()
		if w.Packets > 0 {
			log.Warn(fmt.Sprintf("the outbox keeps packets of a task that the files no longer have; if its pipeline was renamed, give it id = %q; xflow retire --pipeline drops them", id),
				"packets", w.Packets)
		}
		if w.Captures && !extracts(v.Config, v.Plan.Node.Name, w.Task) {
			log.Warn(fmt.Sprintf("a task that the files no longer have here has left triggers in its database, which go on filling their buffer, or a replication slot, for which the server goes on keeping its log; if its pipeline was renamed, give it id = %q; xflow detach %s removes them", id, w.Task))
		}
		if w.Aside > 0 && !hasTask(v.Config, w.Task) {
			log.Warn("items are set aside for a task that the files no longer have, so they cannot be retried; see xflow aside list", "items", w.Aside)
		}
	}
	return err
}

// hasTask reports whether the files have a task's extract block, at any node.
func hasTask(c *config.Config, task string) bool { return extractOf(c, task) != nil }

// extracts reports whether the files have a node run a task's extract block.
func extracts(c *config.Config, node, task string) bool {
	b := extractOf(c, task)
	return b != nil && slices.Contains(b.At, node)
}

func extractOf(c *config.Config, task string) *config.Block {
	task, _, _ = strings.Cut(task, "@")
	for _, p := range c.Pipelines {
		for _, b := range p.Extracts {
			if p.Task(b) == task {
				return b
			}
		}
	}
	return nil
}
