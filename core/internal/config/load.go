package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/core/internal/packet"
)

// A serviceBlock gives a code of the user's own to a configured plugin.
type serviceBlock struct {
	plugin string
	// digests is nil unless the plugin is pinned.
	digests  []string
	pinWhere hcl.Range
	// attrs leaves out "plugin" and "sha256".
	attrs              hclsyntax.Attributes
	blocks             hclsyntax.Blocks
	where, pluginWhere hcl.Range
}

// A loader reads the structure, in which node.name has no value.
type loader struct {
	*Config
	*Problems
	scope *scope
}

// Load reads files, with vars as the values of variables. It returns all that
// it could read, so that later checks add to the same problems; the Config is
// nil only if a file could not be parsed.
func Load(files []string, vars map[string]string) (*Config, *Problems) {
	return newLoader(nil).load(files, vars)
}

func newLoader(test *Test) *loader {
	c := &Config{
		files: map[string]*hcl.File{}, variables: map[string]*variable{},
		locals: map[string]*hclsyntax.Attribute{}, services: map[string]*serviceBlock{}, test: test,
	}
	problems := &Problems{files: c.files}
	return &loader{Config: c, Problems: problems, scope: newScope(c, problems, "")}
}

func (l *loader) parseFiles(files []string) (bodies []*hclsyntax.Body) {
	for _, name := range files {
		text, err := readText(name)
		if err != nil {
			l.errorf(hcl.Range{}, "Unreadable file", "%s.", err)
			continue
		}
		file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		l.add(diags...)
		l.Config.files[name], bodies = file, append(bodies, file.Body.(*hclsyntax.Body))
	}
	return bodies
}

func (l *loader) load(files []string, vars map[string]string) (*Config, *Problems) {
	bodies := l.parseFiles(files)
	if l.Failed() {
		return nil, l.Problems
	}
	l.narrow(bodies)

	each := func(kind string, labels int, read func(*hclsyntax.Block)) {
		for _, body := range bodies {
			for _, b := range body.Blocks {
				if b.Type == kind && l.labelled(b, labels, labels) {
					read(b)
				}
			}
		}
	}
	for _, body := range bodies {
		l.allow(body, nil, []string{"node", "service", "pipeline", "variable", "locals"})
	}
	each("variable", 1, l.variable)
	l.assign(vars)
	l.assignTest()
	each("locals", 0, l.localsBlock)
	each("node", 1, l.node)
	each("service", 1, l.service)
	l.checkNodes()
	each("pipeline", 1, l.pipeline)
	return l.Config, l.Problems
}

// allow reports the attributes and blocks of body that are not listed.
func (p *Problems) allow(body *hclsyntax.Body, attrs, blocks []string) {
	for name, a := range body.Attributes {
		switch {
		case slices.Contains(blocks, name):
			p.errorf(a.NameRange, "Not a setting", `%q is a block; write it without "=".`, name)
		case !slices.Contains(attrs, name):
			p.errorf(a.NameRange, "Unknown setting", "There is no setting %q here. %s", name, Suggest(name, attrs))
		}
	}
	for _, b := range body.Blocks {
		switch {
		case slices.Contains(attrs, b.Type):
			p.errorf(b.TypeRange, "Not a block", `%q is a setting; write it with "=".`, b.Type)
		case !slices.Contains(blocks, b.Type):
			p.errorf(b.TypeRange, "Unknown block", "There is no block %q here. %s", b.Type, Suggest(b.Type, blocks))
		}
	}
}

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]*$`)

// labelled checks the number of b's labels, and that each is a name.
func (l *loader) labelled(b *hclsyntax.Block, least, most int) bool {
	switch {
	case len(b.Labels) < least:
		l.errorf(b.TypeRange, "Missing label", `Write %s "NAME" { … }.`, b.Type)
		return false
	case len(b.Labels) > most:
		l.errorf(b.LabelRanges[most], "Too many labels", "A %s block has no use for this one.", b.Type)
		return false
	}
	for i, label := range b.Labels {
		l.checkName(label, b.LabelRanges[i])
	}
	return true
}

// CheckName checks the name of a node, pipeline or block. Names become those
// of folders and queues.
func CheckName(name string) error {
	if !validName.MatchString(name) || len(name) > packet.MaxName {
		return fmt.Errorf(`%q must be letters, digits, "_" and "-", in at most %d bytes`, name, packet.MaxName)
	}
	return nil
}

func (l *loader) checkName(name string, where hcl.Range) {
	if err := CheckName(name); err != nil {
		l.errorf(where, "Invalid name", "%s.", err)
	}
}

// duplicate reports a second definition. Names become folder names, so those
// that differ only in case clash too.
func (l *loader) duplicate(b *hclsyntax.Block, name string, first hcl.Range) bool {
	if !strings.EqualFold(b.Labels[0], name) {
		return false
	}
	l.errorf(b.LabelRanges[0], "Duplicate "+b.Type, "%q is already defined on %s line %d.", name, first.Filename, first.Start.Line)
	return true
}

func (l *loader) service(b *hclsyntax.Block) {
	for name, other := range l.services {
		if l.duplicate(b, name, other.where) {
			return
		}
	}
	s := &serviceBlock{attrs: without(without(b.Body.Attributes, "plugin"), "sha256"), blocks: b.Body.Blocks, where: b.DefRange()}
	l.services[b.Labels[0]] = s
	a := b.Body.Attributes["plugin"]
	if a == nil {
		l.errorf(b.DefRange(), "Missing setting", `A service needs plugin = "CODE"; xflow plugin list shows the codes.`)
		return
	}
	s.plugin, _ = l.scope.text(a)
	s.pluginWhere = a.Expr.Range()
	l.pin(s, b.Body.Attributes["sha256"])
}

func without(attrs hclsyntax.Attributes, name string) hclsyntax.Attributes {
	rest := hclsyntax.Attributes{}
	for key, a := range attrs {
		if key != name {
			rest[key] = a
		}
	}
	return rest
}

// VariableNames lists the variables, sorted.
func (c *Config) VariableNames() []string { return sortedKeys(c.variables) }
