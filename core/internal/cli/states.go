package cli

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// stateFlags are the flags of commands that look into nodes' state.
type stateFlags struct {
	configFlags
	nodes []string
}

func (f *stateFlags) register(cmd *cobra.Command) {
	f.configFlags.register(cmd)
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "only this `node`; repeat it for several (default: all that have run here)")
}

// A nodeState is the state folder of a node that may be running.
type nodeState struct {
	name string
	*store.Store
}

type nodeStates []nodeState

// visit opens the state of each chosen node that has run here.
func (f *stateFlags) visit(files []string) (*config.Config, nodeStates, error) {
	c, err := f.structure(files)
	if err != nil {
		return nil, nil, err
	}
	nodes, err := selectNodes(c, f.nodes)
	if err != nil {
		return nil, nil, err
	}
	var states nodeStates
	for _, n := range nodes {
		s, err := store.Visit(filepath.Join(f.state, n.Name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			states.close()
			return nil, nil, err
		}
		states = append(states, nodeState{n.Name, s})
	}
	return c, states, nil
}

func (states nodeStates) close() {
	for _, s := range states {
		// Every change has been committed by now.
		_ = s.Close()
	}
}

func checkPipeline(c *config.Config, name string) (*config.Pipeline, error) {
	var names []string
	for _, p := range c.Pipelines {
		if names = append(names, p.Name); p.Name == name {
			return p, nil
		}
	}
	return nil, usageError("there is no pipeline %q. %s", name, config.Suggest(name, names))
}
