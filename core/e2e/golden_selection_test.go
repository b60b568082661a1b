package e2e

import (
	"maps"
	"os"
	"slices"
	"testing"
)

func TestTestAndRunPickTheSameFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `pipeline "p" {
  extract "folder" {
    path    = "in"
    pattern = "*.txt"
    exclude = ["old/", "d/**/b.*"]
    ready   = ".ok"
  }
  load "folder" { path = "out" }
}`)
	for _, name := range []string{"a.txt", "d/e/a.txt", "d/e/b.txt", "old/a.txt", "a.csv", ".xflow-a.txt", ".xflow-partial/a.txt"} {
		w.write("in/"+name, name)
		w.write("in/"+name+".ok", "")
	}
	w.write("in/early.txt", "")
	w.write("in/link.txt.ok", "")
	w.check(os.Symlink("a.txt", w.path("in/link.txt")))
	test := func(input string) {
		w.write("main.test.hcl", "test \"t\" {\npipeline = \"p\"\ngolden = \"golden\"\ninput = \""+input+"\"\n}\n")
	}
	files := func(dir string) []string {
		tree := w.tree(dir)
		maps.DeleteFunc(tree, func(_, kind string) bool { return kind == "folder" })
		return slices.Sorted(maps.Keys(tree))
	}

	w.once(0)
	test("in")
	w.command(0, "test", "--update")
	want := []string{"/a.txt", "/d/e/a.txt"}
	if ran, tested := files("out"), files("golden/local/folder"); !slices.Equal(ran, want) || !slices.Equal(tested, want) {
		t.Errorf("run sent %q, and test %q", ran, tested)
	}

	test("in/d/e/a.txt")
	w.command(0, "test", "--update")
	if got := w.read("golden/local/folder/a.txt"); got != "d/e/a.txt" {
		t.Errorf("an input of one file gave %q", got)
	}
	test("in/early.txt")
	w.contains(w.command(2, "test"), "holds no file that the pipeline extracts")
}
