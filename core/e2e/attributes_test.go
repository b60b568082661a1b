package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

func taggedPipeline(name, stages string) string {
	return fmt.Sprintf(`
pipeline "p" {
  extract "tagged" { name = %q }
  %s
  load "tags" { path = "in" }
}`, name, stages)
}

// Two records are set aside by a transform that drops attributes, and are retried together.
func TestAttributesPassEveryStage(t *testing.T) {
	t.Parallel()
	for protocol, names := range map[string][]string{
		"binary": {"a.tag"}, "xml": {"hint.a.tag"}, "delimited": {"a.tag"}, "forgetful": {"a.tag", "hint.a.tag"},
	} {
		for _, name := range names {
			t.Run(protocol+" "+name, func(t *testing.T) {
				t.Parallel()
				config := taggedPipeline(name, fmt.Sprintf(`transform "forgetful" { most = 1 }
  transform "map" {
    rename = { n = "m" }
    types  = { m = "text" }
  }
  protocol %q {}
  compress "lz4" {}`, protocol))
				w := newWorld(t, config)
				w.once(3)
				w.write("main.hcl", strings.Replace(config, "most = 1", "most = 3", 1))
				w.command(0, "aside", "retry", "--all", "--plugin-dir", pluginDir)
				w.once(0)
				for n := 1; n <= 3; n++ {
					want := fmt.Sprintf("%[1]s=file %[1]s=run%[2]d %[1]s=table %[1]s=column", name, n)
					if got := w.read(fmt.Sprint("in/", n)); got != want {
						t.Errorf("record %d came with %q, want %q", n, got, want)
					}
				}
			})
		}
	}
}

func TestFormattedFileKeepsItsAttributes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, taggedPipeline("a.tag", `format "jsonl" {}`))
	w.once(0)
	if got := w.read("in/t.jsonl"); got != "a.tag=file" {
		t.Errorf("the file came with %q", got)
	}
}

func TestFileKeepsItsAttributesThroughARetry(t *testing.T) {
	t.Parallel()
	for kind, config := range map[string]string{
		"parse":  strings.Replace(taggedPipeline("a.tag", `parse "forgetful" { most = 1 }`), `{ name = "a.tag" }`, "{\nname = \"a.tag\"\nunparsed = true\n}", 1),
		"format": taggedPipeline("a.tag", `format "forgetful" { most = 1 }`),
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, config)
			w.once(3)
			w.write("main.hcl", strings.Replace(config, "most = 1", "most = 3", 1))
			w.command(0, "aside", "retry", "--all", "--plugin-dir", pluginDir)
			w.once(0)
			landed, err := filepath.Glob(filepath.Join(w.dir, "in", "*"))
			if err != nil || len(landed) != map[string]int{"parse": 1, "format": 2}[kind] {
				t.Fatalf("got the files %q, %v", landed, err)
			}
			for _, name := range landed {
				w.contains(w.read("in/"+filepath.Base(name)), "a.tag=file")
			}
		})
	}
}

func TestTransformHasADataDir(t *testing.T) {
	t.Parallel()
	w := newWorld(t, taggedPipeline("a.tag", `transform "forgetful" {}`))
	w.contains(w.once(0), "/local/data/p/transform/forgetful")
}

func TestCheckFindsImpurityAndLostAttributes(t *testing.T) {
	t.Parallel()
	faulty := filepath.Join(t.TempDir(), "faulty")
	newWorld(t, "").check(rig.Build("sdk/internal/faulty", faulty))
	for code, want := range map[string]string{
		"drops-repeats":    `is a pure function: .* the second time, it lacks`,
		"drops-neighbours": `is a pure function: .* twice in one batch, it lacks`,
		"fills-down":       `is a pure function: .* apart from repeats and nulls .* it lacks`,
		"numbers-rows":     `is a pure function: .* in smaller batches and another order, it lacks`,
		"stamps-process":   `is a pure function: .* in a new process, it lacks`,
		"rebuilds-tables":  `keeps attributes: it drops the attributes of a table`,
		"lenient":          `keeps attributes: it decodes bytes that are not of its format`,
		"drops-tags":       `keeps attributes: a file's attributes: .*check.owner=part`,
	} {
		t.Run(code, func(t *testing.T) {
			if got := newWorld(t, "").failures(faulty, "--code", code); !regexp.MustCompile("^" + want).MatchString(got) {
				t.Errorf("want %s, got:\n%s", want, got)
			}
		})
	}
}
