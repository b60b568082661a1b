package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A catalog is the plugins of one machine, which accept any settings.
type catalog []*wire.Service

func (c catalog) Services() (list []service.Description) {
	for _, s := range c {
		list = append(list, service.Description{Service: s})
	}
	return list
}

func (catalog) Validate(context.Context, sdk.Kind, string, []byte) error { return nil }
func (catalog) Pin(service.Pin) error                                    { return nil }

// declaring returns a service whose settings are written as "NAME ROLE…". A name that ends with "[]" is a list.
func declaring(kind sdk.Kind, code string, carries sdk.Content, settings ...string) *wire.Service {
	svc := &wire.Service{Kind: string(kind), Code: code, Carries: string(carries), Declaration: &wire.Declaration{}}
	for _, text := range settings {
		words := strings.Fields(text)
		name, list := strings.CutSuffix(words[0], "[]")
		setting := &wire.Setting{Name: name, Roles: words[1:]}
		if list {
			setting.Shape = wire.Setting_SHAPE_LIST
		}
		svc.Settings = append(svc.Settings, setting)
	}
	return svc
}

func machine() catalog {
	documents := declaring(sdk.KindLoad, "documents", sdk.ContentRecords,
		"dsn destination", "collection table", "id[] key", "on_clash conflict needs_versions=latest", "append keeps_rows")
	documents.Settings[0].Type = wire.Setting_TYPE_SECRET
	documents.Settings[3].Choices = []string{"latest", "last"}
	documents.Settings[4].Type = wire.Setting_TYPE_BOOL

	released := declaring(sdk.KindLoad, "released", sdk.ContentRecords, "url", "table", "key[]", "conflict", "deletes")
	released.Declaration = nil

	journal := declaring(sdk.KindLoad, "journal", sdk.ContentRecords, "topic table", "table", "key[]", "conflict")
	journal.Declaration.Always = []string{"keeps_rows"}
	journal.Settings[0].Default = "events"

	return catalog{
		documents, released, journal,
		declaring(sdk.KindProtocol, "binary", ""),
		declaring(sdk.KindExtract, "rows", sdk.ContentRecords, "select query", "as table"),
		declaring(sdk.KindExtract, "drop", sdk.ContentFiles, "dir folder", "then removes=erase", "others[] wait_for"),
		declaring(sdk.KindParse, "lines", "", "into table"),
		declaring(sdk.KindTransform, "mask", "", "only[] tables"),
		declaring(sdk.KindLoad, "bin", sdk.ContentFiles),
	}
}

func planned(t *testing.T, plugins catalog, node, text string) (*Config, *Plan, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "main.hcl")
	const nodes = "node \"hq\" {}\nnode \"a\" { hub = \"hq\" }\nnode \"b\" { hub = \"hq\" }\n"
	if err := os.WriteFile(path, []byte(nodes+strings.ReplaceAll(text, ";", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	c, problems := Load([]string{path}, nil)
	if problems.Failed() {
		t.Fatal(problems.List())
	}
	plan := c.Plan(t.Context(), c.Node(node), plugins, new(""), problems)
	var report string
	for _, p := range problems.List() {
		report += p.Summary + ": " + p.Detail + "\n"
	}
	return c, plan, report
}

func feeding(name, from, code, settings string) string {
	return fmt.Sprintf(`pipeline %q {; extract "rows" { at = %s }; load %q {; at = "hq"; %s; }; };`, name, from, code, settings)
}

func TestSenderLearnsWhatALoadNeeds(t *testing.T) {
	const all = "true true true [id]"
	for _, c := range []struct{ code, settings, want string }{
		{"documents", `dsn = env("XFLOW_TEST_ABSENT"); collection = "${node.name}"; id = ["id"]; on_clash = "latest"; append = true`, all},
		{"released", `url = env("XFLOW_TEST_ABSENT"); table = "t"; key = ["id"]; conflict = "newest"; deletes = "ignore"`, all},
		{"not-installed", `table = "t"; key = "id"; conflict = "newest"; deletes = "ignore"`, all},
		{"documents", `on_clash = "last"; append = false`, "false false false []"},
		// Names mean nothing in a plugin that declares, and its defaults count.
		{"journal", `key = ["id"]; conflict = "newest"`, "false true true []"},
	} {
		config, _, report := planned(t, machine(), "a", feeding("p", `["a", "b"]`, c.code, c.settings))
		p := config.Pipelines[0]
		if got := fmt.Sprint(p.Versioned, p.Loads[0].KeepsRows, p.OneTable, p.Key); got != c.want || report != "" {
			t.Errorf("%s with %s: versioned, keeps rows, one table and key are %s, want %s\n%s", c.code, c.settings, got, c.want, report)
		}
	}
}

func TestLoadThatSeveralNodesFeed(t *testing.T) {
	for _, c := range []struct{ code, from, want string }{
		{"documents", `["a", "b"]`, `Set on_clash = "latest" to keep the later change, or "last" if their keys never meet.`},
		{"released", `["a", "b"]`, `Set conflict = "newest" to keep the later change`},
		{"not-installed", `["a", "b"]`, `without plugin "not-installed" this node cannot tell whether it needs the versions`},
		{"journal", `["a", "b"]`, ""},
		{"documents", `"a"`, ""},
		{"not-installed", `"a"`, ""},
	} {
		_, _, report := planned(t, machine(), "a", feeding("p", c.from, c.code, ""))
		if !strings.Contains(report, c.want) || (report == "") != (c.want == "") {
			t.Errorf("%s from %s: got %q, want %q", c.code, c.from, report, c.want)
		}
	}
}

func TestDestinations(t *testing.T) {
	c, plan, report := planned(t, machine(), "hq", feeding("p", `"a"`, "documents", `dsn = "db://u:hunter2@one"; collection = "t"`)+
		feeding("q", `"a"`, "released", `url = "db://u:hunter2@one"; table = "u"`)+
		feeding("r", `"a"`, "documents", `dsn = "db://u:hunter2@two"; collection = "t"`))
	var got []Destination
	for _, p := range c.Pipelines {
		got = append(got, plan.Destination(p.Loads[0]))
	}
	if report != "" || got[0].Table != "t" || got[1].Table != "u" || !got[0].SamePlace(got[1]) || got[0].SamePlace(got[2]) {
		t.Errorf("got %v\n%s", got, report)
	}
	if shown := fmt.Sprintf("%s %+v", got, got); strings.Contains(shown, "hunter2") {
		t.Errorf("a secret shows in %s", shown)
	}
}

func TestRolesOfSourcesAndTransforms(t *testing.T) {
	c, plan, report := planned(t, machine(), "a", `
		pipeline "query" {
			extract "rows" {; at = "a"; select = "SELECT 1"; as = "totals"; }
			transform "mask" { only = ["totals"] }
			load "documents" { at = "hq" }
		}
		pipeline "parsed" {
			extract "drop" {; at = "a"; dir = "/in"; then = "erase"; }
			parse "lines" { into = "lines" }
			load "documents" { at = "hq" }
		}
		pipeline "copied" {
			extract "drop" {; at = "a"; dir = "/in/below"; }
			load "bin" { at = "hq" }
		}`)
	if report != "" {
		t.Fatal(report)
	}
	for i, want := range [][]string{{"totals"}, {"lines"}, nil} {
		p := c.Pipelines[i]
		if got, named := plan.NamedTables(p, p.Extracts[0]); !slices.Equal(got, want) || named != (want != nil) {
			t.Errorf("%s names the tables %q, want %q", p.Name, got, want)
		}
	}
	mask := c.Pipelines[0].Transforms[0]
	if got := plan.Selections[c.Pipelines[0]]; len(got) != 1 || got[0].Block != mask || !slices.Equal(got[0].Tables, []string{"totals"}) {
		t.Errorf("the selections are %v", got)
	}
	if got := string(plan.With(mask, sdk.RoleTables, []string{"x"})); got != `{"only":["x"]}` {
		t.Errorf("the limited transform has the settings %s", got)
	}
	if got := string(plan.Settings[c.Pipelines[1].Extracts[0]]); !strings.Contains(got, `"others":["copied/drop"]`) {
		t.Errorf("the extract that removes files does not wait for the other: %s", got)
	}
}
