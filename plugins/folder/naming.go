package folder

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// plan decides the name of each file that the batch ends.
func (s *sink) plan(root *os.Root, m sdk.Mark, origin string, files []*arrival) (journal, error) {
	j := journal{Version: journalVersion, Epoch: m.Epoch, Seq: m.Seq}
	taken := map[string]bool{}
	for _, a := range files {
		switch last := a.last(); {
		case a.staged == "":
		case last.Abort:
			j.Steps = append(j.Steps, step{Staged: a.staged})
		case last.File.Mode.IsDir():
			j.Steps = append(j.Steps, step{Name: []byte(last.File.Name)})
		case last.Last:
			name, err := s.choose(root, origin, a, taken)
			if err != nil {
				return j, err
			}
			if err := s.refused.land(origin, last.File); err != nil {
				return j, err
			}
			taken[name] = true
			j.Steps = append(j.Steps, step{Staged: a.staged, Name: []byte(name)})
		}
	}
	return j, nil
}

// choose returns the name for a file, or "" if the same file is already there.
// taken holds the names given earlier in this batch.
func (s *sink) choose(root *os.Root, origin string, a *arrival, taken map[string]bool) (string, error) {
	wanted := a.last().File.Name
	if len(s.env.Origins) > 1 {
		var err error
		if wanted, err = s.claim(root, origin, wanted); err != nil {
			return "", err
		}
	}
	for n := 1; ; n++ {
		name := numbered(wanted, n)
		info, err := root.Lstat(name)
		if err == nil && !taken[name] && a.sameAs(root, name, info) {
			return "", nil
		}
		if s.Existing == "replace" || (err != nil && !taken[name]) {
			return name, nil
		}
	}
}

func (a *arrival) sameAs(root *os.Root, name string, info os.FileInfo) bool {
	if want := a.last().File; info.Mode() != want.Mode || info.Size() != want.Size || !info.ModTime().Equal(want.ModTime) {
		return false
	}
	there, staged := contentOf(root, name), contentOf(root, a.staged)
	return there != nil && bytes.Equal(there, staged)
}

// contentOf returns a file's SHA-256, or nil if it cannot be read.
func contentOf(root *os.Root, name string) []byte {
	f, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return nil
	}
	return sum.Sum(nil)
}

// claim keeps one node's file from replacing another's. Where a name holds a
// file from elsewhere, the newcomer is a~origin.csv. A marker in the data
// folder says whose each name is.
func (s *sink) claim(root *os.Root, origin, name string) (string, error) {
	hash := shortHash(name)
	marker := filepath.Join(s.env.DataDir, "owners-1", hash[:2], hash)
	owner, err := os.ReadFile(marker)
	if err != nil && !gone(err) {
		return "", err
	}
	if string(owner) == origin {
		return name, nil
	}
	// A marker lost in a power cut makes the name nobody's, which replaces nothing.
	if _, err := root.Lstat(name); err == nil {
		other := tagged(name, origin)
		s.env.Log.Warn("a file from elsewhere has this name", "file", name, "origin", origin, "kept_as", other)
		return other, nil
	}
	if err := os.MkdirAll(filepath.Dir(marker), 0o700); err != nil {
		return "", err
	}
	if len(owner) > 0 {
		return name, disk.Replace(marker, []byte(origin))
	}
	return name, os.WriteFile(marker, []byte(origin), 0o600)
}
