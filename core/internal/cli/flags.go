package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/site"
)

// configFlags are the flags of every command that takes FILES.
type configFlags struct {
	vars  []string
	state string
}

func (f *configFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	cmd.Flags().StringVar(&f.state, "state", "", "the state `folder` (default: .xflow beside the first file)")
}

// files returns the files that args name, and settles the state folder.
func (f *configFlags) files(args []string) (site.Files, error) {
	vars := map[string]string{}
	for _, v := range f.vars {
		name, value, ok := strings.Cut(v, "=")
		if !ok {
			return site.Files{}, usageError("--var takes NAME=VALUE")
		}
		vars[name] = value
	}
	if f.state == "" {
		found, err := config.Files(args)
		if err != nil {
			return site.Files{}, exitError{exitUsage, err}
		}
		f.state = filepath.Join(filepath.Dir(found[0]), site.DefaultFolder)
	}
	return site.Files{Paths: args, Vars: vars}, nil
}

// load reads the structure of the files that args name. The Config is nil if
// the problems leave nothing to check further.
func (f *configFlags) load(args []string) (*config.Config, *config.Problems, error) {
	files, err := f.files(args)
	if err != nil {
		return nil, nil, err
	}
	return files.Load()
}

// structure is load for commands that need nothing evaluated for a node.
func (f *configFlags) structure(args []string) (*config.Config, error) {
	c, problems, err := f.load(args)
	if err != nil || !problems.Failed() {
		return c, err
	}
	return nil, showProblems(problems)
}

func (f *configFlags) folder() site.Folder { return site.Folder(cmp.Or(f.state, site.DefaultFolder)) }

func printProblems(problems *config.Problems) { fmt.Fprint(os.Stderr, problems) }

// showProblems prints problems, and returns an error if any is one.
func showProblems(problems *config.Problems) error {
	printProblems(problems)
	return site.Verdict(problems)
}

// count differs from terminal.Count in not grouping digits, since scripts read these messages.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// pluginFlags are the flags of every command that starts plugins.
type pluginFlags struct {
	dirs     []string
	deadline time.Duration
	inline   bool
	// serve, if set, is the subcommand of plugin that takes the place of serve.
	serve string
}

func (f *pluginFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.dirs, "plugin-dir", nil, "a `folder` of xflow-plugin-* executables, beside those on XFLOW_PLUGIN_PATH")
	cmd.Flags().DurationVar(&f.deadline, "plugin-deadline", service.DefaultDeadline, "how long a plugin may be silent before it is restarted")
	cmd.Flags().BoolVar(&f.inline, "plugin-inline", false, "pass payloads through gRPC instead of shared memory")
}

func (f *pluginFlags) start(ctx context.Context, log *slog.Logger) (*service.Manager, error) {
	if f.deadline < 100*time.Millisecond {
		return nil, usageError("--plugin-deadline must be at least 100ms")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, to start its plugins: %w", err)
	}
	dirs := f.dirs
	for _, dir := range filepath.SplitList(os.Getenv("XFLOW_PLUGIN_PATH")) {
		// As on PATH, a folder that is not there is passed over.
		if _, err := os.Stat(dir); err == nil {
			dirs = append(dirs, dir)
		}
	}
	m, err := service.Start(ctx, service.Options{
		Builtin: []string{self, "plugin", cmp.Or(f.serve, "serve")}, Dirs: dirs, Deadline: f.deadline, Inline: f.inline, Log: log,
	})
	if err != nil && ctx.Err() == nil {
		err = exitError{exitUsage, err}
	}
	return m, err
}
