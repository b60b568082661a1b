package site

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// Files name a configuration. They are read anew each time, so a folder among them may gain files.
type Files struct {
	// Paths are files or folders.
	Paths []string
	Vars  map[string]string
}

// Load reads their structure. The Config is nil if the problems leave nothing to check further.
func (f Files) Load() (*config.Config, *config.Problems, error) {
	files, err := config.Files(f.Paths)
	if err != nil {
		return nil, nil, UsageError{err}
	}
	c, problems := config.Load(files, f.Vars)
	return c, problems, nil
}

// Verdict returns an error if any of some problems is one.
func Verdict(problems *config.Problems) error {
	errs := slices.DeleteFunc(problems.List(), func(p config.Problem) bool { return p.Severity != "error" })
	if len(errs) == 0 {
		return nil
	}
	return usageError("the configuration has %s", terminal.Count(len(errs), "error"))
}

// SelectNodes returns the nodes that have some names, or all if none is given.
func SelectNodes(c *config.Config, names []string) ([]*config.Node, error) {
	for _, name := range names {
		if c.Node(name) == nil {
			return nil, usageError("--node: there is no node %q. %s", name, config.Suggest(name, c.NodeNames()))
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *config.Node) bool {
		return len(names) > 0 && !slices.Contains(names, n.Name)
	}), nil
}

// FindPipeline returns the pipeline that has a name.
func FindPipeline(c *config.Config, name string) (*config.Pipeline, error) {
	var names []string
	for _, p := range c.Pipelines {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, usageError("there is no pipeline %q. %s", name, config.Suggest(name, names))
}

// A Choice is some nodes of a configuration, and how to evaluate it for them.
type Choice struct {
	Files Files
	State Folder
	// Nodes is empty for all.
	Nodes []string
	// Broker, unless nil, takes the place of the files' brokers.
	Broker *string
	// StartPlugins is called once the files have been found readable.
	StartPlugins func(context.Context) (*service.Manager, error)
	// ShowProblems is given the files' warnings and errors before any node runs.
	ShowProblems func(*config.Problems)
}

// A planner evaluates a choice, with plugins that it starts the first time.
type planner struct {
	choice   Choice
	services *service.Manager
}

// first evaluates the files before any node runs.
func (p *planner) first(ctx context.Context) (*config.Config, []*config.Plan, error) {
	return p.plan(ctx, func(problems *config.Problems) error {
		p.choice.ShowProblems(problems)
		return Verdict(problems)
	})
}

// plan reads the files, and evaluates them for the chosen nodes. judge must fail if any problem is an error.
func (p *planner) plan(ctx context.Context, judge func(*config.Problems) error) (*config.Config, []*config.Plan, error) {
	c, problems, err := p.choice.Files.Load()
	if err != nil {
		return nil, nil, err
	}
	if c == nil {
		return nil, nil, judge(problems)
	}
	nodes, err := SelectNodes(c, p.choice.Nodes)
	if err != nil {
		return nil, nil, err
	}
	if p.services == nil {
		p.services, err = p.choice.StartPlugins(ctx)
		if err != nil {
			return nil, nil, err
		}
	}
	var plans []*config.Plan
	for _, n := range nodes {
		plans = append(plans, c.Plan(ctx, n, p.services, p.choice.Broker, problems))
	}
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	if err := judge(problems); err != nil {
		return nil, nil, err
	}
	if len(c.Pipelines) == 0 {
		return nil, nil, usageError("the files define no pipeline")
	}
	return c, plans, nil
}

// close stops the plugins.
func (p *planner) close() {
	if p.services != nil {
		p.services.Close()
	}
}
