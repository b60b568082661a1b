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
	listener "github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/store"
)

func (a *app) detachCommand() *cobra.Command {
	// No broker is used, so none is evaluated.
	f := runFlags{broker: new("")}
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
			return printJSON(cmd.OutOrStdout(), map[string][]listener.Detached{"blocks": done})
		}
		for _, d := range done {
			if d.Through == "" {
				fmt.Fprintf(cmd.OutOrStdout(), "Detached %s %q at %s.\n", d.Kind, d.Block, d.Node)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "The database of pipeline %q at %s now has nothing of the former %s %q.\n", d.Through, d.Node, d.Kind, d.Block)
			}
		}
		if slices.ContainsFunc(done, func(d listener.Detached) bool { return d.Through != "" }) {
			fmt.Fprintln(cmd.OutOrStdout(), "If it used another database, put it back in the files and detach it again.")
		}
		if err == nil && len(done) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "This pipeline keeps nothing in a database here.")
		}
		return err
	}
	return cmd
}

func (a *app) detach(ctx context.Context, f *runFlags, name string, files []string, force bool) ([]listener.Detached, error) {
	c, err := f.structure(files)
	if err != nil {
		return nil, err
	}
	if len(f.nodes) == 0 {
		f.nodes = slices.DeleteFunc(c.NodeNames(), func(node string) bool {
			_, err := os.Stat(filepath.Join(f.state, node))
			return err != nil
		})
	}
	p, unknown := checkPipeline(c, name)
	// id is what the state calls it.
	id := name
	if p != nil {
		id = p.ID
	}
	former, err := nodesWithFormerTasks(c, f, id)
	if err != nil {
		return nil, err
	}
	if p == nil && len(former) == 0 {
		return nil, unknown
	}

	site := &site{flags: f, log: a.log}
	defer site.close()
	c, plans, err := site.plan(ctx, files)
	if err != nil {
		return nil, err
	}
	p, _ = checkPipeline(c, name)
	var nodes []listener.Options
	for _, plan := range plans {
		node := plan.Node.Name
		if !slices.Contains(former, node) && !readsOrLoads(p, node) {
			continue
		}
		state, err := store.Open(filepath.Join(f.state, node))
		if errors.Is(err, store.ErrInUse) {
			return nil, fmt.Errorf("node %q is running, and would attach again; stop it first", node)
		} else if err != nil {
			return nil, err
		}
		site.closers = append(site.closers, func() { _ = state.Close() })
		nodes = append(nodes, listener.Options{Config: c, Plan: plan, Store: state, Services: site.services})
	}
	done := []listener.Detached{}
	if p != nil {
		if done, err = listener.Detach(ctx, nodes, p, force); err != nil {
			return done, err
		}
	}
	for _, node := range nodes {
		more, err := listener.DetachFormer(ctx, node, id, force)
		done = append(done, more...)
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// readsOrLoads reports whether a pipeline, which may be nil, has an extract or a load block at a node.
func readsOrLoads(p *config.Pipeline, node string) bool {
	return p != nil && slices.ContainsFunc(slices.Concat(p.Extracts, p.Loads), func(b *config.Block) bool { return slices.Contains(b.At, node) })
}

// nodesWithFormerTasks lists the chosen nodes whose state has tasks of that name which the files lack.
func nodesWithFormerTasks(c *config.Config, f *runFlags, name string) (nodes []string, err error) {
	for _, node := range f.nodes {
		state, err := store.Visit(filepath.Join(f.state, node))
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		tasks, err := listener.FormerTasks(c, node, state, name)
		if err := errors.Join(err, state.Close()); err != nil {
			return nil, err
		}
		if len(tasks) > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}
