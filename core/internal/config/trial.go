package config

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/xflow-etl/xflow/sdk"
)

// A Trial is a configuration as one test sees it: a single pipeline, whose
// extracts and loads have been given to stand-ins.
type Trial struct {
	*Test
	Config *Config
	// Plans has a plan for each node. They lack the stand-ins' settings.
	Plans           []*Plan
	Extracts, Loads []*Replaced
}

// A Replaced is an extract or a load at one node, with those of its settings
// that shape the data and not where it is kept.
type Replaced struct {
	Node    string
	Block   *Block
	Carries sdk.Content

	// Input is the absolute path that stands for an extract; empty if it has none.
	Input string
	// SelectsFiles is set for an extract that picks files as extract "folder" does.
	SelectsFiles   bool
	Pattern, Ready string
	Exclude        []string
	// Copies is set for an extract that reads tables whole.
	Copies bool

	Table string
	Key   []string
}

// StandIn returns the service code that takes the place of an extract or a load.
func StandIn(carries sdk.Content) string {
	return strings.TrimSuffix("stand-in-"+string(carries), "-")
}

// Trial reads files for t, and adds what is wrong to problems. The result is of
// use only if nothing is.
func (t *Test) Trial(ctx context.Context, files []string, vars map[string]string, plugins Plugins, problems *Problems) *Trial {
	c, own := newLoader(t).load(files, vars)
	defer problems.merge(own)
	if own.Failed() {
		return nil
	}
	trial, p := &Trial{Test: t, Config: c}, c.Pipelines[0]
	// Stand-ins have no tables to compare.
	p.Audit = nil
	c.declare(plugins, own)
	own.checkContent(p, plugins)
	for _, b := range p.Extracts {
		trial.Extracts = append(trial.Extracts, c.replace(b, plugins, own)...)
	}
	for _, b := range p.Loads {
		trial.Loads = append(trial.Loads, c.replace(b, plugins, own)...)
	}
	trial.findInputs(own)
	for _, n := range c.Nodes {
		trial.Plans = append(trial.Plans, c.Plan(ctx, n, plugins, new(""), own))
	}
	return trial
}

// patternSigns are those that have a meaning in a pattern of files.
var patternSigns = regexp.MustCompile(`[*?\[\]{}\\]`)

// replace hands b to a stand-in. It checks the names of b's settings, but not
// their values, which may need secrets.
func (c *Config) replace(b *Block, plugins Plugins, problems *Problems) (list []*Replaced) {
	if svc := newScope(c, problems, "").service(b, plugins); svc != nil {
		attrs, blocks := namesOf(svc.Settings)
		problems.allow(&hclsyntax.Body{Attributes: b.attrs, Blocks: b.blocks}, append(attrs, ownSettings[b.Kind]...), blocks)
	}
	content := carries(b, plugins)
	for _, node := range b.At {
		// A setting that cannot be evaluated here counts as not given.
		s, r := newScope(c, &Problems{}, node), &Replaced{Node: node, Block: b, Carries: content}
		if b.Kind == sdk.KindLoad {
			r.Table = s.roleText(b, sdk.RoleTable)
			r.Key, _ = s.roleTexts(b, sdk.RoleKey)
		} else {
			r.SelectsFiles = b.roles.has(sdk.RolePattern)
			r.Pattern = s.roleText(b, sdk.RolePattern)
			r.Ready = s.roleText(b, sdk.RoleReady)
			r.Exclude, _ = s.roleTexts(b, sdk.RoleExclude)
			if file := s.roleText(b, sdk.RoleFile); file != "" {
				r.Pattern = patternSigns.ReplaceAllString(file, `\$0`)
				r.Exclude = append(r.Exclude, "*/*")
			}
			r.Copies = s.holds(b, sdk.RoleCopies) || s.holds(b, sdk.RoleQuery)
		}
		list = append(list, r)
	}
	b.Plugin, b.roles = StandIn(content), roles{}
	b.attrs, b.blocks = nil, nil
	return list
}

// findInputs gives each extract its input: the test's one path, or the entry
// for "NODE/EXTRACT" or "NODE" in its map.
func (t *Trial) findInputs(problems *Problems) {
	a, asPath := t.attrs["input"], pathFrom(t.where.Filename)
	var keys []string
	for _, r := range t.Extracts {
		keys = append(keys, r.Node, r.Node+"/"+r.Block.Name)
	}
	for _, r := range t.Extracts {
		paths, _ := read(newScope(t.Config, problems, r.Node), a, func(v cty.Value) (map[string]string, error) {
			if kind := v.Type(); kind.IsMapType() || kind.IsObjectType() {
				return mapOf(asPath)(v)
			}
			path, err := asPath(v)
			return map[string]string{r.Node: path}, err
		})
		// In this order, "NODE/EXTRACT" overrides "NODE".
		for _, key := range sortedKeys(paths) {
			if _, err := os.Stat(paths[key]); os.IsNotExist(err) {
				problems.errorf(a.Expr.Range(), "Missing input", "%s does not exist.", paths[key])
			}
			if key == r.Node || key == r.Node+"/"+r.Block.Name {
				r.Input = paths[key]
			} else if !slices.Contains(keys, key) {
				problems.errorf(a.Expr.Range(), "Not an extracting node", "Pipeline %q has no extract at %q. %s", t.Pipeline, key, Suggest(key, keys))
			}
		}
	}
}
