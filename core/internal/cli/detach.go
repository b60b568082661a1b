package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/listener"
	"github.com/xflow-etl/xflow/core/internal/store"
)

func (a *app) detachCommand() *cobra.Command {
	// No broker is used, so none is evaluated.
	f := runFlags{broker: new("")}
	cmd := &cobra.Command{
		Use: "detach PIPELINE [FILES]", Short: "Remove a pipeline's triggers and tables from its databases", Args: cobra.MinimumNArgs(1),
		Long: "Remove a pipeline's triggers and tables from its databases. Your own tables stay.\nStop its nodes first. If the pipeline runs again, it starts with a first copy.",
	}
	f.register(cmd)
	f.plugins.register(cmd)
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "only this `node`; repeat it for several (default: all that have run here)")
	force := cmd.Flags().Bool("force", false, "go on even if captured changes have not been sent")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		done, err := a.detach(cmd.Context(), &f, args[0], args[1:], *force)
		if *asJSON && err == nil {
			return printJSON(cmd.OutOrStdout(), map[string][]listener.Detached{"blocks": done})
		}
		for _, d := range done {
			fmt.Fprintf(cmd.OutOrStdout(), "Detached %s %q at %s.\n", d.Kind, d.Block, d.Node)
		}
		if err == nil && len(done) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "This pipeline keeps nothing in a database here.")
		}
		return err
	}
	return cmd
}

func (a *app) detach(ctx context.Context, f *runFlags, pipeline string, files []string, force bool) ([]listener.Detached, error) {
	c, err := f.structure(files)
	if err != nil {
		return nil, err
	}
	if _, err := checkPipeline(c, pipeline); err != nil {
		return nil, err
	}
	if len(f.nodes) == 0 {
		f.nodes = slices.DeleteFunc(c.NodeNames(), func(name string) bool {
			_, err := os.Stat(filepath.Join(f.state, name))
			return err != nil
		})
	}
	site := &site{flags: f, log: a.log}
	defer site.close()
	c, plans, err := site.plan(ctx, files)
	if err != nil {
		return nil, err
	}
	p, _ := checkPipeline(c, pipeline)
	plans = slices.DeleteFunc(plans, func(plan *config.Plan) bool {
		return !slices.ContainsFunc(slices.Concat(p.Extracts, p.Loads), func(b *config.Block) bool { return slices.Contains(b.At, plan.Node.Name) })
	})
	var nodes []listener.Options
	for _, plan := range plans {
		state, err := store.Open(filepath.Join(f.state, plan.Node.Name))
		if errors.Is(err, store.ErrInUse) {
			return nil, fmt.Errorf("node %q is running, and would attach again; stop it first", plan.Node.Name)
		} else if err != nil {
			return nil, err
		}
		site.closers = append(site.closers, func() { _ = state.Close() })
		nodes = append(nodes, listener.Options{Plan: plan, Store: state, Services: site.services})
	}
	return listener.Detach(ctx, nodes, p, force)
}
