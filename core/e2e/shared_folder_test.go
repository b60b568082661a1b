package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func mirror(name, extract, out string) string {
	return fmt.Sprintf("pipeline %q {\nextract \"folder\" {\n%s\n}\nload \"folder\" { path = %q }\n}\n", name, strings.ReplaceAll(extract, "; ", "\n"), out)
}

func TestFileIsRemovedOnlyOnceEveryExtractHasSentIt(t *testing.T) {
	for name, c := range map[string]struct{ slow, lands string }{
		"same folder":   {`path = "top/in"`, "sub/a.csv"},
		"folder above":  {`path = "top"; pattern = "*.csv"`, "in/sub/a.csv"},
		"folder below":  {`path = "top/in/sub"`, "a.csv"},
		"through links": {`path = "link"`, "sub/a.csv"},
		"both remove":   {`path = "top/in"; after = "delete"`, "sub/a.csv"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, mirror("quick", `path = "top/in"; settle = "0s"; after = "delete"`, "one")+mirror("slow", c.slow+`; settle = "700ms"`, "two"))
			w.check(os.Symlink("top/in", w.path("link")))
			// The second is a new delivery, although it has the same bytes.
			for range 2 {
				w.write("top/in/sub/a.csv", "1")
				w.once(0)
				if w.read("one/sub/a.csv") != "1" || w.read("two/"+c.lands) != "1" || w.exists("top/in/sub/a.csv") {
					t.Fatalf("one holds %v, two %v, and the source %v", w.tree("one"), w.tree("two"), w.tree("top"))
				}
				w.check(os.RemoveAll(w.path("one")))
				w.check(os.RemoveAll(w.path("two")))
			}
		})
	}
}

func TestRemovalWaitsAcrossRunsAndOnlyForWantedFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mirror("quick", `path = "in"; settle = "0s"; after = "archive"; exclude = ["*.ok"]`, "one")+
		mirror("slow", `path = "in"; settle = "0s"; pattern = "*.csv"; ready = ".ok"`, "two"))
	w.write("in/a.csv", "1")
	w.write("in/b.txt", "2")
	w.once(0)
	if !w.exists("in/a.csv") || w.exists("in/b.txt") {
		t.Fatalf("the source holds %v", w.tree("in"))
	}
	w.check(os.Remove(w.path("one/a.csv")))
	w.write("in/a.csv.ok", "")
	w.once(0)
	if w.read("two/a.csv") != "1" || w.read("in-archive/a.csv") != "1" || w.exists("one/a.csv") {
		t.Fatalf("one holds %v, two %v, and the source %v", w.tree("one"), w.tree("two"), w.tree("in"))
	}
}

func TestNestedFoldersAreWarnedOf(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	const archives = `path = "top/in"; after = "archive"`
	for pipelines, warning := range map[string]string{
		mirror("a", archives, "one") + mirror("b", `path = "top"`, "two"):                                                           "Archive is read by another extract",
		mirror("a", archives, "one") + mirror("b", `path = "top/in"; after = "delete"`, "two"):                                      "Two extracts remove the same files",
		mirror("a", archives, "one") + mirror("b", `path = "other"`, "top/in/x"):                                                    "Load is inside a folder that is emptied",
		mirror("a", `path = "in"`, "in/out"):                                                                                        "Load is inside its own source",
		mirror("a", `path = "in"; exclude = ["out"]`, "in/out"):                                                                     "",
		mirror("a", archives, "one") + mirror("b", `path = "other"`, "top/in"):                                                      "",
		mirror("a", archives, "one") + mirror("b", `path = "top"; exclude = ["in-archive"]`, "two"):                                 "",
		mirror("a", archives+`; pattern = "*.a"`, "one") + mirror("b", `path = "top/in"; after = "delete"; pattern = "*.b"`, "two"): "",
	} {
		w.write("main.hcl", pipelines)
		if output := w.command(0, "validate"); !strings.Contains(output, warning) || strings.Contains(output, "Warning") != (warning != "") {
			t.Errorf("%s\nwant the warning %q, got %s", pipelines, warning, output)
		}
	}
}

func TestFileThatBecameAFolderIsSetAsideAndRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mirror("p", `path = "in"; settle = "0s"`, "out"))
	w.write("in/vars", "1")
	w.once(0)
	w.check(os.Remove(w.path("in/vars")))
	for _, name := range []string{"vars/a", "vars/b", "zz"} {
		w.write("in/"+name, "old")
	}
	w.contains(w.once(3), "is a file in the target")
	w.awaitFile("out/zz", "old")
	w.check(os.Remove(w.path("out/vars")))
	w.write("in/vars/b", "new")
	w.once(0)
	w.command(0, "aside", "retry", "--all")
	w.once(0)
	w.same("in", "out")
}
