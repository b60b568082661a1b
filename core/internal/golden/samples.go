package golden

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// litter is what Git and file managers leave in folders.
var litter = []string{".git", ".gitkeep", ".gitignore", ".gitattributes", ".DS_Store", "Thumbs.db"}

// A sample is a file of a test's input, and the name that it travels under.
type sample struct{ name, file string }

// findSamples returns the files that stand for an extract, in the order of their names.
func findSamples(ctx context.Context, services *service.Manager, r *config.Replaced) ([]sample, error) {
	root, err := filepath.EvalSymlinks(r.Input)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	switch {
	case err != nil:
		return nil, err
	case !r.SelectsFiles:
		return allSamples(root, filepath.Base(r.Input))
	case !info.IsDir():
		return selectOne(ctx, services, r, root)
	}
	names, err := selectNames(ctx, services, r, root)
	var samples []sample
	for _, name := range names {
		samples = append(samples, sample{name, filepath.Join(root, filepath.FromSlash(name))})
	}
	return samples, err
}

// allSamples returns every file at or below root. If that is a file, it is called alone.
func allSamples(root, alone string) (samples []sample, err error) {
	err = filepath.WalkDir(root, func(file string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file == root && !e.IsDir():
			samples = append(samples, sample{alone, file})
		case file == root:
		case slices.Contains(litter, e.Name()) && e.IsDir():
			return fs.SkipDir
		case !slices.Contains(litter, e.Name()) && !e.IsDir():
			name, err := filepath.Rel(root, file)
			samples = append(samples, sample{filepath.ToSlash(name), file})
			return err
		}
		return nil
	})
	return samples, err
}

// selectOne returns an input that is one file, if the extract would send it. Its name and
// its marker's go in an empty folder, so that its neighbours are not read.
func selectOne(ctx context.Context, services *service.Manager, r *config.Replaced, file string) ([]sample, error) {
	dir, err := os.MkdirTemp("", "xflow-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	name := filepath.Base(r.Input)
	for _, suffix := range []string{"", r.Ready} {
		if _, err := os.Lstat(file + suffix); err != nil {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name+suffix), nil, 0o600); err != nil {
			return nil, err
		}
	}
	names, err := selectNames(ctx, services, r, dir)
	if len(names) == 0 {
		return nil, err
	}
	return []sample{{name, file}}, err
}

// selectNames has the real extract "folder" read dir with a block's settings, and returns
// the names of the files that it sends. It stores nothing and removes nothing.
func selectNames(ctx context.Context, services *service.Manager, r *config.Replaced, dir string) (names []string, err error) {
	settings, err := json.Marshal(map[string]any{"path": dir, "pattern": r.Pattern, "exclude": slices.Concat(r.Exclude, litter), "ready": r.Ready, "settle": 0})
	if err != nil {
		return nil, err
	}
	dataDir, err := os.MkdirTemp("", "xflow-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dataDir)
	extract := services.Instance(service.Spec{
		Kind: sdk.KindExtract, Code: "folder", Settings: settings, Node: r.Node, Block: r.Block.Name, DataDir: dataDir,
		Once: true, Batch: sdk.Limits{Bytes: 1 << 20},
		State: func(context.Context, []byte, []byte) (*wire.StatePage, error) { return &wire.StatePage{}, nil },
		Report: func(_ string, unsent []sdk.Doubt) error {
			if len(unsent) > 0 {
				return fmt.Errorf("%s: %s", filepath.Join(dir, unsent[0].File), unsent[0].Reason)
			}
			return nil
		},
	})
	defer extract.Close()
	size := 0
	err = extract.Read(ctx, func(e service.Emitted) error {
		if len(e.Batch.Bytes) == 0 {
			return nil
		}
		b, err := sdk.ReadBatch(e.Batch.Bytes)
		if err != nil {
			return err
		}
		for _, p := range b.Parts {
			size += len(p.Data)
			if p.Last && !p.File.Mode.IsDir() {
				names = append(names, p.File.Name)
			}
		}
		if size > maxInput {
			return tooLarge(r.Input)
		}
		e.Batch.Release()
		return nil
	})
	// A file that had only just been written comes after the others.
	slices.SortFunc(names, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
	return names, err
}
