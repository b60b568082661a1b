package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/conform"
)

type checkFlags struct {
	code, kind, observe string
	settings, samples   []string
	deadline            time.Duration
}

type checkReport struct {
	Kind    string           `json:"kind"`
	Code    string           `json:"code"`
	Results []conform.Result `json:"results"`
}

func pluginCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use: "check BINARY", Short: "Check that a plugin, in any language, keeps its contract", Args: cobra.ExactArgs(1),
		Long: "Check that a plugin, in any language, keeps its contract.\n\n" +
			"The checks write to a sink, and acknowledge all that a source holds, which may delete it. Give them data that you can spare.",
		Example: `  xflow plugin check xflow-plugin-fixed --kind parse --set columns='["id","name"]' --set widths='[4,12]' --sample a.dat`,
	}
	cmd.Flags().StringVar(&f.code, "code", "", "check only the services of this `code`")
	cmd.Flags().StringVar(&f.kind, "kind", "", "check only the services of this `kind`")
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "give a setting, as `NAME=VALUE`; a list or a map is JSON, and @FILE reads the value from a file")
	cmd.Flags().StringArrayVar(&f.samples, "sample", nil, "a `file` for a parser, or records as JSON Lines for a transform, a formatter or a sink")
	cmd.Flags().StringVar(&f.observe, "observe", "", "a shell `command` that prints all that a sink's writes have done")
	cmd.Flags().DurationVar(&f.deadline, "plugin-deadline", service.DefaultDeadline, "how long the plugin may be silent")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		progress := cmd.OutOrStdout()
		if *asJSON {
			progress = io.Discard
		}
		reports, err := f.run(ctx, args[0], progress)
		if err == nil && *asJSON {
			err = printJSON(cmd.OutOrStdout(), struct {
				Services []checkReport `json:"services"`
			}{reports})
		}
		if err != nil {
			return err
		}
		return checkVerdict(progress, reports)
	}
	return cmd
}

func (f *checkFlags) run(ctx context.Context, binary string, progress io.Writer) ([]checkReport, error) {
	if f.deadline < 100*time.Millisecond {
		return nil, usageError("--plugin-deadline must be at least 100ms")
	}
	path, err := filepath.Abs(binary)
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if err != nil {
		return nil, usageError("%s is not a program that can be run: %w", binary, errors.Unwrap(err))
	}
	plugin := conform.Plugin{Argv: []string{path}, Deadline: f.deadline}
	services, err := conform.Describe(ctx, plugin)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "xflow-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	cases, err := f.cases(services, scratch)
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	var reports []checkReport
	for _, c := range cases {
		report := checkReport{Kind: c.Service.Kind, Code: c.Service.Code}
		fmt.Fprintf(progress, "%s %q\n", printable(report.Kind), report.Code)
		err := conform.Run(ctx, plugin, c, func(r conform.Result) {
			report.Results = append(report.Results, r)
			printResult(progress, r)
		})
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// cases selects the services, and gives each the settings that it has.
func (f *checkFlags) cases(services []*wire.Service, scratch string) ([]conform.Case, error) {
	var offered []string
	services = slices.DeleteFunc(services, func(s *wire.Service) bool {
		offered = append(offered, fmt.Sprintf("%s %q", s.Kind, s.Code))
		return (f.code != "" && s.Code != f.code) || (f.kind != "" && s.Kind != f.kind)
	})
	if len(services) == 0 {
		return nil, fmt.Errorf("--code and --kind select nothing; the plugin has %s", strings.Join(offered, ", "))
	}
	given, err := givenSettings(f.settings, services)
	if err != nil {
		return nil, err
	}
	var cases []conform.Case
	for i, s := range services {
		c := conform.Case{Service: s}
		if c.Settings, err = settingsFor(s, given, filepath.Join(scratch, fmt.Sprint(i))); err == nil {
			err = addSamples(&c, f.samples, slices.ContainsFunc(services, isParser))
		}
		if err != nil {
			return nil, err
		}
		if f.observe != "" {
			c.Observe = f.runObserver
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func (f *checkFlags) runObserver(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "sh", "-c", f.observe).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("--observe: %w: %s", err, exit.Stderr)
	}
	return string(out), err
}

func printResult(w io.Writer, r conform.Result) {
	outcome := cmp.Or(map[conform.Outcome]string{conform.Passed: "ok", conform.Failed: "FAILED"}[r.Outcome], string(r.Outcome))
	fmt.Fprintf(w, "  %-10s  %s\n", outcome, r.Check)
	for line := range strings.Lines(r.Reason + "\n" + r.Log) {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintf(w, "%16s%s\n", "", printable(line))
		}
	}
}

func checkVerdict(w io.Writer, reports []checkReport) error {
	tally := map[conform.Outcome]int{}
	for _, report := range reports {
		for _, r := range report.Results {
			tally[r.Outcome]++
		}
	}
	switch {
	case tally[conform.Failed] > 0:
		return fmt.Errorf("%s failed", count(tally[conform.Failed], "check"))
	case tally[conform.Incomplete] > 0:
		return usageError("%s could not be finished; give what is needed with --set, --sample or --observe", count(tally[conform.Incomplete], "check"))
	}
	_, err := fmt.Fprintf(w, "Passed %s.\n", count(tally[conform.Passed], "check"))
	return err
}
