package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A Test is a test block.
type Test struct {
	Name, Pipeline string
	// Golden is an absolute path.
	Golden string

	vars  map[string]cty.Value
	env   map[string]string
	attrs hclsyntax.Attributes
	where hcl.Range
}

// Place names the file and line of the block.
func (t *Test) Place() string { return fmt.Sprintf("%s line %d", t.where.Filename, t.where.Start.Line) }

// TestFiles expands the arguments of `xflow test`. If they name only test files,
// the configuration is that of those files' folders.
func TestFiles(args []string) (files, tests []string, err error) {
	all, err := AllFiles(args)
	if err != nil {
		return nil, nil, err
	}
	var folders []string
	for _, name := range all {
		if IsTestFile(name) {
			tests, folders = append(tests, name), append(folders, filepath.Dir(name))
		} else {
			files = append(files, name)
		}
	}
	if len(files) == 0 {
		files, err = Files(slices.Compact(folders))
	}
	return files, tests, err
}

// LoadTests reads test files.
func LoadTests(files []string) ([]*Test, *Problems) {
	l := newLoader(nil)
	bodies := l.parseFiles(files)
	if l.Failed() {
		return nil, l.Problems
	}
	var tests []*Test
	for _, body := range bodies {
		l.allow(body, nil, []string{"test"})
		for _, b := range body.Blocks {
			if b.Type == "test" && l.labelled(b, 1, 1) && !slices.ContainsFunc(tests, func(t *Test) bool { return l.duplicate(b, t.Name, t.where) }) {
				tests = append(tests, l.testBlock(b))
			}
		}
	}
	return tests, l.Problems
}

func (l *loader) testBlock(b *hclsyntax.Block) *Test {
	l.allow(b.Body, []string{"pipeline", "input", "golden", "vars", "env"}, nil)
	t := &Test{Name: b.Labels[0], attrs: b.Body.Attributes, where: b.DefRange()}
	t.Pipeline, _ = l.scope.text(t.attrs["pipeline"])
	t.Golden, _ = read(l.scope, t.attrs["golden"], pathFrom(t.where.Filename))
	t.env, _ = read(l.scope, t.attrs["env"], mapOf(asText))
	t.vars, _ = read(l.scope, t.attrs["vars"], mapOf(func(v cty.Value) (cty.Value, error) { return v, nil }))
	for _, name := range []string{"pipeline", "input", "golden"} {
		if t.attrs[name] == nil || isNull(t.attrs[name]) {
			l.errorf(t.where, "Missing setting", `A test needs %s = "…".`, name)
		}
	}
	return t
}

func isNull(a *hclsyntax.Attribute) bool {
	value, diags := a.Expr.Value(nil)
	return !diags.HasErrors() && value.IsNull()
}

// narrow takes out of the files what a test has no use for, so that it is never
// evaluated: the other pipelines, and the nodes' real keys and pace.
func (l *loader) narrow(bodies []*hclsyntax.Body) {
	if l.test == nil {
		return
	}
	var names []string
	for i, body := range bodies {
		// The file's own body stays whole, for reports of problems.
		bodies[i] = &hclsyntax.Body{Attributes: body.Attributes}
		bodies[i].Blocks = slices.DeleteFunc(slices.Clone(body.Blocks), func(b *hclsyntax.Block) bool {
			if b.Type == "node" {
				b.Body.Attributes = without(without(b.Body.Attributes, "public_keys"), "bandwidth")
			}
			if b.Type != "pipeline" || len(b.Labels) == 0 {
				return false
			}
			names = append(names, b.Labels[0])
			return b.Labels[0] != l.test.Pipeline
		})
	}
	if !slices.Contains(names, l.test.Pipeline) {
		l.errorf(l.test.attrs["pipeline"].Expr.Range(), "Unknown pipeline", "No pipeline block defines %q. %s", l.test.Pipeline, Suggest(l.test.Pipeline, names))
	}
}

// assignTest gives variables the values of a test, over those of --var.
func (l *loader) assignTest() {
	if l.test == nil {
		return
	}
	for name, value := range l.test.vars {
		where := l.test.attrs["vars"].Expr.Range()
		v := l.variables[name]
		if v == nil {
			l.errorf(where, "Unknown variable", "No variable block declares %q. %s", name, Suggest(name, sortedKeys(l.variables)))
			continue
		}
		v.given, v.fallback = nil, &hclsyntax.Attribute{Name: name, Expr: &hclsyntax.LiteralValueExpr{Val: value, SrcRange: where}}
	}
}

// merge adds the problems of another reading of the files.
func (p *Problems) merge(other *Problems) {
	maps.Copy(p.files, other.files)
	p.add(other.list...)
}
