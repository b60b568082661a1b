package doubt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
)

// A node is behind when its database has gone back, as to a backup. In a two-way pipeline its
// peers then have the only copy of what it has lost, and a repair from it would undo that.

// adviceIfBehind says what to do about a table that has gone back at this node.
func (k Keeper) adviceIfBehind() string {
	switch {
	case k.hasPeers():
		return "its peers may have changes that it has lost, so repair it from their side: run " + RepairFromPeers(k.pipeline, k.node)
	case k.isSource():
		return "the target may have the only copy of rows that the source has lost. " +
			"xflow verify lists them; save those that you need, and xflow verify --repair removes the rest"
	}
	return "run xflow verify --repair"
}

// hasPeers reports whether this node both sends and loads in a two-way pipeline.
func (k Keeper) hasPeers() bool {
	p := k.pipeline
	return p.TwoWay() && len(p.Origins(k.node)) > 0 && slices.Contains(p.Senders(), k.node)
}

// RepairFromPeers returns the commands that make a node's tables as they are at the nodes which feed it.
func RepairFromPeers(p *config.Pipeline, node string) string {
	var commands []string
	for _, peer := range p.Origins(node) {
		commands = append(commands, fmt.Sprintf("xflow verify %s --repair --node %s --to %s", p.Name, peer, node))
	}
	return strings.Join(commands, ", then ")
}

// IsBehind reports whether a table has gone back at this node, so that others may have the only copy of some of its rows.
func (k Keeper) IsBehind(table string) (bool, error) { return k.store.IsBehind(k.by.Pipeline, table) }

// CheckRepair fails if a repair of a table from this node would spread what it has lost to its peers.
func (k Keeper) CheckRepair(table string) error {
	if !k.hasPeers() {
		return nil
	}
	behind, err := k.IsBehind(table)
	if err != nil || !behind {
		return err
	}
	return fmt.Errorf("it has gone back at %s, and a repair from there would undo the later changes that its peers have; run %s. "+
		"If %[1]s is right after all, xflow doubts dismiss allows this repair", k.node, RepairFromPeers(k.pipeline, k.node))
}
