// Package golden runs the tests of `xflow test`.
//
// A test runs real nodes in a temporary state folder. Only the two ends are
// replaced: one stand-in plays batches made from the test's input, and another
// records what each load is given. Those records, what was set aside and the
// packets' headers are then written out as files, free of all that differs from
// run to run, and compared with the golden folder.
package golden

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
)

// Options are what the tests of one command share.
type Options struct {
	// Services must serve [StandIns].
	Services *service.Manager
	// Broker is an AMQP URL, or empty for the embedded transport.
	Broker string
	// Patience is how long a stream may stay held, or the broker away.
	Patience time.Duration
	Log      *slog.Logger
}

// A Tree holds files by their relative names, with "/" between folders.
type Tree map[string][]byte

// ErrInput is the class of a fault in a test's input.
var ErrInput = errors.New("bad input")

// Run runs a test, and returns what its golden folder should hold.
func Run(ctx context.Context, t *config.Trial, opts Options) (Tree, error) {
	dir, err := os.MkdirTemp("", "xflow-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	s := newStage(t, dir, opts)
	defer s.close()
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	return s.results()
}
