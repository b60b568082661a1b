package doubt

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A Standing is a doubt as it is reported.
type Standing struct {
	// ID counts at each node.
	ID       int64     `json:"id"`
	Node     string    `json:"node"`
	Pipeline string    `json:"pipeline"`
	Block    string    `json:"block"`
	Table    string    `json:"table,omitempty"`
	File     string    `json:"file,omitempty"`
	Reason   string    `json:"reason"`
	Since    time.Time `json:"since"`
	// Ongoing is set if it ends by itself, with its cause.
	Ongoing bool `json:"ongoing"`
	// Pending is set if it is work that the block finishes by itself while its node runs.
	Pending bool `json:"pending,omitempty"`
	// Heal is set if xflow is asked to mend the table by itself. Unhealed says why it has
	// not, for each recipient at which it has tried, as "RECIPIENT: REASON".
	Heal     bool     `json:"heal,omitempty"`
	Unhealed []string `json:"unhealed,omitempty"`
}

// List describes a node's doubts. It leaves out those of pipelines that the files lack, and
// the reviews of blocks that have gone or moved to other nodes, which nothing would ever end.
func List(c *config.Config, node string, stored []store.Doubt) (list []Standing) {
	for _, d := range stored {
		i := slices.IndexFunc(c.Pipelines, func(p *config.Pipeline) bool { return p.ID == d.Pipeline })
		if i < 0 || (d.Topic != "" && !mayRun(c.Pipelines[i], d.Block, node)) {
			continue
		}
		list = append(list, Standing{
			ID: d.ID, Node: node, Pipeline: c.Pipelines[i].Name, Block: d.Block, Table: d.Table, File: d.File,
			Reason: d.Reason, Since: time.UnixMicro(d.Since).UTC(), Ongoing: d.Topic != "", Pending: strings.HasPrefix(d.Topic, sdk.TopicPending),
			Heal: d.Heal, Unhealed: strings.FieldsFunc(d.Unhealed, func(c rune) bool { return c == '\n' }),
		})
	}
	return list
}

// mayRun reports whether a node may still review doubts in a block's name. A transforming
// hub keeps those of its recipients under the origin's extract.
func mayRun(p *config.Pipeline, block, node string) bool {
	for _, b := range slices.Concat(p.Extracts, p.Loads) {
		if nameOf(b) == block {
			return slices.Contains(b.At, node) || isHub(p, node)
		}
	}
	others := slices.Concat(p.Parses, p.Transforms, p.Wire, p.Formats)
	return slices.ContainsFunc(others, func(b *config.Block) bool { return nameOf(b) == block })
}

func isHub(p *config.Pipeline, node string) bool {
	for _, flow := range p.Flows {
		if flow.Hub == node {
			return true
		}
	}
	return false
}

// Subject says what is in doubt, as in: table "sales".
func (d Standing) Subject() string {
	switch {
	case d.File != "":
		return fmt.Sprintf("file %q", d.File)
	case d.Table != "":
		return fmt.Sprintf("table %q", d.Table)
	}
	return fmt.Sprintf("pipeline %q", d.Pipeline)
}

// Explain gives the reason, and how the healing stands if one is asked for.
func (d Standing) Explain() string {
	switch {
	case len(d.Unhealed) > 0:
		return d.Reason + " (not healed at " + strings.Join(d.Unhealed, "; at ") + ")"
	case d.Heal:
		return d.Reason + " (xflow heals it by itself)"
	}
	return d.Reason
}

func (d Standing) String() string {
	if d.File == "" && d.Table == "" {
		return fmt.Sprintf("%s is in doubt at %s: %s", d.Subject(), d.Node, d.Explain())
	}
	return fmt.Sprintf("%s of %s is in doubt at %s: %s", d.Subject(), d.Pipeline, d.Node, d.Explain())
}

// Summary names the first few subjects of some doubts, for the last line of a run.
func Summary(list []Standing) string {
	const named = 5
	var subjects []string
	seen := map[string]bool{}
	for _, d := range list {
		if !seen[d.Subject()] {
			seen[d.Subject()] = true
			subjects = append(subjects, d.Subject())
		}
	}
	text := strings.Join(subjects[:min(len(subjects), named)], ", ")
	if len(subjects) > named {
		text += fmt.Sprintf(" and %d more", len(subjects)-named)
	}
	return text + " in doubt; see xflow doubts"
}
