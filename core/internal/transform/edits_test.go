package transform

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/config"
)

// filtered returns a pipeline "p" with a filter for each of some settings, and a plan that runs them.
func filtered(settings ...string) (*config.Config, *config.Plan) {
	p := &config.Pipeline{ID: "p"}
	plan := &config.Plan{Settings: map[*config.Block][]byte{}}
	for _, text := range settings {
		b := &config.Block{Plugin: "filter"}
		p.Transforms = append(p.Transforms, b)
		plan.Settings[b] = []byte(text)
	}
	return &config.Config{Pipelines: []*config.Pipeline{p}}, plan
}

func wantEdited(t *testing.T, dir string, want int, settings ...string) {
	t.Helper()
	c, plan := filtered(settings...)
	edited, err := Edited(dir, c, plan)
	if err != nil || len(edited) != want {
		t.Fatalf("with %q: %d edited, want %d; %v", settings, len(edited), want, err)
	}
}

func TestEachEditIsToldOnce(t *testing.T) {
	dir := t.TempDir()
	wantEdited(t, dir, 0)
	wantEdited(t, dir, 1, "a")
	wantEdited(t, dir, 0, "a")
	wantEdited(t, dir, 1, "b")
	wantEdited(t, dir, 1, "b", "a")
	wantEdited(t, dir, 1, "a", "b")
	wantEdited(t, dir, 1)
}

func TestFrozenDigestsAreRead(t *testing.T) {
	frozen, err := os.ReadFile("../../../testdata/v2/transforms/" + digestsFile)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for settings, want := range map[string]int{"a": 0, "b": 1} {
		if err := os.WriteFile(filepath.Join(dir, digestsFile), frozen, 0o600); err != nil {
			t.Fatal(err)
		}
		wantEdited(t, dir, want, settings)
	}
}
