package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/golden"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

const serveTest = "serve-test"

var errTestTimeout = errors.New("--timeout passed")

type testFlags struct {
	plugins           pluginFlags
	vars              []string
	update            bool
	filter, broker    string
	timeout, patience time.Duration
}

// forAuthors adds the commands with which pipelines are written.
func (a *app) forAuthors(root *cobra.Command) *cobra.Command {
	root.AddCommand(initCommand(), fmtCommand(), a.testCommand())
	if plugin, _, err := root.Find([]string{"plugin"}); err == nil {
		plugin.AddCommand(a.standInCommand())
	}
	return root
}

func (a *app) testCommand() *cobra.Command {
	f := testFlags{plugins: pluginFlags{serve: serveTest}}
	cmd := &cobra.Command{
		Use:   "test [FILES]",
		Short: "Run the golden tests in *.test.hcl; needs no server",
		Long: `Run the golden tests in *.test.hcl; needs no server.

Each test sends its input through one pipeline, across all of its nodes, and
compares what the loads would get with its golden folder. No real source, sink,
key or state folder is touched.`,
		Example: "  xflow test pipelines\n  xflow test --run zero_ph --update pipelines",
	}
	f.plugins.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.update, "update", false, "rewrite the golden folders with what the tests give")
	flags.StringVar(&f.filter, "run", "", "run only the tests whose names match this `regexp`")
	flags.StringArrayVar(&f.vars, "var", nil, "set a variable that the tests' vars do not, as `NAME=VALUE`")
	flags.StringVar(&f.broker, "broker", "", "carry the packets through this AMQP `URL`, in queues of the tests' own")
	flags.DurationVar(&f.timeout, "timeout", 0, "exit with status 4 after this long")
	flags.DurationVar(&f.patience, "patience", 5*time.Second, "how long a stream may stay held, or the broker away")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		if f.timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, errTestTimeout)
			defer cancel()
		}
		log := a.log
		if !cmd.Flags().Changed("log-level") {
			// What the nodes would log is in the report.
			log, _ = newLog("error", cmd.Flag("log-format").Value.String())
		}
		err := f.run(ctx, args, &testReport{out: cmd.OutOrStdout(), asJSON: *asJSON}, log)
		if err != nil && errors.Is(context.Cause(ctx), errTestTimeout) {
			return exitError{exitTimeout, errTestTimeout}
		}
		return err
	}
	return cmd
}

// standInCommand is `plugin serve` for the plugins of a test.
func (a *app) standInCommand() *cobra.Command {
	return &cobra.Command{
		Use: serveTest + " [CODE]", Short: "Serve built-in plugins and stand-ins to the xflow test that started this process", Hidden: true, Args: cobra.MaximumNArgs(1),
		Run: func(_ *cobra.Command, args []string) {
			sdk.Serve(slices.DeleteFunc(append(a.services, golden.StandIns()...), func(s sdk.Service) bool { return len(args) > 0 && s.Info().Code != args[0] })...)
		},
	}
}

func (f *testFlags) run(ctx context.Context, args []string, report *testReport, log *slog.Logger) error {
	if err := config.CheckBroker(f.broker); err != nil {
		return usageError("--broker %w", err)
	}
	if f.patience <= 0 {
		return usageError("--patience must be more than zero")
	}
	// Plugins inherit it.
	if err := os.Setenv("TZ", "UTC"); err != nil {
		return err
	}
	services, err := f.plugins.start(ctx, log)
	if err != nil {
		return err
	}
	defer services.Close()
	trials, err := f.plan(ctx, args, services)
	if err != nil {
		return err
	}
	opts := golden.Options{Services: services, Broker: f.broker, Patience: f.patience, Log: log}
	for _, t := range trials {
		differences, err := f.runOne(ctx, t, opts)
		if report.add(t.Test, differences, f.update, err); ctx.Err() != nil {
			return errors.Join(report.end(), context.Cause(ctx))
		}
	}
	return report.end()
}

// plan reads the files for each chosen test, and reports every mistake before any runs.
func (f *testFlags) plan(ctx context.Context, args []string, services *service.Manager) ([]*config.Trial, error) {
	vars := map[string]string{}
	for _, v := range f.vars {
		name, value, ok := strings.Cut(v, "=")
		if vars[name] = value; !ok {
			return nil, usageError("--var takes NAME=VALUE")
		}
	}
	files, testFiles, err := config.TestFiles(args)
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	tests, problems := config.LoadTests(testFiles)
	if problems.Failed() {
		return nil, showProblems(problems)
	}
	chosen, err := f.choose(tests)
	if err != nil {
		return nil, err
	}
	var trials []*config.Trial
	for _, t := range chosen {
		trials = append(trials, t.Trial(ctx, files, vars, services, problems))
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err := showProblems(problems); err != nil {
		return nil, err
	}
	// An update must spare the input of the other tests too; their mistakes can wait.
	all := slices.Clone(trials)
	for _, t := range tests {
		if f.update && !slices.Contains(chosen, t) {
			if other := t.Trial(ctx, files, vars, services, problems); other != nil {
				all = append(all, other)
			}
		}
	}
	err = golden.CheckApart(tests, all, slices.Concat(files, testFiles))
	for _, t := range chosen {
		if err == nil && f.update {
			err = golden.CheckWritable(t.Golden)
		}
	}
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	return trials, nil
}

func (f *testFlags) choose(tests []*config.Test) (chosen []*config.Test, err error) {
	if len(tests) == 0 {
		return nil, usageError("there are no tests; write a test block in a *.test.hcl file, and name that file or its folder")
	}
	filter, err := regexp.Compile(f.filter)
	if err != nil {
		return nil, usageError("--run: %w", err)
	}
	var names []string
	for _, t := range tests {
		if names = append(names, t.Name); filter.MatchString(t.Name) {
			chosen = append(chosen, t)
		}
	}
	if len(chosen) == 0 {
		return nil, usageError("--run: no test matches %q. %s", f.filter, config.Suggest(f.filter, names))
	}
	return chosen, nil
}

func (f *testFlags) runOne(ctx context.Context, t *config.Trial, opts golden.Options) ([]golden.Difference, error) {
	got, err := golden.Run(ctx, t, opts)
	if err != nil {
		return nil, err
	}
	want, err := golden.Read(t.Golden)
	if err != nil {
		return nil, err
	}
	differences := golden.Compare(want, got)
	switch {
	case f.update:
		err = golden.Update(t.Golden, got, differences)
	case len(want) == 0 && len(got) > 0:
		return nil, fmt.Errorf("%s has no golden files yet; write them with xflow test --update, and check that they are right", nearby(t.Golden))
	}
	return differences, err
}
