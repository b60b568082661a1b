package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/status"
)

var (
	errSignal = errors.New("stopped by a signal; run again to resume")
	// errRestart ends a run whose brokers or nodes a reload has changed.
	errRestart = errors.New("restarting")
)

// signals are what the system asks of a run.
type signals struct {
	// stop ends at the first SIGINT or SIGTERM. A second ends the process at once.
	stop   context.Context //nolint:containedctx // It is the event itself.
	hangup chan os.Signal
}

func watchSignals(ctx context.Context) (s signals, end func()) {
	stop, restore := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(stop, restore)
	s = signals{stop: stop, hangup: make(chan os.Signal, 1)}
	signal.Notify(s.hangup, syscall.SIGHUP)
	return s, func() {
		signal.Stop(s.hangup)
		restore()
	}
}

// obey reloads the files at each SIGHUP. It returns why the running site is to
// stop, once its nodes have drained.
func (s *site) obey(ctx context.Context, from signals, watcher *status.Watcher, files []string) (why error) {
	for why == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-from.stop.Done():
			why = errSignal
			s.log.Info("finishing what is under way; a second signal stops at once, and loses nothing")
		case <-from.hangup:
			if s.flags.once || s.flags.idle {
				continue
			}
			s.log.Info("reading the files again")
			err := s.reload(ctx, files)
			if errors.Is(err, errRestart) {
				why = err
				continue
			}
			if watcher.NoteReload(err); err != nil {
				s.log.Error("the files were not reloaded; the earlier ones stay in force", "cause", err)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.flags.drain)
	defer cancel()
	node.Drain(ctx, s.nodes)
	return why
}
