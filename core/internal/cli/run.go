package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/site"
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
	// awaited is as in [site.Mode].
	awaited string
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
	f.registerWaits(cmd)
	f.broker = cmd.Flags().String("broker", "", "the broker's AMQP `URL`, or a cluster's with commas between, in place of the files'; empty for the embedded transport")
}

// registerWaits adds those of them that need no broker.
func (f *runFlags) registerWaits(cmd *cobra.Command) {
	f.plugins.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 0, "exit with status 4 after this long")
	flags.DurationVar(&f.patience, "patience", 10*time.Second, "in a single run, how long a stream may stay held")
}

func (f *runFlags) check(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("broker") {
		f.broker = nil
	} else if err := config.CheckBroker(*f.broker); err != nil {
		return usageError("--broker %w", err)
	}
	return nil
}

// choice returns the nodes that the flags choose from the files that args name.
func (f *runFlags) choice(args []string, log *slog.Logger) (site.Choice, error) {
	files, err := f.files(args)
	if err != nil {
		return site.Choice{}, err
	}
	return site.Choice{
		Files: files, State: f.folder(), Nodes: f.nodes, Broker: f.broker, ShowProblems: printProblems,
		StartPlugins: func(ctx context.Context) (*service.Manager, error) { return f.plugins.start(ctx, log) },
	}, nil
}

func (f *runFlags) onceOptions() node.OnceOptions {
	opts := node.OnceOptions{Wait: f.wait, HoldPatience: f.patience}
	if f.timeout == 0 {
		opts.OutagePatience = outagePatience
	}
	return opts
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
	choice, err := f.choice(files, o.log)
	if err != nil {
		return err
	}
	supervisor := site.Supervisor{
		Choice: choice, Mode: site.Mode{Once: f.once, Idle: f.idle, Awaited: f.awaited, Relay: f.relay}, Once: f.onceOptions(),
		Stop: from.stop, Drain: f.drain, Reload: from.hangup, Observer: o, Log: o.log,
	}
	aside, err := supervisor.Run(ctx)
	if f.once && !f.idle {
		o.summarise(aside, err)
	}
	switch {
	case errors.Is(err, errTimeout):
		return exitError{exitTimeout, err}
	case errors.Is(err, site.ErrStopped) && !f.once:
		return nil
	case err == nil:
		return o.verdict(aside)
	}
	return err
}

// host returns what runs the nodes that have state here and are not running.
func (a *app) host(run *runFlags, files []string) site.Host {
	return func(ctx context.Context) error {
		_, clients, err := (&stateFlags{configFlags: run.configFlags}).visit(files)
		if err != nil {
			return err
		}
		run.nodes = clients.Stopped()
		clients.Close()
		if len(run.nodes) == 0 {
			return nil
		}
		err = a.run(ctx, run, files)
		if err != nil && statusOf(err) == exitAside {
			return nil
		}
		return err
	}
}
