package e2e

import (
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// between is a pipeline of files from a folder of station's to one of bureau's.
func between(name, from, to string, more ...string) string {
	return pipeline(name, append(more, block(`extract "folder"`, at("station"), `settle = "50ms"`, `path = "`+from+`"`), block(`load "folder"`, at("bureau"), `path = "`+to+`"`))...)
}

// hangUp sends SIGHUP, and waits for one more line with some text.
func (w *world) hangUp(p *rig.Process, text string) {
	w.Helper()
	before := strings.Count(p.Output(), text)
	p.Signal(syscall.SIGHUP)
	w.await("a reload says "+text, func() bool { return strings.Count(p.Output(), text) > before })
}

func TestHangUpReloadsOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, string) *world{"embedded": newWorld, "rabbit": onRabbit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steady := threeNodes + between("p", "in", "out", sealed)
			w := open(t, steady+between("q", "q", "q1"))
			w.write("q/a", "a")
			w.write("in/a", "a")
			p := w.start()
			w.awaitFile("q1/a", "a")
			w.awaitFile("out/a", "a")
			plugins := p.Children()

			w.write("main.hcl", steady+between("q", "q", "q2", "priorty = 1"))
			for range 2 {
				w.hangUp(p, "the earlier ones stay in force")
			}
			w.contains(p.Output(), "main.hcl line", "priorty")
			w.write("q/b", "b")
			w.awaitFile("q1/b", "b")
			w.write("main.hcl", steady+between("q", "q", "q2")+between("r", "r", "r1", "priority = 9"))
			w.contains(w.command(1, "status", "--check"), "a reload failed", "r/folder from station to bureau is stopped")

			w.write("r/a", "a")
			w.hangUp(p, "reloaded the files")
			w.write("q/c", "c")
			w.write("in/b", "b")
			w.awaitFile("q2/c", "c")
			w.awaitFile("r1/a", "a")
			w.awaitFile("out/b", "b")
			w.contains(w.command(0, "status", "--check"), "OK")
			if strings.Contains(p.Output(), "pipeline=p\n") || w.exists("q2/a") {
				t.Error("more was restarted than had changed")
			}
			now := p.Children()
			if maps.DeleteFunc(plugins, func(pid int, _ string) bool { return now[pid] != "" }); len(plugins) > 0 {
				t.Errorf("plugins were stopped: %v", plugins)
			}
		})
	}
}

func TestReloadInTheMiddleOfAFileLosesNothing(t *testing.T) {
	t.Parallel()
	config := func(stages ...string) string {
		return strings.Replace(threeNodes, `hub = "centre" }`, "\nhub = \"centre\"\nbandwidth = \"1MiB\"\n}", 1) + between("p", "in", "out", append(stages, smallBatches)...)
	}
	w := onRabbit(t, config())
	w.write("in/big", noise(2, 3<<20))
	p := w.start()
	for _, stage := range []string{`compress "lz4" {}`, `compress "zstd" {}`, ""} {
		applied := w.applied("bureau")
		w.await("more is applied", func() bool { return slowly(w.applied("bureau") > applied || w.exists("out/big")) })
		w.write("main.hcl", config(stage))
		w.hangUp(p, "reloaded the files")
	}
	w.awaitFile("out/big", w.read("in/big"))
	w.awaitState(atEase)
}

func TestReloadMendsAHoldAndTellsOfWhatIsLeft(t *testing.T) {
	t.Parallel()
	other := between("q", "q", "q1")
	w := newWorld(t, threeNodes+other+between("p", "in", "blocked/out"))
	w.check(os.Mkdir(w.path("q"), 0o755))
	w.write("blocked", "a file, where a folder should be")
	w.write("in/a", "a")
	p := w.start("--http", ":0")
	site := w.consoleOf(p)
	w.awaitState("held")

	w.write("main.hcl", threeNodes+other)
	w.hangUp(p, "reloaded the files")
	w.contains(w.awaitState("orphaned").Reason, "xflow retire bureau --pipeline p")

	w.write("main.hcl", threeNodes+other+between("p", "in", "out"))
	w.hangUp(p, "reloaded the files")
	w.awaitFile("out/a", "a")
	w.awaitState(atEase)

	// Another node restarts the whole process, under the same console.
	w.write("main.hcl", w.read("main.hcl")+`node "harbour" { hub = "centre" }`)
	w.hangUp(p, "all of it restarts")
	w.awaitPage(site+"/metrics", `xflow_broker_up\{node="harbour"\} 1`)
	w.write("in/b", "b")
	if w.awaitFile("out/b", "b"); p.Stop() != 0 {
		t.Error("it did not stop cleanly")
	}
}
