package golden

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func update(dir string, tree Tree) error {
	old, err := Read(dir)
	if err != nil {
		return err
	}
	return Update(dir, tree, Compare(old, tree))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUpdateLeavesExactlyTheTree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "golden")
	// A file becomes a folder, and then a file again.
	for _, tree := range []Tree{{"n/a": []byte("1"), "n/empty": nil}, {"n/a/b": []byte("2")}, {"n/a": []byte("3"), "m/.hidden": nil}, {}} {
		must(t, update(dir, tree))
		if got, err := Read(dir); err != nil || !maps.EqualFunc(got, tree, bytes.Equal) {
			t.Fatalf("read %q, %v; want %q", got, err, tree)
		}
	}
}

func TestUpdateSparesWhatIsNotItsOwn(t *testing.T) {
	for name, arrange := range map[string]func(golden, outside string) error{
		"a link to a folder": func(golden, outside string) error { return os.Symlink(outside, filepath.Join(golden, "m")) },
		"a link to a file": func(golden, outside string) error {
			return os.Symlink(filepath.Join(outside, "b"), filepath.Join(golden, "n", "b"))
		},
		"a hard link": func(golden, outside string) error {
			return os.Link(filepath.Join(outside, "b"), filepath.Join(golden, "n", "b"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			golden, outside := t.TempDir(), t.TempDir()
			must(t, update(golden, Tree{"n/a": nil}))
			must(t, os.WriteFile(filepath.Join(outside, "b"), []byte("mine"), 0o600))
			must(t, arrange(golden, outside))
			_ = update(golden, Tree{"n/b": []byte("new"), "m/b": []byte("new")})
			if data, err := os.ReadFile(filepath.Join(outside, "b")); string(data) != "mine" {
				t.Errorf("the file outside holds %q, %v", data, err)
			}
		})
	}
}

func TestUpdateRefusesOtherFolders(t *testing.T) {
	parent := t.TempDir()
	inner := filepath.Join(parent, "inner")
	must(t, update(inner, Tree{"n/a": []byte("1")}))
	if err := Update(parent, Tree{}, []Difference{{File: "inner/n/a", Kind: Missing}}); err == nil {
		t.Error("a folder with no marker was updated")
	}
	must(t, os.WriteFile(filepath.Join(parent, marker), nil, 0o600))
	if err := update(parent, Tree{}); err == nil {
		t.Error("a folder that holds another golden folder was updated")
	}
	if got, _ := Read(inner); len(got) != 1 {
		t.Errorf("the inner folder holds %q", got)
	}
}

func TestDifferencesAreReadable(t *testing.T) {
	for _, c := range []struct{ golden, got, want string }{
		{"a\nb\n", "a\nc\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"},
		{"a\n", "a", "No newline at end of file"},
		{"a\r\n", "a\n", "Only its line endings differ"},
		{"\x00\x01\x02", "\x00\x01", "2 bytes where the golden file has 3, and differs from offset 2:\n-02\n+\n"},
	} {
		d := Compare(Tree{"n/f": []byte(c.golden)}, Tree{"n/f": []byte(c.got)})
		if len(d) != 1 || d[0].Kind != Changed || !strings.Contains(d[0].Diff, c.want) {
			t.Errorf("%q against %q: %q", c.golden, c.got, d)
		}
	}
}
