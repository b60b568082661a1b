package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/site"
)

func (a *app) detachCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "detach PIPELINE [FILES]", Short: "Remove a pipeline's triggers and tables from its databases", Args: cobra.MinimumNArgs(1),
		Long: "Remove a pipeline's triggers and tables from its databases. Your own tables stay.\nStop its nodes first. If the pipeline runs again, it starts with a first copy.\n" +
			"A pipeline, or a PIPELINE/BLOCK, that the files no longer have is looked for in the databases that they name now.",
	}
	f.register(cmd)
	f.plugins.register(cmd)
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "only this `node`; repeat it for several (default: all that have run here)")
	force := cmd.Flags().Bool("force", false, "go on even if captured changes have not been sent")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		done, err := a.detach(cmd.Context(), &f, args[0], args[1:], *force)
		if *asJSON && err == nil {
			return printJSON(cmd.OutOrStdout(), map[string][]node.Detached{"blocks": done})
		}
		for _, d := range done {
			if d.Through == "" {
				fmt.Fprintf(cmd.OutOrStdout(), "Detached %s %q at %s.\n", d.Kind, d.Block, d.Node)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "The database of pipeline %q at %s now has nothing of the former %s %q.\n", d.Through, d.Node, d.Kind, d.Block)
			}
		}
		if slices.ContainsFunc(done, func(d node.Detached) bool { return d.Through != "" }) {
			fmt.Fprintln(cmd.OutOrStdout(), "If it used another database, put it back in the files and detach it again.")
		}
		if err == nil && len(done) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "This pipeline keeps nothing in a database here.")
		}
		return err
	}
	return cmd
}

func (a *app) detach(ctx context.Context, f *runFlags, name string, files []string, force bool) ([]node.Detached, error) {
	c, err := f.structure(files)
	if err != nil {
		return nil, err
	}
	log, _ := forTerminal(a.log, nil)
	choice, err := f.choice(files, log)
	if err != nil {
		return nil, err
	}
	return site.Detach(ctx, choice, c, name, force)
}
