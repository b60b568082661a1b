package files_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/xflow-etl/xflow/sdk/wire"
)

func TestStoreInAnotherModuleConforms(t *testing.T) {
	s := newStation(t, "keep")
	checkout, err := filepath.Abs("../../..")
	s.check(err)
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(checkout, name))
		s.check(err)
		return data
	}
	const example = "plugins/kit/examples/bucket/"
	if lines := bytes.Count(read(example+"main.go"), []byte("\n")); lines >= 150 {
		t.Errorf("the store takes %d lines, and must take under 150", lines)
	}
	for _, name := range []string{example + "main.go", example + "main_test.go", "go.sum"} {
		s.write(filepath.Base(name), string(read(name)))
	}

	// The checkout's own requirements are at hand without a network.
	mod, err := modfile.Parse("go.mod", read("go.mod"), nil)
	s.check(err)
	s.check(mod.AddModuleStmt("example.com/xflow-plugin-bucket"))
	s.check(mod.AddRequire(wire.Module, "v0.0.0"))
	s.check(mod.AddReplace(wire.Module, "", checkout, ""))
	text, err := mod.Format()
	s.check(err)
	s.write("go.mod", string(text))

	cmd := exec.CommandContext(t.Context(), "go", "test", "-v", "-vet=off", "-ldflags=-s -w")
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"PASS: TestExtract/copies", "PASS: TestLoad/repeated_writes"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("want %q: %v\n%s", want, err, out)
		}
	}
}

func TestManualQuotesCodeThatRuns(t *testing.T) {
	s := newStation(t, "keep")
	read := func(name string) string {
		data, err := os.ReadFile(name)
		s.check(err)
		return string(data)
	}
	examples := read("../examples/bucket/main.go") + read("../records/example_test.go")
	page, _, _ := strings.Cut(read("../../../docs/kit.md"), "## A database")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("docs/kit.md has no code")
	}
	for _, block := range blocks {
		for paragraph := range strings.SplitSeq(block[1], "\n\n") {
			if !strings.Contains(examples, paragraph) {
				t.Errorf("no example has this part of docs/kit.md:\n%s", paragraph)
			}
		}
	}
}
