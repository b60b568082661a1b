// Package config reads the HCL files that describe nodes and pipelines.
//
// [Load] reads the structure, which is the same on every machine.
// [Config.Plan] then evaluates what one node runs, and nothing else, so a node
// needs neither the secrets nor the plugins of the others. What a plugin's setting
// means to the core is told by its role (roles.go), or else by its name (released.go).
package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/sdk"
)

// LocalNode is the node of pipelines that name none.
const LocalNode = "local"

// A Config is the structure of a set of files.
type Config struct {
	Nodes     []*Node
	Pipelines []*Pipeline

	files     map[string]*hcl.File
	variables map[string]*variable
	locals    map[string]*hclsyntax.Attribute
	services  map[string]*serviceBlock
	// test is set if the files were read for one.
	test *Test
	// declared is set once the blocks have their roles.
	declared bool
}

// A Node is a site.
type Node struct {
	Name, Domain string
	// Hub is empty if the node is one.
	Hub        string
	Trusts     []string
	PublicKeys []identity.PublicKey

	// attrs is nil for the implicit node.
	attrs hclsyntax.Attributes
	where hcl.Range
}

// LimitsBacklog reports whether the node sets a limit on what may be unsigned for, which may then be very little.
func (n *Node) LimitsBacklog() bool {
	return n.attrs["window"] != nil || n.attrs["outbox_limit"] != nil
}

// A Pipeline is the blocks that move one kind of data.
type Pipeline struct {
	Name string
	// ID is the name in packets and state. It is Name, unless the pipeline was renamed.
	ID string
	// Priority is 0 to 9; 9 goes first.
	Priority           int
	Batch              sdk.Limits
	Extracts           []*Block
	Parses, Transforms []*Block
	// Wire starts with the protocol.
	Wire           []*Block
	Formats, Loads []*Block
	// Flows says where the transforms run, by extracting node.
	Flows map[string]*Flow
	// Routes holds, by loading node, the filter that its route stands for.
	Routes map[string]*Block
	// Audit is nil if the pipeline has none.
	Audit *Audit

	// The next five, and [Block.KeepsRows], come from what the loads' plugins
	// declare. They are set by the first [Config.Plan].

	// Key is the key that the loads name, if they agree on one. It tells which
	// records of a file are of one row, before they reach a database.
	Key []string
	// OneTable is set if every load names the one table that it fills.
	OneTable bool
	// Versioned is set if a load needs the versions of rows.
	Versioned bool
	// Alters is set if a load follows its source's changes of schema.
	Alters bool
	// Timed is set if a load or a row expression needs the times of changes.
	Timed bool

	// rowsGiven is set if the batch block has rows.
	rowsGiven bool

	where hcl.Range
}

// A Block is one stage of a pipeline.
type Block struct {
	Kind sdk.Kind
	// Code is the label as written, and Plugin what it stands for.
	Code, Plugin string
	// Name is the second label, or else Plugin. State is kept under it.
	Name string
	// At lists the nodes that the block names.
	At []string
	// Pattern selects the files of a parse block; empty is all.
	Pattern string
	// KeepsRows is set for a load that ignores deletes.
	KeepsRows bool

	roles roles
	// attrs holds the plugin's settings, over those of its service block.
	attrs     hclsyntax.Attributes
	blocks    hclsyntax.Blocks
	at, route *hclsyntax.Attribute
	// to is the recipient, in the filter of a route.
	to          string
	where, code hcl.Range
}

// Node returns the node of that name, or nil.
func (c *Config) Node(name string) *Node {
	for _, n := range c.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// NodeNames lists the nodes in the order written.
func (c *Config) NodeNames() []string {
	names := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		names[i] = n.Name
	}
	return names
}

// Centre returns n's hub, or n's own name if it is one.
func (n *Node) Centre() string {
	if n.Hub == "" {
		return n.Name
	}
	return n.Hub
}

// Task names an extract block in headers and state.
func (p *Pipeline) Task(extract *Block) string { return p.ID + "/" + extract.Name }

// Onward names the streams on which a transforming hub sends on an origin's data.
func (p *Pipeline) Onward(extract *Block, origin string) string {
	return p.Task(extract) + "@" + origin
}

// blocks lists every stage as written.
func (p *Pipeline) blocks() []*Block {
	return slices.Concat(p.Extracts, p.Parses, p.Transforms, p.Wire, p.Formats, p.Loads)
}

// Senders lists the nodes that extract.
func (p *Pipeline) Senders() []string { return nodesOf(p.Extracts) }

// Recipients lists the nodes that sender sends to. Where two or more nodes are
// on both sides the pipeline is two-way, and a node does not send to itself.
func (p *Pipeline) Recipients(sender string) []string {
	recipients := nodesOf(p.Loads)
	if p.TwoWay() {
		return slices.DeleteFunc(recipients, func(n string) bool { return n == sender })
	}
	return recipients
}

// Origins lists the nodes whose data reaches a loading node.
func (p *Pipeline) Origins(node string) []string {
	return slices.DeleteFunc(p.Senders(), func(from string) bool { return !slices.Contains(p.Recipients(from), node) })
}

// TwoWay reports whether two or more nodes both extract and load.
func (p *Pipeline) TwoWay() bool {
	loaders := nodesOf(p.Loads)
	return len(slices.DeleteFunc(p.Senders(), func(n string) bool { return !slices.Contains(loaders, n) })) > 1
}

// Encrypted reports whether the pipeline has an encrypt stage.
func (p *Pipeline) Encrypted() bool {
	return slices.ContainsFunc(p.Wire, func(b *Block) bool { return b.Kind == sdk.KindEncrypt })
}

func nodesOf(blocks []*Block) []string {
	var nodes []string
	for _, b := range blocks {
		for _, n := range b.At {
			if !slices.Contains(nodes, n) {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes
}
