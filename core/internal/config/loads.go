package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// declare gives each block its roles, and each pipeline what its loads need of other stages
// and nodes. It does so once, since nodes may run from the Config while others are planned.
func (c *Config) declare(plugins Plugins, problems *Problems) {
	if c.declared {
		return
	}
	c.declared = true
	// Every node must come to the same answers, so none of them is node.name here.
	s := newScope(c, problems, "")
	for _, p := range c.Pipelines {
		for _, b := range p.blocks() {
			b.roles = rolesOf(b, describe(b, plugins))
		}
		for _, load := range p.Loads {
			p.Versioned = s.holds(load, sdk.RoleNeedsVersions) || p.Versioned
			p.Alters = s.holds(load, sdk.RoleAlters) || p.Alters
			p.Timed = s.holds(load, sdk.RoleNeedsTimes) || p.Timed
			load.KeepsRows = s.holds(load, sdk.RoleKeepsRows)
		}
		p.Timed = p.Timed || slices.ContainsFunc(p.blocks(), (*Block).readsTime)
		p.OneTable = !slices.ContainsFunc(p.Loads, func(load *Block) bool { return !load.says(sdk.RoleTable) })
		p.Key = s.commonKey(p.Loads)
		if !p.rowsGiven && slices.ContainsFunc(p.Transforms, func(b *Block) bool { return s.holds(b, sdk.RoleMultiplies) }) {
			p.Batch.Rows = multipliedBatchRows
		}
	}
}

// commonKey returns the key that all of some loads name, or nil.
func (s *scope) commonKey(loads []*Block) (common []string) {
	for i, load := range loads {
		key := s.literalKey(load)
		if i > 0 && !slices.Equal(key, common) {
			return nil
		}
		common = key
	}
	return common
}

// literalKey returns nil for a key that is computed, which may differ from node to node.
func (s *scope) literalKey(load *Block) (key []string) {
	a := load.attr(sdk.RoleKey)
	if a == nil {
		key, _ = s.roleTexts(load, sdk.RoleKey)
		return key
	}
	if value, diags := a.Expr.Value(nil); !diags.HasErrors() && !value.IsNull() {
		key, _ = listOf(asText)(value)
	}
	return key
}

// contested reports whether several nodes feed a load, and two may send a row of one key.
func contested(p *Pipeline, load *Block) bool {
	// Records of files are only appended, unless a key is named.
	if len(p.Parses) > 0 && !load.says(sdk.RoleKey) {
		return false
	}
	return p.TwoWay() || slices.ContainsFunc(load.At, func(node string) bool { return len(p.Origins(node)) > 1 })
}

// checkConflict makes a database that several nodes feed say whose row wins.
func (p *Problems) checkConflict(pipeline *Pipeline, load *Block, svc *wire.Service) {
	if svc == nil || !load.roles.has(sdk.RoleConflict) || load.attr(sdk.RoleConflict) != nil || !contested(pipeline, load) {
		return
	}
	p.errorf(load.where, "Missing setting", "Several nodes feed this database, and two may have a row of the same key. %s", conflictAdvice(load.roles, svc))
}

// conflictAdvice says what to set, in the plugin's own words.
func conflictAdvice(r roles, svc *wire.Service) string {
	name, newest := r.holder(sdk.RoleConflict).setting, r.holder(sdk.RoleNeedsVersions)
	if newest.setting != name || newest.value == "" {
		return fmt.Sprintf("Set %s to say which stands.", name)
	}
	var others []string
	for _, setting := range svc.Settings {
		for _, choice := range setting.Choices {
			if setting.Name == name && choice != newest.value {
				others = append(others, strconv.Quote(choice))
			}
		}
	}
	advice := fmt.Sprintf("Set %s = %q to keep the later change", name, newest.value)
	if len(others) > 0 {
		advice += ", or " + strings.Join(others, " or ") + " if their keys never meet"
	}
	return advice + "."
}

// checkVersions refuses an extract that cannot give the versions which a load needs.
func (s *scope) checkVersions(p *Pipeline, problems *Problems) {
	for _, b := range p.Extracts {
		if p.Versioned && slices.Contains(b.At, s.node) && s.holds(b, sdk.RoleUnversioned) && !s.holds(b, sdk.RoleQuery) {
			setting := b.roles.holder(sdk.RoleUnversioned).setting
			problems.errorf(b.where, "Changes have no versions",
				"A load keeps the newest change of each row, as in two-way sync, and with %s = %q changes do not say which is newest. Choose another %[1]s, or let each row have one writer and keep the last to arrive.",
				setting, s.roleText(b, sdk.RoleUnversioned))
		}
	}
}

// checkUnseenLoads warns an extracting node that cannot ask a load whether it needs versions.
func (s *scope) checkUnseenLoads(p *Pipeline, plugins Plugins) {
	givesRecords := func(b *Block) bool { return slices.Contains(b.At, s.node) && carries(b, plugins) == sdk.ContentRecords }
	if p.Versioned || !slices.ContainsFunc(p.Extracts, givesRecords) {
		return
	}
	for _, load := range p.Loads {
		if describe(load, plugins) == nil && !slices.Contains(load.At, s.node) && load.attr(sdk.RoleConflict) == nil && contested(p, load) {
			s.warn(load.where, "Load's plugin is not here", fmt.Sprintf(
				"Several nodes feed this load, and without plugin %q this node cannot tell whether it needs the versions of rows, so it sends none. If it does, install the plugin here too.", load.Plugin))
		}
	}
}

// A Destination is where a load writes. It holds no secret.
type Destination struct {
	// Table is the one table that the load fills, or empty.
	Table string
	// place is a digest of the settings that name the database or store.
	place [sha256.Size]byte
}

// SamePlace reports whether two loads name one database or store in the same words,
// whatever their plugins call those settings. So do two that name none.
func (d Destination) SamePlace(other Destination) bool { return d.place == other.place }

// Destination returns that of a load which the node runs.
func (plan *Plan) Destination(load *Block) Destination {
	settings := plan.evaluated(load)
	var words []string
	for _, h := range load.roles.holders[sdk.RoleDestination] {
		if text := settings.textOrDefault(h); text != "" {
			words = append(words, text)
		}
	}
	return Destination{Table: settings.text(sdk.RoleTable), place: sha256.Sum256(fmt.Appendf(nil, "%q", words))}
}
