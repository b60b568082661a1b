package folder

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"testing"
)

func TestProberAnswersAsTheRootDoes(t *testing.T) {
	s := newStation(t)
	root, err := os.OpenRoot(s.dir)
	s.check(err)
	defer root.Close()
	s.check(errors.Join(root.MkdirAll("a/b", 0o755), root.WriteFile("a/f", nil, 0o644), root.Symlink("a", "link"), root.Symlink("none", "dangling")))
	dirs := []string{"", "a/", "a/b/", "a/f/", "link/", "dangling/", "none/", "none/deeper/"}
	names := []string{"a", "b", "f", "x"}
	random := rand.New(rand.NewPCG(1, 2))
	p := prober{root: root}
	for range 500 {
		dir := dirs[random.IntN(len(dirs))]
		for range 3 {
			name := dir + names[random.IntN(len(names))]
			_, want := root.Lstat(name)
			_, got := p.lstat(name)
			if (got == nil) != (want == nil) || errors.Is(got, fs.ErrNotExist) != errors.Is(want, fs.ErrNotExist) {
				t.Fatalf("%s: got %v, want %v", name, got, want)
			}
		}
	}
}
