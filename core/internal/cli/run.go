package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
)

// outagePatience is how long --once waits for a broker when there is no --timeout.
const outagePatience = time.Minute

var errTimeout = errors.New("--timeout passed; run again to resume")

type runFlags struct {
	configFlags
	plugins                  pluginFlags
	observe                  observeFlags
	nodes                    []string
	once, wait               bool
	idle                     bool
	relay                    bool
	timeout, patience, drain time.Duration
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
			if err := errors.Join(f.check(cmd), f.observe.check()); err != nil {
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
	f.observe.register(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "run this `node` only; repeat it for several (default: all)")
	flags.BoolVar(&f.once, "once", false, "take what the sources hold now, and exit once it is delivered or with the broker")
	flags.BoolVar(&f.wait, "wait", false, "with --once, also wait for every recipient's receipt")
	flags.BoolVar(&f.relay, "relay", false, "only relay for a hub, beside its other processes")
	flags.DurationVar(&f.drain, "drain", 10*time.Second, "how long a stop may take to finish what is under way")
	return cmd
}

// registerLink adds the flags of every command that may run nodes.
func (f *runFlags) registerLink(cmd *cobra.Command) {
	f.plugins.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 0, "exit with status 4 after this long")
	flags.DurationVar(&f.patience, "patience", 10*time.Second, "in a single run, how long a stream may stay held")
	f.broker = flags.String("broker", "", "the broker's AMQP `URL`, or a cluster's with commas between, in place of the files'; empty for the embedded transport")
}

func (f *runFlags) check(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("broker") {
		f.broker = nil
	} else if err := config.CheckBroker(*f.broker); err != nil {
		return usageError("--broker %w", err)
	}
	return nil
}

func (a *app) run(ctx context.Context, f *runFlags, files []string) error {
	from, end := watchSignals(ctx)
	defer end()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, errTimeout)
		defer cancel()
	}
	o, err := newObserver(&f.observe, a.log)
	if err != nil {
		return err
	}
	defer o.close()
	aside, err := uint64(0), errRestart
	for errors.Is(err, errRestart) {
		aside, err = runSite(ctx, f, o, from, files)
	}
	if f.once && !f.idle {
		o.summarise(aside, err)
	}
	switch {
	case errors.Is(err, errTimeout):
		return exitError{exitTimeout, err}
	case errors.Is(err, errSignal) && !f.once:
		return nil
	case err == nil:
		return o.verdict(aside)
	}
	return err
}

// runSite opens the nodes, and runs them until they are done or told to stop.
func runSite(ctx context.Context, f *runFlags, o *observer, from signals, files []string) (aside uint64, err error) {
	site := &site{flags: f, log: o.log}
	defer site.close()
	var obeying sync.WaitGroup
	defer obeying.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	opened := context.AfterFunc(from.stop, func() { stop(errSignal) })
	err = site.open(ctx, files)
	if opened(); ctx.Err() != nil {
		return 0, context.Cause(ctx)
	} else if err != nil {
		return 0, err
	}
	watcher, unwatch := o.watch(site.nodes)
	defer unwatch()
	obeying.Go(func() { stop(site.obey(ctx, from, watcher, files)) })
	if !f.once {
		node.Run(ctx, site.nodes)
		return 0, context.Cause(ctx)
	}
	opts := node.OnceOptions{Wait: f.wait, HoldPatience: f.patience}
	if f.timeout == 0 {
		opts.OutagePatience = outagePatience
	}
	return node.RunOnce(ctx, site.nodes, opts)
}
