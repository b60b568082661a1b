package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/site"
)

type validateFlags struct {
	configFlags
	plugins pluginFlags
	nodes   []string
}

func (a *app) validateCommand() *cobra.Command {
	var f validateFlags
	cmd := &cobra.Command{Use: "validate [FILES]", Short: "Report every mistake in the files; needs no server"}
	f.register(cmd)
	f.plugins.register(cmd)
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "evaluate only what this `node` runs; repeat it for several (default: all)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, problems, err := f.load(args)
		if err == nil && c != nil {
			err = a.evaluate(cmd.Context(), &f, c, problems)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			report := struct {
				Valid    bool             `json:"valid"`
				Problems []config.Problem `json:"problems"`
			}{!problems.Failed(), problems.List()}
			if err := printJSON(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			return site.Verdict(problems)
		}
		if err := showProblems(problems); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Valid: %s on %s.\n", count(len(c.Pipelines), "pipeline"), count(len(c.Nodes), "node"))
		return err
	}
	return cmd
}

func (a *app) evaluate(ctx context.Context, f *validateFlags, c *config.Config, problems *config.Problems) error {
	nodes, err := site.SelectNodes(c, f.nodes)
	if err != nil {
		return err
	}
	services, err := f.plugins.start(ctx, a.log)
	if err != nil {
		return err
	}
	defer services.Close()
	for _, n := range nodes {
		c.Plan(ctx, n, services, nil, problems)
	}
	if len(f.nodes) == 0 {
		c.CheckUnused(services, problems)
	}
	return nil
}
