package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/scaffold"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

func (a *app) pluginNewCommand() *cobra.Command {
	var kinds []string
	for _, k := range host.Kinds {
		kinds = append(kinds, string(k))
	}
	cmd := &cobra.Command{
		Use: "new NAME --kind KIND", Short: "Write a Go plugin that builds and passes its test, in a new folder NAME",
		Example: "  xflow plugin new hex --kind encode", Args: cobra.ExactArgs(1),
	}
	kind := cmd.Flags().String("kind", "", "the `kind` of block that it serves: "+strings.Join(kinds, ", "))
	checkout := cmd.Flags().String("sdk", "", "build on the checkout of xflow in this `folder` (default: the one that holds this program, or else its release)")
	_ = cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(kinds, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagDirname("sdk")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p := scaffold.Plugin{Code: args[0], Kind: sdk.Kind(*kind), Checkout: *checkout, Version: version()}
		if !slices.Contains(kinds, *kind) {
			return usageError("--kind must name the block that the plugin serves. %s", config.Suggest(*kind, kinds))
		}
		if err := host.CheckCode(p.Code); err != nil {
			return usageError("NAME is the plugin's service code: %w", err)
		}
		if slices.ContainsFunc(a.services, func(s sdk.Service) bool { return s.Kind() == p.Kind && s.Info().Code == p.Code }) {
			return usageError("%s %q is built in; choose another name", p.Kind, p.Code)
		}
		steps, err := p.Write(cmd.Context(), p.Code)
		if errors.Is(err, scaffold.ErrUsage) {
			return exitError{exitUsage, err}
		} else if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s/main.go, which serves %s %q, with its test and go.mod. Next:\n\n", p.Code, p.Kind, p.Code)
		for _, step := range steps {
			fmt.Fprintln(cmd.OutOrStdout(), " ", step)
		}
		return nil
	}
	return cmd
}
