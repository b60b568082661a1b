package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// tree makes a root with files to move, and all that a name can lead through. Beside it is a folder "outside".
func tree(t *testing.T) (root *os.Root, top string) {
	top = t.TempDir()
	at := func(name string) string { return filepath.Join(top, "root", name) }
	err := errors.Join(
		os.MkdirAll(at("a/b"), 0o755), os.Mkdir(at("from"), 0o755), os.Mkdir(at("../outside"), 0o755),
		os.WriteFile(at("from/1"), nil, 0o644), os.WriteFile(at("from/2"), nil, 0o644), os.WriteFile(at("a/file"), nil, 0o644),
		os.WriteFile(at("../outside/file"), nil, 0o644), os.Symlink("../outside/file", at("outfile")),
		os.Symlink("a/b", at("in")), os.Symlink("../outside", at("out")), os.Symlink(at("../outside"), at("a/out")),
	)
	if err != nil {
		t.Fatal(err)
	}
	if root, err = os.OpenRoot(at(".")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	return root, top
}

func namesIn(top string) (names []string) {
	_ = fs.WalkDir(os.DirFS(top), ".", func(name string, e fs.DirEntry, _ error) error {
		names = append(names, e.Type().String()+name)
		return nil
	})
	return names
}

func TestRenamerDoesWhatARootDoes(t *testing.T) {
	for _, from := range []string{"from/1", "from/none", "out/file", "../outside/file"} {
		for _, to := range []string{
			"x", "a/x", "a/b/x", "a/file", "a/b", "a/file/x", "none/x", "in/x", "in", "outfile", "out/x", "a/out/x", "../outside/x", "a/../../outside/x", "a/../x", ".", "",
		} {
			slow, slowTop := tree(t)
			want := slow.Rename(from, to)
			root, top := tree(t)
			r := NewRenamer(root)
			got := r.Rename(from, to)
			if (got == nil) != (want == nil) || !slices.Equal(namesIn(top), namesIn(slowTop)) {
				t.Errorf("%s to %s: got %v and %q, want %v and %q", from, to, got, namesIn(top), want, namesIn(slowTop))
			}
			if err := r.Close(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestRenamerDoesNotFollowAFolderThatIsTakenAway(t *testing.T) {
	root, top := tree(t)
	r := NewRenamer(root)
	defer r.Close()
	if err := errors.Join(r.Rename("from/1", "a/1"), os.Rename(filepath.Join(top, "root/a"), filepath.Join(top, "outside/a"))); err != nil {
		t.Fatal(err)
	}
	if err := r.Rename("from/2", "a/2"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, and %q", err, namesIn(top))
	}
}

func TestSetModTimeStaysWithinItsFolder(t *testing.T) {
	root, top := tree(t)
	folder, err := OpenFolder(root, ".")
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	at := time.Unix(1e9, 123456700)
	for _, name := range []string{"outfile", "out/file", "../outside/file"} {
		_ = folder.SetModTime(name, at)
	}
	if info, err := os.Stat(filepath.Join(top, "outside/file")); err != nil || info.ModTime().Equal(at) {
		t.Errorf("a file outside was changed: %v", err)
	}
	err = errors.Join(root.Rename("from/1", "1"), folder.SetModTime("1", at), folder.SetModTime("1", time.Time{}))
	if info, _ := root.Stat("1"); err != nil || !info.ModTime().Equal(at) {
		t.Errorf("the time is not kept: %v", err)
	}
}
