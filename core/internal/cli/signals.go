package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// signals are what the system asks of a run.
type signals struct {
	// stop ends at the first SIGINT or SIGTERM. A second ends the process at once.
	stop   context.Context //nolint:containedctx // It is the event itself.
	hangup chan os.Signal
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends, for work that has only temporary files to remove.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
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
