// Package cli is the command line, a file to each command.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/site"
	"github.com/xflow-etl/xflow/sdk"
)

// The exit statuses.
const (
	exitDone    = 0
	exitFailed  = 1
	exitUsage   = 2
	exitAside   = 3
	exitTimeout = 4
)

// An exitError has an exit status other than exitFailed.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// app is what the commands share.
type app struct {
	services []sdk.Service
	log      *slog.Logger
	// started is set once the arguments have been accepted.
	started bool
}

// Run runs a command, and returns its exit status.
func Run(args []string, services []sdk.Service) int {
	a := &app{services: services}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return exitDone
	}
	fmt.Fprintln(os.Stderr, "xflow:", err)
	if !a.started {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	}
	return statusOf(err)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	if _, ok := errors.AsType[site.UsageError](err); ok {
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	var level, format string
	root := &cobra.Command{
		Use:           "xflow",
		Short:         "Move files and database rows between sites, exactly once",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			a.log, err = newLog(level, format)
			a.started = err == nil
			return err
		},
	}
	root.PersistentFlags().StringVar(&level, "log-level", "info", "the least `level` logged: debug, info, warn or error")
	root.PersistentFlags().StringVar(&format, "log-format", "text", "the `form` of log lines: text or json")
	root.AddCommand(a.copyCommand(), peekCommand())
	root.AddCommand(a.runCommand(), a.validateCommand(), routesCommand(), a.asideCommand(), doubtsCommand(), a.verifyCommand(), a.resyncCommand(), retireCommand(), a.detachCommand(),
		a.schemaCommand(), a.waitCommand(), a.cutoverCommand(), pauseCommand(), resumeCommand(),
		a.statusCommand(), traceCommand(), keygenCommand(), inspectCommand(), a.pluginCommand(), a.versionCommand())
	return a.complete(a.forAuthors(root))
}

func newLog(level, format string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("--log-level is debug, info, warn or error, not %q", level)
	}
	switch format {
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: least})), nil
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: least, ReplaceAttr: toSeconds})), nil
	}
	return nil, fmt.Errorf("--log-format is text or json, not %q", format)
}

func toSeconds(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindTime {
		return slog.String(a.Key, a.Value.Time().Format(time.RFC3339))
	}
	return a
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "report as JSON") }

func printJSON(w io.Writer, report any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
