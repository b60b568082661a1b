package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// source returns the path of a file of this checkout.
func (w *world) source(name string) string {
	path, err := filepath.Abs(filepath.Join("../..", name))
	w.check(err)
	return path
}

func (w *world) sourceText(name string) string {
	data, err := os.ReadFile(w.source(name))
	w.check(err)
	return string(data)
}

// tool runs a program in a folder of the world. Go may not use the network.
func (w *world) tool(dir string, argv ...string) {
	w.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = w.path(dir), append(os.Environ(), "GOPROXY=off", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", argv, err, out)
	}
}

func (w *world) writeProgram(name, content string) {
	w.write(name+".part", content)
	// A child that another test is starting would hold a file open that this process wrote, and so keep it from being run.
	w.tool(".", "install", name+".part", filepath.Dir(name)+"/.new")
	w.check(os.Remove(w.path(name + ".part")))
	w.check(os.Rename(w.path(filepath.Dir(name)+"/.new"), w.path(name)))
}

// The scaffolds share one module, so that Go compiles the SDK once.
func TestScaffoldOfEveryKindPassesItsTest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for i, kind := range host.Kinds {
		name := "my-" + string(kind)
		w.command(0, "plugin", "new", name, "--kind", string(kind), "--sdk", w.source("."))
		for _, file := range []string{"go.mod", "go.sum"} {
			if i == 0 {
				w.write(file, w.read(name+"/"+file))
			}
			w.check(os.Remove(w.path(name + "/" + file)))
		}
	}
	w.tool(".", "go", "test", "-ldflags=-s -w", "./...")
	for _, heavy := range []string{"hcl/", "amqp", "sqlite", "pgx", "mysql"} {
		if strings.Contains(strings.ReplaceAll(w.read("go.mod"), w.source("."), ""), heavy) {
			t.Errorf("go.mod requires %s:\n%s", heavy, w.read("go.mod"))
		}
	}

	w.contains(w.command(2, "plugin", "new", "my-load", "--kind", "load"), "my-load is already here")
	w.contains(w.command(2, "plugin", "new", "a", "--kind", "parser"), `Did you mean "parse"`)
	w.contains(w.command(2, "plugin", "new", "csv", "--kind", "parse"), "is built in")
	w.contains(w.command(2, "plugin", "new", "../a", "--kind", "parse"), "1 to 40 letters")
	w.contains(w.command(2, "plugin", "new", "a", "--kind", "parse", "--sdk", "in"), "not a checkout of xflow")
	w.contains(w.command(0, "plugin", "new", "a", "--kind", "parse"), "go mod tidy")
}

// codeBlocks returns a page's fenced blocks of one language.
func (w *world) codeBlocks(page, language string) (blocks []string) {
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(w.sourceText(page), -1) {
		blocks = append(blocks, m[1])
	}
	return blocks
}

// TestTutorial follows docs/plugins.md, with the page's own code and pipelines.
func TestTutorial(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	code, pipelines := w.codeBlocks("docs/plugins.md", "go"), w.codeBlocks("docs/plugins.md", "hcl")

	w.command(0, "plugin", "new", "pairs", "--kind", "parse", "--sdk", w.source("."))
	if w.read("pairs/main.go") != code[0] || strings.Count(code[0], "\n") > 35 {
		t.Errorf("the tutorial must start with the scaffold, of at most 35 lines:\n%s", w.read("pairs/main.go"))
	}
	w.write("pairs/main.go", strings.Replace(code[0], `"=")`, `": ")`, 1))
	w.tool("pairs", "go", "build")
	w.write("main.hcl", pipelines[0])
	w.write("in/site.txt", "river: Liao\nph: 7.1\n")
	w.once(0, "--plugin-dir", "pairs")
	if got := w.read("out/site.jsonl"); got != `{"name":"river","value":"Liao"}`+"\n"+`{"name":"ph","value":"7.1"}`+"\n" {
		t.Errorf("got %q", got)
	}

	var examples string
	for _, name := range []string{"fixedwidth/main.go", "fixedwidth/parse.go", "fixedwidth/main_test.go", "httpsink/main.go", "../example_roles_test.go"} {
		examples += w.sourceText("sdk/examples/" + name)
	}
	for _, block := range code[1:] {
		w.contains(strings.ReplaceAll(examples, "\t", ""), strings.ReplaceAll(block, "\t", ""))
	}

	w = newWorld(t, strings.Replace(pipelines[0], `parse "pairs" {}`, pipelines[1], 1))
	w.check(rig.Build("sdk/examples/fixedwidth", w.path("bin/xflow-plugin-fixed")))
	w.write("in/towns.dat", "1   Anshan\nx   Benxi\n")
	w.contains(w.once(3, "--plugin-dir", "bin")+w.command(0, "aside", "list"), `"x" is not in the form of type int`)
	if got := w.read("out/towns.jsonl"); got != `{"id":1,"name":"Anshan"}`+"\n" {
		t.Errorf("got %q", got)
	}
	w.write("pin.hcl", strings.Replace(pipelines[2], "9b1f…", fmt.Sprintf("%x", sha256.Sum256([]byte(w.read("bin/xflow-plugin-fixed")))), 1))
	w.command(0, "validate", "--plugin-dir", "bin")
	check := []string{"plugin", "check", "bin/xflow-plugin-fixed", "--set", `columns=["id","name"]`}
	w.contains(w.command(2, check...), `it needs the setting "widths"`)
	w.contains(w.command(0, append(check, "--set", "widths=[4,12]", "--sample", "in/towns.dat")...), `parse "fixed"`, `format "fixed"`)
}

// python installs the Python example in a folder.
func (w *world) python(dir string) {
	w.check(os.MkdirAll(w.path(dir), 0o755))
	w.tool(dir, "protoc", "-I", w.source("sdk/wire"), "--python_out=.", "plugin.proto")
	w.writeProgram(dir+"/xflow-plugin-bzip2", w.sourceText("sdk/examples/python/xflow-plugin-bzip2"))
}

func TestReceiverHoldsUntilItsPluginIsThere(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed(`compress "bzip2" { level = 1 }`, ""))
	w.python("station")
	w.check(os.Mkdir(w.path("bureau"), 0o755))
	w.write("in/a", "a")
	w.node("centre")
	w.node("station", "--plugin-dir", "station")
	bureau := w.node("bureau", "--plugin-dir", "bureau")
	w.awaitOutput(bureau, `no plugin here serves compress \"bzip2\"; put its xflow-plugin-* program in`)
	if w.exists("out/a") {
		t.Fatal("it arrived with no plugin to decode it")
	}
	w.python("bureau")
	w.awaitFile("out/a", "a")
}

func TestPinnedPlugin(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	pin := func(digest string) {
		w.write("main.hcl", relayed(`compress "Pinned" {}`, "")+fmt.Sprintf("\nservice \"Pinned\" {\nplugin = \"bzip2\"\nsha256 = %q\n}", digest))
	}
	w.python("station")
	script := w.read("station/xflow-plugin-bzip2")
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(script)))
	w.contains(w.command(0, "plugin", "show", "bzip2", "--plugin-dir", "station"), digest)
	pin("abc")
	w.contains(w.command(2, "validate", "--plugin-dir", "station"), "64 hexadecimal digits")
	pin(strings.Repeat("0", 64))
	w.contains(w.command(2, "validate", "--plugin-dir", "station"), "Pin does not match", digest)

	// The receiver only decodes, and finds the plugin as it runs.
	pin(strings.ToUpper(digest))
	w.check(os.Mkdir(w.path("bureau"), 0o755))
	w.write("bureau/plugin_pb2.py", w.read("station/plugin_pb2.py"))
	w.write("in/a", "a")
	w.node("centre")
	w.node("station", "--plugin-dir", "station")
	bureau := w.node("bureau", "--plugin-dir", "bureau")
	w.awaitOutput(bureau, "no plugin here serves")
	w.writeProgram("bureau/xflow-plugin-bzip2", script+"# changed\n")
	if w.awaitOutput(bureau, "not the one pinned"); w.exists("out/a") {
		t.Fatal("a plugin with another digest decoded it")
	}
	w.python("bureau")
	w.awaitFile("out/a", "a")
}

func TestDiscoveryNamesEachPlugin(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.python("bad")
	script := w.read("bad/xflow-plugin-bzip2")
	w.writeProgram("bad/xflow-plugin-clash", strings.Replace(script, `code="bzip2"`, `code="gzip"`, 1))
	w.writeProgram("bad/xflow-plugin-kind", strings.Replace(script, `kind="compress"`, `kind="sign"`, 1))
	w.writeProgram("bad/xflow-plugin-type", strings.NewReplacer("pb.Setting.TYPE_INT", "99", `code="bzip2"`, `code="b"`).Replace(script))
	w.writeProgram("bad/xflow-plugin-newer", strings.Replace(script, "1|1|unix", "1|2|unix", 1))
	w.contains(w.command(2, "plugin", "list", "--plugin-dir", "bad"),
		`xflow-plugin-clash: compress "gzip" is already served by a built-in`,
		`xflow-plugin-kind: "bzip2" is of kind "sign"`,
		`xflow-plugin-type: setting "level" of compress "b" has a type that this xflow does not know`,
		"xflow-plugin-newer: it speaks plugin protocol 2, and this xflow speaks 1")

	w.writeProgram("near/xflow_plugin_bzip2", script)
	w.write("near/xflow-plugin-source/main.go", "")
	w.env = []string{"XFLOW_PLUGIN_PATH=absent"}
	w.contains(w.command(0, "plugin", "list", "--plugin-dir", "near"),
		"xflow_plugin_bzip2 is skipped: its name", "xflow-plugin-source is skipped: folders", "absent, on XFLOW_PLUGIN_PATH, is skipped")
}
