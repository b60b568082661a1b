package files

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// refusals remembers the versions of files that an obstacle has set aside. So a retry
// does not replace a later version. Each such name of each origin has a file in the
// data folder, which lists them oldest first.
type refusals struct {
	dir string
	// names holds the names of those files.
	names map[string]bool
}

type refusal struct {
	// ID is the hash of the version's.
	ID         string `json:"id"`
	Superseded bool   `json:"superseded,omitempty"`
}

func openRefusals(dataDir string) (*refusals, error) {
	r := &refusals{dir: filepath.Join(dataDir, "refused-1"), names: map[string]bool{}}
	entries, err := os.ReadDir(r.dir)
	if err != nil && !gone(err) {
		return nil, err
	}
	for _, e := range entries {
		r.names[e.Name()] = true
	}
	return r, nil
}

func listName(origin string, f sdk.File) string { return shortHash(origin + "\x00" + f.Name) }

// read returns the list of a file's name, and the file's place in it or -1.
func (r *refusals) read(origin string, f sdk.File) (list []refusal, at int, err error) {
	if len(r.names) == 0 || !r.names[listName(origin, f)] {
		return nil, -1, nil
	}
	file := filepath.Join(r.dir, listName(origin, f))
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, -1, err
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, -1, fmt.Errorf("%s: %w", file, err)
	}
	id := shortHash(f.ID)
	return list, slices.IndexFunc(list, func(other refusal) bool { return other.ID == id }), nil
}

func (r *refusals) write(name string, list []refusal) error {
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	if err := disk.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	if err := disk.Replace(filepath.Join(r.dir, name), data); err != nil {
		return err
	}
	r.names[name] = true
	return nil
}

// superseded reports whether a version was set aside, and a later one has landed since.
func (r *refusals) superseded(origin string, f sdk.File) (bool, error) {
	list, at, err := r.read(origin, f)
	return at >= 0 && list[at].Superseded, err
}

// add notes that a version is set aside.
func (r *refusals) add(origin string, f sdk.File) error {
	list, at, err := r.read(origin, f)
	if at >= 0 || err != nil || f.Mode.IsDir() {
		return err
	}
	return r.write(listName(origin, f), append(list, refusal{ID: shortHash(f.ID)}))
}

// land notes that a version is about to take its name, which supersedes those before it.
func (r *refusals) land(origin string, f sdk.File) error {
	list, at, err := r.read(origin, f)
	if err != nil {
		return err
	}
	earlier := list
	if at >= 0 && !list[at].Superseded {
		earlier = list[:at]
	}
	if !slices.ContainsFunc(earlier, func(old refusal) bool { return !old.Superseded }) {
		return nil
	}
	for i := range earlier {
		earlier[i].Superseded = true
	}
	return r.write(listName(origin, f), list)
}
