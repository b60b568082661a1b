package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// plugin returns the ID of p's process for a built-in code.
func plugin(w *world, p *rig.Process, code string) (pid int) {
	w.Helper()
	w.await("there is a process for "+code, func() bool {
		for id, args := range p.Children() {
			if strings.HasSuffix(args, "plugin serve "+code) {
				pid = id
			}
		}
		return pid != 0
	})
	return pid
}

// killPlugin kills p's process for the first of some codes that has one. A stage that
// has finished its work is not started again, so it waits only until done reports true.
func killPlugin(w *world, p *rig.Process, done func() bool, codes ...string) {
	w.Helper()
	w.await("there is a plugin to kill", func() bool {
		children := p.Children()
		for _, code := range codes {
			for id, args := range children {
				if strings.HasSuffix(args, "plugin serve "+code) && syscall.Kill(id, syscall.SIGKILL) == nil {
					return true
				}
			}
		}
		return done()
	})
}

func TestEveryStageByBothPaths(t *testing.T) {
	const stages = `
  batch { bytes = "12MiB" }
  compress "lz4" {}
  encode "base64" {}
  compress "gzip" { level = 1 }
  encrypt "aes-gcm" {}
  encode "moody" { mood = "none" }
  compress "zstd" { level = 1 }
  encrypt "xchacha20" {}`
	for _, inline := range []bool{false, true} {
		t.Run(fmt.Sprint("inline=", inline), func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t, relayed(stages, ""))
			// The first batch outgrows one message, and the shared memory that is kept for reuse; the second fits.
			large := noise(1, 13<<20)
			w.write("in/large", large)
			p := w.start(fmt.Sprint("--plugin-inline=", inline))
			w.await("it has arrived", func() bool { return w.exists("out/large") })
			maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", plugin(w, p, "lz4")))
			w.check(err)
			mapped := strings.Contains(string(maps), "memfd:xflow")
			if mapped == inline {
				t.Errorf("shared memory is mapped: %v", mapped)
			}
			p.Stop()
			w.same("in", "out")
		})
	}
}

func TestPluginFaultsOnlyDelay(t *testing.T) {
	for mood, want := range map[string]string{"hang": "did not answer for 2s", "exit": "exit status 7", "panic": "plugin panicked: in a mood"} {
		t.Run(mood, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, relayed(`encode "moody" { mood = "mood" }`, ""))
			w.write("mood", mood)
			w.write("in/a", "a")
			w.contains(w.once(0, "--plugin-deadline", "2s"), want)
			w.same("in", "out")
		})
	}
}

func TestStoppedSourceIsRestarted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", ""))
	w.write("in/a", "a")
	p := w.start("--plugin-deadline", "2s")
	w.awaitFile("out/a", "a")
	w.check(syscall.Kill(plugin(w, p, "folder"), syscall.SIGSTOP))
	w.write("in/b", "b")
	w.awaitFile("out/b", "b")
	w.contains(p.Output(), "did not answer for 2s")
}

func TestNoOrphansAndNoSecrets(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed(`encode "moody" { mood = "mood" }`+"\n"+sealed, ""))
	w.env = []string{"DATABASE_PASSWORD=hunter2"}
	w.write("mood", "env")
	w.write("in/a", "a")
	p := w.start()
	w.awaitFile("out/a", "a")
	if env := w.read("mood.env"); !strings.Contains(env, "PATH=") || strings.Contains(env, "hunter2") {
		t.Errorf("the plugin's environment is:\n%s", env)
	}
	children := p.Children()
	if len(children) != 5 {
		t.Errorf("want processes for folder, binary, moody, lz4 and xchacha20, have %v", children)
	}
	w.check(syscall.Kill(plugin(w, p, "lz4"), syscall.SIGSTOP))
	p.Kill()
	for pid, args := range children {
		if strings.Contains(args, rig.RabbitPassword) {
			t.Errorf("a plugin's arguments hold the password: %s", args)
		}
		w.await(args+" has ended", func() bool {
			// A zombie has no command line.
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			return len(line) == 0
		})
	}
}

func TestSourceThatDiscardsLosesNothingToKills(t *testing.T) {
	t.Parallel()
	const files = 300
	w := newWorld(t, `
pipeline "p" {
  extract "spool" { path = "in" }
  load "folder" { path = "out" }
}`)
	for i := range files {
		w.write(fmt.Sprintf("in/%03d", i), fmt.Sprint(i))
	}
	for kill := 1; kill <= 5; kill++ {
		p := w.start()
		w.await("more is applied", func() bool { return w.applied("local") >= kill*files/8 })
		p.Kill()
	}
	w.once(0)
	for i := range files {
		if got := w.read(fmt.Sprintf("out/%03d", i)); got != fmt.Sprint(i) {
			t.Fatalf("file %d is %q", i, got)
		}
	}
	if n := w.applied("local"); n != files || len(w.tree("in")) != 1 {
		t.Errorf("%d packets for %d files, and %d names left in the source", n, files, len(w.tree("in"))-1)
	}
}
