package config

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// A Source is an extract block, evaluated for one node without the rest of its work.
type Source struct {
	Pipeline *Pipeline
	Block    *Block
	// Settings is a JSON object, unless Problem says why there is none.
	Settings []byte
	Problem  string
}

// MayReadRecords reports whether a node extracts for the pipeline, and what it extracts is not known to be files.
func (p *Pipeline) MayReadRecords(node string) bool {
	return len(p.Parses) == 0 && slices.Contains(p.Senders(), node)
}

// Sources evaluates the extracts at a node that may give records. It leaves out those whose plugins are not here.
func (c *Config) Sources(ctx context.Context, node string, plugins Plugins) (sources []Source) {
	c.applyPins(plugins, &Problems{})
	c.declare(plugins, &Problems{})
	for _, p := range c.Pipelines {
		for _, b := range p.Extracts {
			if !p.MayReadRecords(node) || !slices.Contains(b.At, node) || describe(b, plugins) == nil || carries(b, plugins) == sdk.ContentFiles {
				continue
			}
			problems := &Problems{}
			source := Source{Pipeline: p, Block: b, Settings: newScope(c, problems, node).settings(ctx, b, plugins)}
			if i := slices.IndexFunc(problems.List(), func(p Problem) bool { return p.Severity == "error" }); i >= 0 {
				first := problems.List()[i]
				source.Problem = strings.TrimSpace(first.Summary + ". " + first.Detail)
			}
			sources = append(sources, source)
		}
	}
	return sources
}

// noteCopies fills in [Plan.Copies] for a pipeline. A query is copied, unless a cursor follows it.
func (s *scope) noteCopies(p *Pipeline, plan *Plan) {
	for _, b := range p.Extracts {
		if slices.Contains(b.At, plan.Node.Name) {
			plan.Copies[b] = s.holds(b, sdk.RoleCopies) || (s.holds(b, sdk.RoleQuery) && !s.holds(b, sdk.RoleUnversioned))
		}
	}
}
