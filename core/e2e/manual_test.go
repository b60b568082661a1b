package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/core/internal/identity"
)

var (
	hclSample   = regexp.MustCompile("(?s)```hcl\n(.*?)```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	nodeNames   = regexp.MustCompile(`\b(?:at|hub|trusts) *= *(\[[^\]]*\]|"[^"]*")`)
	quoted      = regexp.MustCompile(`"([^"]*)"`)
	envCall     = regexp.MustCompile(`env\("(\w+)"\)`)
)

// pages returns the manual's text by path.
func pages(t *testing.T) map[string]string {
	top, _ := filepath.Glob("../../*.md")
	docs, _ := filepath.Glob("../../docs/*.md")
	guides, _ := filepath.Glob("../../docs/guides/*.md")
	texts := map[string]string{}
	for _, path := range slices.Concat(top, docs, guides) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	if len(texts) < 10 {
		t.Fatal("the manual is missing")
	}
	return texts
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, m := range link.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, ""), -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			found := slices.ContainsFunc(heading.FindAllStringSubmatch(texts[target], -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			})
			if _, err := os.Stat(target); err != nil || (anchor != "" && !found) {
				t.Errorf("%s: %s leads nowhere", path, m[1])
			}
		}
	}
}

func TestSamplesInTheManualAreValid(t *testing.T) {
	t.Parallel()
	for path, text := range pages(t) {
		if filepath.Base(path) == "plugins.md" {
			// Its samples need the plugins that it makes, so TestTutorial runs them.
			continue
		}
		if filepath.Base(filepath.Dir(path)) == "guides" {
			// Their samples need the files that their commands make, so TestGuides runs them.
			continue
		}
		for i, m := range hclSample.FindAllStringSubmatch(text, -1) {
			t.Run(fmt.Sprint(filepath.Base(path), "-", i+1), func(t *testing.T) {
				w := newWorld(t, "")
				config, tests := w.complete(regexp.MustCompile(`xfpub1[^"]*`).ReplaceAllStringFunc(m[1], w.newKey))
				w.write("main.hcl", config)
				for _, call := range envCall.FindAllStringSubmatch(config, -1) {
					w.env = append(w.env, call[1]+"="+plausible(call[1], config))
				}
				w.command(0, "validate", "--plugin-dir", pluginDir)
				if tests != "" {
					w.write("main.test.hcl", tests)
					w.write(regexp.MustCompile(`input *= "(.*)"`).FindStringSubmatch(tests)[1]+"/a.txt", "a")
					w.command(0, "test", "--update")
				}
			})
		}
	}
}

func (w *world) newKey(string) string {
	key, err := identity.Generate()
	w.check(err)
	return key.Public.String()
}

// plausible returns a value for a variable, by the setting that it is given to.
func plausible(name, config string) string {
	before, _, _ := strings.Cut(config, `env("`+name+`")`)
	line := before[strings.LastIndex(before, "\n")+1:]
	switch {
	case !strings.Contains(line, "url"):
		return "amqps://user:password@localhost/"
	case strings.LastIndex(before, `"mysql"`) > strings.LastIndex(before, `"postgres"`):
		return "mysql://user:password@localhost/name"
	}
	return "postgres://user:password@localhost/name"
}

// complete puts a sample's blocks in what they need around them.
func (w *world) complete(sample string) (config, tests string) {
	file, diags := hclsyntax.ParseConfig([]byte(sample), "sample", hcl.InitialPos)
	if diags.HasErrors() || len(file.Body.(*hclsyntax.Body).Attributes) > 0 {
		w.Fatalf("it is not a list of blocks: %v\n%s", diags, sample)
	}
	stages := ""
	for _, b := range file.Body.(*hclsyntax.Body).Blocks {
		switch text := string(b.Range().SliceBytes([]byte(sample))) + "\n"; b.Type {
		case "node", "pipeline", "service", "variable", "locals":
			config += text
		case "test":
			tests += text
			if vars := b.Body.Attributes["vars"]; vars != nil {
				values, _ := vars.Expr.Value(nil)
				for name := range values.AsValueMap() {
					config += block(`variable "`+name+`"`, "default = 0")
				}
			}
			name, _ := b.Body.Attributes["pipeline"].Expr.Value(nil)
			if !strings.Contains(sample+config, `pipeline "`+name.AsString()) {
				config += pipeline(name.AsString(), surround(""))
			}
		case "alias":
			stages += block(`load "sqlite"`, `path = "a.db"`, text)
		default:
			stages += text
		}
	}
	if stages != "" {
		config += pipeline("sample", surround(stages))
	}
	return config + missingNodes(config), tests
}

// surround adds the stages that a pipeline lacks.
func surround(stages string) string {
	has := func(kind string) bool { return regexp.MustCompile(`(?m)^` + kind).MatchString(stages) }
	where := ""
	if m := nodeNames.FindString(stages); m != "" {
		where = m
	}
	records := has(`parse|transform|format|(extract|load) "(sqlite|postgres|mysql)"`)
	switch {
	case has("extract"):
	case has("parse") || !records:
		stages = block(`extract "folder"`, where, `path = "in"`) + stages
	default:
		stages = block(`extract "sqlite"`, where, `path = "in.db"`) + stages
	}
	switch {
	case has("load"):
	case has("format") || !records:
		stages += block(`load "folder"`, where, `path = "out"`)
	default:
		stages += block(`load "sqlite"`, where, `path = "out.db"`, `conflict = "arrival"`)
	}
	return stages
}

// missingNodes defines the nodes that a configuration only names.
func missingNodes(config string) (nodes string) {
	define := func(name, settings string) {
		if !strings.Contains(config+nodes, fmt.Sprintf("node %q", name)) {
			nodes += block(fmt.Sprintf("node %q", name), settings)
		}
	}
	for _, m := range nodeNames.FindAllStringSubmatch(config, -1) {
		for _, name := range quoted.FindAllStringSubmatch(m[1], -1) {
			if define("centre", ""); strings.HasPrefix(m[0], "trusts") {
				define(name[1], `trusts = ["centre"]`)
			}
			define(name[1], `hub = "centre"`)
		}
	}
	return nodes
}
