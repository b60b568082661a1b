package config

import (
	"cmp"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// A Selection is a setting that names tables of a source, wherever its block runs.
type Selection struct {
	// Block is a transform, or a load whose aliases have these labels.
	Block  *Block
	Tables []string
	// Sure is set if the block is given the tables under the source's names.
	Sure bool
	// Added names the tables that transforms before the block add to the source's.
	Added []string
}

// selections lists the settings that name the tables which this node extracts for a pipeline.
func (s *scope) selections(p *Pipeline) (list []Selection) {
	flow := p.Flows[s.node]
	if flow == nil {
		return nil
	}
	sure := true
	var added []string
	for _, b := range p.Transforms {
		node, runs := flow.nodeOf(b, s.node)
		if !runs {
			continue
		}
		if !b.roles.has(sdk.RoleTables) {
			sure = false
			continue
		}
		// What is wrong with another node's settings, or cannot be known here, is that node's to report.
		there := newScope(s.config, &Problems{}, node)
		if tables, ok := there.roleTexts(b, sdk.RoleTables); ok {
			list = append(list, Selection{Block: b, Tables: tables, Sure: sure, Added: slices.Clip(added)})
		}
		if table := there.roleText(b, sdk.RoleTable); table != "" {
			added = append(added, table)
		}
	}
	for _, load := range p.Loads {
		var labels []string
		for _, inner := range load.blocks {
			if inner.Type == load.roles.holder(sdk.RoleAliases).setting && len(inner.Labels) == 1 {
				labels = append(labels, inner.Labels[0])
			}
		}
		// A load that names its table may label an alias with that name.
		if sure && len(labels) > 0 && !load.says(sdk.RoleTable) && len(p.Extracts) == 1 {
			list = append(list, Selection{Block: load, Tables: labels, Added: added})
		}
	}
	return list
}

// nodeOf returns a node that runs a transform on the data of the flow's sender.
func (f *Flow) nodeOf(b *Block, sender string) (node string, runs bool) {
	if slices.Contains(f.AtSender, b) {
		return sender, true
	}
	if slices.Contains(f.AtHub, b) {
		return f.Hub, true
	}
	for _, to := range sortedKeys(f.AtLoader) {
		if slices.Contains(f.AtLoader[to], b) {
			return to, true
		}
	}
	return "", false
}

// NamedTables returns the tables that an extract of this node gives, if its pipeline's
// settings name them all. Otherwise only the source can tell.
func (plan *Plan) NamedTables(p *Pipeline, extract *Block) (tables []string, named bool) {
	if settings := plan.evaluated(extract); settings.holds(sdk.RoleQuery) {
		return []string{cmp.Or(settings.text(sdk.RoleTable), p.ID)}, true
	}
	if !extract.roles.givesFiles {
		return nil, false
	}
	for _, b := range p.Parses {
		table := plan.evaluated(b).text(sdk.RoleTable)
		if table == "" {
			return nil, false
		}
		tables = append(tables, table)
	}
	return tables, len(tables) > 0
}
