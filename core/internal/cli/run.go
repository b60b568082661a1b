package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/listener"
)

// outagePatience is how long --once waits for a broker when there is no --timeout.
const outagePatience = time.Minute

var errTimeout = errors.New("--timeout passed; run again to resume")

type runFlags struct {
	configFlags
	plugins           pluginFlags
	nodes             []string
	once, wait        bool
	idle              bool
	timeout, patience time.Duration
	// broker is nil unless --broker is given.
	broker *string
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [FILES]",
		Short: "Run nodes, and keep watching their sources",
		Example: `  xflow run --once pipelines/
  xflow run --node station --broker amqp://station@hub.example/ pipelines/*.hcl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			if f.wait && !f.once {
				return usageError("--wait needs --once")
			}
			return a.run(cmd.Context(), &f, args)
		},
	}
	f.register(cmd)
	f.registerLink(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "run this `node` only; repeat it for several (default: all)")
	flags.BoolVar(&f.once, "once", false, "take what the sources hold now, and exit once it is delivered or with the broker")
	flags.BoolVar(&f.wait, "wait", false, "with --once, also wait for every recipient's receipt")
	return cmd
}

// registerLink adds the flags of every command that may run nodes.
func (f *runFlags) registerLink(cmd *cobra.Command) {
	f.plugins.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 0, "exit with status 4 after this long")
	flags.DurationVar(&f.patience, "patience", 10*time.Second, "in a single run, how long a stream may stay held")
	f.broker = flags.String("broker", "", "the broker's AMQP `URL`, in place of the files'; empty for the embedded transport")
}

func (f *runFlags) check(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("broker") {
		f.broker = nil
	} else if err := config.CheckBroker(*f.broker); err != nil {
		return usageError("--broker %w", err)
	}
	return nil
}

func (a *app) run(ctx context.Context, f *runFlags, args []string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, errTimeout)
		defer cancel()
	}

	site := &site{flags: f, log: a.log}
	defer site.close()
	err := site.open(ctx, args)
	var aside uint64
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
	case f.once:
		opts := listener.OnceOptions{Wait: f.wait, HoldPatience: f.patience}
		if f.timeout == 0 {
			opts.OutagePatience = outagePatience
		}
		aside, err = listener.RunOnce(ctx, site.nodes, opts)
	default:
		if listener.Run(ctx, site.nodes); errors.Is(context.Cause(ctx), errTimeout) {
			err = errTimeout
		}
	}
	switch {
	case errors.Is(err, errTimeout):
		return exitError{exitTimeout, err}
	case err == nil && aside > 0:
		return exitError{exitAside, fmt.Errorf("done, with %s set aside", count(int(aside), "item"))}
	}
	return err
}
