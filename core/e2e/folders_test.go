package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTreeArrivesExactly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed(smallBatches+sealed, ""))
	for i, name := range []string{"a.csv", "\xb1\xa8\xb1\xed.csv", "two\nlines", "-rf", "deep/er/still/x", "报表 (1).txt", ".hidden", strings.Repeat("n", 255)} {
		w.write("in/"+name, noise(byte(i), 40_000*i+1))
	}
	w.write("in/done.flag", "")
	w.write("in/exactly", noise(9, 64<<10))
	w.check(os.MkdirAll(w.path("in/empty/inside"), 0o755))
	w.check(os.Chmod(w.path("in/a.csv"), 0o750))
	w.check(os.Chmod(w.path("in/-rf"), 0o444))
	w.check(os.Chtimes(w.path("in/.hidden"), time.Time{}, time.Date(1999, 1, 2, 3, 4, 5, 678, time.UTC)))
	w.check(os.Chtimes(w.path("in/exactly"), time.Time{}, time.Now().AddDate(1, 0, 0)))
	w.once(0)
	w.same("in", "out")
	if files := w.outbox("station"); len(files) > 0 {
		t.Errorf("the outbox still holds %v", files)
	}

	w.check(os.Remove(w.path("out/a.csv")))
	w.once(0)
	if w.exists("out/a.csv") {
		t.Error("a file that the application had taken came again")
	}
}

func TestWriterPausesThenAppends(t *testing.T) {
	for _, after := range []string{"keep", "delete", "archive"} {
		t.Run(after, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, relayed("", fmt.Sprintf("after = %q", after)))
			p := w.start()
			f, err := os.Create(w.path("in/a.csv"))
			w.check(err)
			fmt.Fprint(f, "first half,")
			if after == "keep" {
				w.awaitFile("out/a.csv", "first half,")
			} else {
				w.awaitOutput(p, "open for writing")
			}
			fmt.Fprint(f, "second half")
			w.check(f.Close())
			w.awaitFile("out/a.csv", "first half,second half")
			w.await("the source is dealt with", func() bool { return w.exists("in/a.csv") == (after == "keep") })
			if after == "archive" {
				w.awaitFile("in-archive/a.csv", "first half,second half")
			}
		})
	}
}

func TestDeleteWaitsForReceiptsAndSparesNewerContent(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", `after = "delete"`))
	w.write("in/a", "old")
	w.write("in/b", "b")
	w.once(0, "--node", "station")
	if !w.exists("in/a") || !w.exists("in/b") {
		t.Fatal("a file was deleted before its receipt")
	}
	w.write("in/a", "old, and more")
	w.once(0, "--node", "centre", "--node", "bureau")
	w.once(0, "--node", "station")
	if w.exists("in/b") || w.read("in/a") != "old, and more" {
		t.Fatalf("want only the changed file left, have %v", w.tree("in"))
	}
	w.once(0)
	if w.read("out/a") != "old, and more" || len(w.tree("in")) != 1 {
		t.Fatalf("out/a is %q, and in holds %v", w.read("out/a"), w.tree("in"))
	}
}

func TestChangesThatHide(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", ""))
	w.write("in/same", "AAAA")
	w.write("in/a.csv", "the older, longer file")
	w.write("in/Plan.txt", "the plan")
	w.write("in/dir/x", "one")
	w.start()
	w.awaitFile("out/same", "AAAA")
	w.awaitFile("out/dir/x", "one")

	info, err := os.Stat(w.path("in/same"))
	w.check(err)
	w.write("in/same", "BBBB")
	w.check(os.Chtimes(w.path("in/same"), time.Time{}, info.ModTime()))
	w.awaitFile("out/same", "BBBB")

	w.check(os.Remove(w.path("in/a.csv")))
	w.write("in/b.csv", "from its first byte, in a reused inode")
	w.awaitFile("out/b.csv", "from its first byte, in a reused inode")

	w.check(os.Rename(w.path("in/Plan.txt"), w.path("in/plan.txt")))
	w.awaitFile("out/plan.txt", "the plan")

	w.write("next/x", "two")
	w.check(os.Rename(w.path("in/dir"), w.path("last")))
	w.check(os.Rename(w.path("next"), w.path("in/dir")))
	w.awaitFile("out/dir/x", "two")
}

func TestSpecialFilesAreSkipped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", ""))
	w.check(os.Symlink("..", w.path("in/up")))
	w.check(os.Symlink("nowhere", w.path("in/dangling")))
	w.check(syscall.Mkfifo(w.path("in/fifo"), 0o644))
	w.write("in/z", "z")
	output := w.once(0)
	if n := strings.Count(output, "skipped: not a regular file"); n != 3 || len(w.tree("out")) != 2 {
		t.Errorf("%d notices, and out holds %v", n, w.tree("out"))
	}
}

func TestManyFilesMovedInAtOnce(t *testing.T) {
	t.Parallel()
	const files = 30_000
	w := newWorld(t, relayed("", ""))
	for i := range files {
		w.write(fmt.Sprintf("staged/%05d", i), fmt.Sprint(i))
	}
	w.write("in/first", "1")
	p := w.start()
	w.awaitFile("out/first", "1")
	// While the plugin is stopped, the system's queue of events overflows.
	folder := plugin(w, p, "folder")
	w.check(syscall.Kill(folder, syscall.SIGSTOP))
	for i := range files {
		w.check(os.Rename(w.path(fmt.Sprintf("staged/%05d", i)), w.path(fmt.Sprintf("in/%05d", i))))
	}
	w.check(syscall.Kill(folder, syscall.SIGCONT))
	w.await("all have arrived", func() bool {
		time.Sleep(200 * time.Millisecond)
		names, _ := filepath.Glob(w.path("out/[0-9]*"))
		return len(names) == files
	})
	p.Stop()
	w.same("in", "out")
	if n := w.applied("bureau"); n > files/100 {
		t.Errorf("%d packets: small files were not packed together", n)
	}
}

func TestFileChangedWhileReadIsNeverVisibleTorn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, limited(relayed(smallBatches, ""), "bandwidth = \"1MB\"\noutbox_limit = \"128KiB\""))
	w.write("in/big", noise(1, 20<<20))
	p := w.start()
	w.await("part of it is applied", func() bool { return w.applied("bureau") > 2 })
	if w.exists("out/big") {
		t.Fatal("half a file is visible")
	}
	w.write("in/big", "short now")
	w.awaitFile("out/big", "short now")
	p.Stop()
	w.same("in", "out")
}

func TestSelection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", `
    pattern = "*.csv"
    exclude = ["old", "sub/**/x*"]
    ready   = ".ok"
    after   = "archive"
    archive = "in/sent"`))
	for _, name := range []string{"a.csv", "a.txt", "old/b.csv", "sub/c.csv", "sub/1/x.csv"} {
		w.write("in/"+name, name)
		w.write("in/"+name+".ok", "")
	}
	w.write("in/early.csv", "no marker yet")
	w.write("in/sent/a.csv", "archived before")
	w.once(0)
	if got := w.tree("out"); len(got) != 4 || got["/a.csv"] == "" || got["/sub/c.csv"] == "" {
		t.Errorf("out holds %v", got)
	}
	if w.exists("in/a.csv.ok") || w.read("in/sent/a.csv") != "archived before" || w.read("in/sent/a~2.csv") != "a.csv" {
		t.Errorf("in holds %v", w.tree("in"))
	}
}

func TestNamesThatEscapeAreSetAside(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `
pipeline "p" {
  extract "names" { names = ["first", "../x", "/x", "a/../../x", "", "a//b", "nul\u0000", ".xflow-partial/x", "last"] }
  load "folder" { path = "deep/out" }
}`)
	w.contains(w.once(3), `../x: its name leads outside the folder`, "done, with 7 items set aside")
	if got := w.tree("deep"); len(got) != 4 || w.read("deep/out/last") != "ok" {
		t.Errorf("deep holds %v", got)
	}
	if n := w.count("local", `SELECT count(*) FROM aside`); n != 7 {
		t.Errorf("%d items are kept, want 7", n)
	}
}

func TestLinkInTheTargetIsNotFollowedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", ""))
	w.write("in/sub/x", "x")
	w.write("elsewhere/keep", "")
	w.write("out/keep", "")
	w.check(os.Symlink("../elsewhere", w.path("out/sub")))
	w.contains(w.once(1, "--patience", "1s"), "is held", "sub/x")
	if w.exists("elsewhere/x") {
		t.Fatal("a file was written outside the folder")
	}
	w.check(os.Remove(w.path("out/sub")))
	w.once(0)
	w.awaitFile("out/sub/x", "x")
}

func TestNamesThatClashKeepBothFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, threeNodes+`
pipeline "p" {
  extract "folder" {
    at     = ["station", "centre"]
    path   = "in/${node.name}"
    settle = "0s"
  }
  load "folder" "latest" {
    at   = "bureau"
    path = "latest"
  }
  load "folder" "all" {
    at       = "bureau"
    path     = "all"
    existing = "keep"
  }
}`)
	w.write("in/station/a.csv", "station 1")
	w.check(os.Mkdir(w.path("in/centre"), 0o755))
	w.once(0)
	w.write("in/station/a.csv", "station 2")
	w.write("in/centre/a.csv", "centre 1")
	w.once(0)
	for name, want := range map[string]string{
		"latest/a.csv": "station 2", "latest/a~centre.csv": "centre 1",
		"all/a.csv": "station 1", "all/a~2.csv": "station 2", "all/a~centre.csv": "centre 1",
	} {
		if got := w.read(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
