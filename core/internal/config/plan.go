package config

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

const defaultOutboxLimit = 10 << 30

// Plugins is what planning needs of the service manager.
type Plugins interface {
	Services() []service.Description
	Validate(ctx context.Context, kind sdk.Kind, code string, settings []byte) error
}

// A Plan is what one node runs.
type Plan struct {
	Node *Node
	// Broker is an AMQP URL, or empty for the embedded transport.
	Broker sdk.Secret
	// OutboxLimit and Window are bytes a stream; Bandwidth is bytes a second, or
	// 0 for no limit.
	OutboxLimit, Window, Bandwidth int64
	// Settings holds a JSON object for each block that the node runs.
	Settings map[*Block][]byte
	// Formats holds the loads that get records as files, with those files' extension.
	Formats map[*Block]string
}

// Plan evaluates and checks what node runs, and adds what is wrong to problems.
// If broker is not nil, it takes the place of the files' brokers.
func (c *Config) Plan(ctx context.Context, node *Node, plugins Plugins, broker *string, problems *Problems) *Plan {
	s := newScope(c, problems, node.Name)
	plan := &Plan{Node: node, OutboxLimit: defaultOutboxLimit, Window: math.MaxInt64, Settings: map[*Block][]byte{}, Formats: map[*Block]string{}}
	switch hub := c.Node(node.Hub); {
	case broker != nil:
		plan.Broker = sdk.Secret(*broker)
	case node.attrs["broker"] == nil && hub != nil:
		plan.Broker, _ = read(s, hub.attrs["broker"], asBroker)
	default:
		plan.Broker, _ = read(s, node.attrs["broker"], asBroker)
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
			if format != nil && slices.Contains(load.At, node.Name) && carries(load, plugins) != sdk.Records {
				plan.Formats[load], blocks = cmp.Or(describe(format, plugins).GetExtension(), format.Plugin), append(blocks, format)
			}
		}
		for _, b := range blocks {
			if _, done := plan.Settings[b]; !done {
				plan.Settings[b] = s.settings(ctx, b, plugins)
			}
		}
		problems.checkContent(p, plugins)
	}
	return plan
}

func asBroker(v cty.Value) (sdk.Secret, error) {
	text, err := asText(v)
	if err == nil {
		err = CheckBroker(text)
	}
	return sdk.Secret(text), err
}

// CheckBroker checks a broker URL. Its error never quotes the URL.
func CheckBroker(text string) error {
	if text == "" {
		return nil
	}
	if u, err := url.Parse(text); err != nil || (u.Scheme != "amqp" && u.Scheme != "amqps") || u.Hostname() == "" {
		return errors.New("must be empty, or a URL such as amqp://HOST:5672/VHOST, with special characters in its password percent-encoded")
	}
	return nil
}
