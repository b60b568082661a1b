package golden

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
)

// marker tells a golden folder from any other.
const (
	marker     = ".xflow-golden"
	markerText = "xflow test --update replaces what is in the folders beside this file.\n"
)

// maxGolden stops a large folder, named by mistake, from being read.
const maxGolden = 1 << 30

// Read returns the golden files in dir: all that is in its subfolders. Files at
// the top, such as a README, are the user's. A missing folder has none.
func Read(dir string) (Tree, error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return Tree{}, nil
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	tree, size := Tree{}, int64(0)
	var walk func(folder string) error
	// Unlike fs.WalkDir, this takes names that are not UTF-8.
	walk = func(folder string) error {
		entries, err := os.ReadDir(filepath.Join(dir, folder))
		for i := 0; i < len(entries) && err == nil; i++ {
			e := entries[i]
			name := path.Join(folder, e.Name())
			var info fs.FileInfo
			switch {
			case slices.Contains(litter, e.Name()), folder == "" && (e.Type().IsRegular() || e.Name()[0] == '.'):
			case e.IsDir():
				err = walk(name)
			case e.Name() == marker:
				err = fmt.Errorf("%s holds another golden folder, %s", dir, folder)
			case !e.Type().IsRegular():
				err = fmt.Errorf("%s is not a regular file", filepath.Join(dir, name))
			default:
				if info, err = e.Info(); err != nil {
					return err
				}
				if size += info.Size(); size > maxGolden {
					return fmt.Errorf("%s holds more than the limit of %d MiB", dir, maxGolden>>20)
				}
				tree[name], err = root.ReadFile(name)
			}
		}
		return err
	}
	return tree, walk("")
}

// CheckWritable refuses a folder that has files and is not a golden folder.
func CheckWritable(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == marker && e.Type().IsRegular() }) {
		return nil
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !slices.Contains(litter, e.Name()) }) {
		return fmt.Errorf("%s is not empty and has no %s file, so it is not a golden folder; name a new or empty one", dir, marker)
	}
	return nil
}

// Update makes dir hold tree. differences are what [Compare] found between them,
// and only those files are touched.
func Update(dir string, tree Tree, differences []Difference) error {
	if err := CheckWritable(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// Through a root, no link leads outside.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(marker); err != nil {
		if err := root.WriteFile(marker, []byte(markerText), 0o666); err != nil {
			return err
		}
	}
	// A changed file is removed too, since it may be a hard link to one elsewhere.
	for _, d := range differences {
		if d.Kind == Unexpected {
			continue
		}
		if err := root.Remove(d.File); err != nil {
			return err
		}
		// Its folders go if they are now empty.
		for parent := path.Dir(d.File); parent != "." && root.Remove(parent) == nil; {
			parent = path.Dir(parent)
		}
	}
	for _, d := range differences {
		if d.Kind == Missing {
			continue
		}
		if err := root.MkdirAll(path.Dir(d.File), 0o777); err != nil {
			return err
		}
		if err := root.WriteFile(d.File, tree[d.File], 0o666); err != nil {
			return err
		}
	}
	return nil
}

// CheckApart refuses a golden folder that overlaps another test's or the input of
// one of trials, or that holds one of files.
func CheckApart(tests []*config.Test, trials []*config.Trial, files []string) error {
	for i, t := range tests {
		fault := func(what string) error {
			return fmt.Errorf("%s: the golden folder of test %q overlaps %s; give it a folder of its own", t.Place(), t.Name, what)
		}
		golden := resolve(t.Golden)
		overlaps := func(other string) bool { return within(golden, resolve(other)) || within(resolve(other), golden) }
		if j := slices.IndexFunc(files, overlaps); j >= 0 {
			return fault(files[j])
		}
		if j := slices.IndexFunc(tests[:i], func(o *config.Test) bool { return overlaps(o.Golden) }); j >= 0 {
			return fault(fmt.Sprintf("that of test %q", tests[j].Name))
		}
		for _, other := range trials {
			for _, r := range other.Extracts {
				if r.Input != "" && overlaps(r.Input) {
					return fault(fmt.Sprintf("the input of test %q", other.Name))
				}
			}
		}
	}
	return nil
}

// resolve follows the links in as much of a path as exists.
func resolve(name string) string {
	name, _ = filepath.Abs(name)
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(resolve(parent), filepath.Base(name))
	}
	return name
}

func within(name, dir string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(name+separator, strings.TrimSuffix(dir, separator)+separator)
}
