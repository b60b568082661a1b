package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	defaultOutboxLimit = 10 << 30
	defaultAsideLimit  = 1_000_000
)

// Plugins is what planning needs of the service manager.
type Plugins interface {
	Services() []service.Description
	Validate(ctx context.Context, kind sdk.Kind, code string, settings []byte) error
	Pin(service.Pin) error
}

// A Plan is what one node runs.
type Plan struct {
	Node *Node
	// Broker is AMQP URLs, or empty for the embedded transport. Links holds those of
	// the trusted hubs that have another.
	Broker sdk.Secret
	Links  map[string]sdk.Secret
	// AsideLimit is how many items the node may keep set aside.
	AsideLimit int64
	// OutboxLimit and Window are bytes a stream; Bandwidth is bytes a second, or
	// 0 for no limit.
	OutboxLimit, Window, Bandwidth int64
	// Settings holds a JSON object for each block that the node runs.
	Settings map[*Block][]byte
	// Formats holds the loads that get records as files, with those files' extension.
	Formats map[*Block]string
	// Copies holds the extracts here that only copy, and follow no changes.
	Copies map[*Block]bool
	// Selections holds the settings that name tables, of the pipelines that the node extracts for.
	Selections map[*Pipeline][]Selection
}

// Plan evaluates and checks what node runs, and adds what is wrong to problems.
// If broker is not nil, it takes the place of the files' brokers.
func (c *Config) Plan(ctx context.Context, node *Node, plugins Plugins, broker *string, problems *Problems) *Plan {
	c.applyPins(plugins, problems)
	c.declare(plugins, problems)
	s := newScope(c, problems, node.Name)
	plan := &Plan{
		Node: node, OutboxLimit: defaultOutboxLimit, AsideLimit: defaultAsideLimit, Window: math.MaxInt64,
		Settings: map[*Block][]byte{}, Formats: map[*Block]string{}, Selections: map[*Pipeline][]Selection{}, Copies: map[*Block]bool{},
	}
	s.brokers(plan, broker)
	if n, ok := read(s, node.attrs["aside_limit"], between(asInt, 1, math.MaxInt64, humanize.Comma)); ok {
		plan.AsideLimit = n
	}
	for name, limit := range map[string]*int64{"outbox_limit": &plan.OutboxLimit, "window": &plan.Window, "bandwidth": &plan.Bandwidth} {
		if n, ok := read(s, node.attrs[name], between(asSize, 1<<10, 1<<60, showSize)); ok {
			*limit = n
		}
	}

	for _, p := range c.Pipelines {
		// A block with no valid node is checked on each, so that its other mistakes show.
		blocks := slices.DeleteFunc(slices.Concat(p.Extracts, p.Loads), func(b *Block) bool {
			return len(b.At) > 0 && !slices.Contains(b.At, node.Name)
		})
		blocks = append(blocks, p.runs(node.Name)...)
		if len(p.Senders()) == 0 {
			blocks = slices.Concat(blocks, p.Parses, p.Transforms, p.Wire)
		}
		format := p.FormatAt(node.Name)
		for _, load := range p.Loads {
			if format != nil && slices.Contains(load.At, node.Name) && carries(load, plugins) != sdk.ContentRecords {
				plan.Formats[load], blocks = cmp.Or(describe(format, plugins).GetExtension(), format.Plugin), append(blocks, format)
			}
		}
		for _, b := range blocks {
			if _, done := plan.Settings[b]; !done {
				plan.Settings[b] = s.settings(ctx, b, plugins)
			}
		}
		s.noteCopies(p, plan)
		plan.Selections[p] = s.selections(p)
		problems.checkContent(p, plugins)
		problems.checkReshaping(p)
		s.checkAuditedContent(p, plugins)
		s.checkUnseenLoads(p, plugins)
		s.checkVersions(p, problems)
		s.checkRetaining(p, plan, problems)
	}
	s.shareFolders(plan)
	return plan
}

// Digest stands for the blocks of a pipeline as the node runs them. It may hold secrets.
// It leaves out the audit, which a running pipeline can take up.
func (plan *Plan) Digest(p *Pipeline) string {
	text := fmt.Sprintln(p.Name, p.ID, p.Priority, p.Batch, p.Key, p.OneTable, p.Versioned, p.Alters, p.Timed, p.Stages(), p.Origins(plan.Node.Name), p.TwoWay())
	routes := slices.SortedFunc(maps.Values(p.Routes), func(a, b *Block) int { return cmp.Compare(a.Name, b.Name) })
	for _, b := range slices.Concat(p.blocks(), routes) {
		if settings, runs := plan.Settings[b]; runs {
			text += fmt.Sprintf("%s %q %q %q %q %q %s\n", b.Kind, b.Name, b.Plugin, b.At, b.Pattern, plan.Formats[b], settings)
		}
	}
	for _, s := range plan.Selections[p] {
		text += fmt.Sprintf("%q %q %t\n", s.Block.Name, s.Tables, s.Sure)
	}
	return text
}
