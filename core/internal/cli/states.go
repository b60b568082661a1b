package cli

import (
	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/site"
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

// visit opens the state of each chosen node that has run here.
func (f *stateFlags) visit(files []string) (*config.Config, site.Clients, error) {
	c, err := f.structure(files)
	if err != nil {
		return nil, nil, err
	}
	nodes, err := site.SelectNodes(c, f.nodes)
	if err != nil {
		return nil, nil, err
	}
	clients, err := f.folder().Visit(nodes)
	return c, clients, err
}
