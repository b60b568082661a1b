package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJSONFileMayBeMissingButNotDamaged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "n.json")
	n := 1
	if err := ReadJSON(path, &n); err != nil || n != 1 {
		t.Errorf("a missing file gives %d, %v", n, err)
	}
	if err := errors.Join(ReplaceJSON(path, 2), ReadJSON(path, &n)); err != nil || n != 2 {
		t.Errorf("a new file gives %d, %v", n, err)
	}
	if err := Replace(path, []byte("{")); err != nil {
		t.Fatal(err)
	}
	if err := ReadJSON(path, &n); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
		t.Errorf("a damaged file gives %v", err)
	}
}

func TestJSONFileIsWrittenOnlyIfItDiffers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "n.json")
	// The folder is in the way of any further write.
	if err := errors.Join(ReplaceJSON(path, 1), os.Mkdir(path+".new", 0o700)); err != nil {
		t.Fatal(err)
	}
	if same, other := ReplaceJSON(path, 1), ReplaceJSON(path, 2); same != nil || other == nil {
		t.Errorf("the same value gives %v, and another %v", same, other)
	}
}
