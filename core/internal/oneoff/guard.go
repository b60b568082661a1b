package oneoff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// A guard looks at both ends before a copy begins. It refuses one that would overwrite a file,
// or replace or double rows unasked, and fails at once on a database that cannot be reached.
type guard struct {
	*Plan
	reader reading.Reader
	// sent has the tables of a source database.
	sent []sdk.Table
}

func (g *guard) check(ctx context.Context) error {
	p := g.Plan
	if p.source.isDatabase() {
		if err := g.findTables(ctx); err != nil {
			return fmt.Errorf("SOURCE %s: %w", p.source, err)
		}
	}
	if !p.target.isDatabase() {
		return g.checkFiles(ctx)
	}
	if err := g.checkTables(ctx); err != nil {
		return fmt.Errorf("TARGET %s: %w", p.target, err)
	}
	return nil
}

func (g *guard) findTables(ctx context.Context) (err error) {
	g.sent, err = tablesOf(ctx, g.reader, g.source, map[string]any{"tables": append([]string{}, g.tableEntries()...)})
	if err != nil {
		return err
	}
	if len(g.sent) == 0 {
		return usageError("it has no tables")
	}
	for _, name := range g.Tables {
		// The extract itself refuses a missing name that is not like a pattern.
		if names.IsPattern(name) && !slices.ContainsFunc(g.sent, func(t sdk.Table) bool { return sameTable(name, t.Name) }) {
			return usageError("it has no table %q", name)
		}
	}
	if g.name != "" && len(g.sent) > 1 {
		return usageError("%q could be %q or %q", g.Tables[0], g.sent[0].Name, g.sent[1].Name)
	}
	return nil
}

// sameTable reports whether a name may stand for a table, which is listed without its schema if that is the usual one.
func sameTable(name, table string) bool {
	_, bare, qualified := strings.Cut(name, ".")
	return names.Alike(name, table) || (qualified && names.Alike(bare, table))
}

// fileTables returns the tables of a file's records. One that cannot be read has none, and is set aside later.
func (g *guard) fileTables(ctx context.Context, f sourceFile) (list []sdk.Table, err error) {
	settings := g.parseSettings(f.format)
	err = g.reader.Read(ctx, f.path, f.format, settings, func(step reading.Step) bool {
		for _, run := range step.Runs {
			if len(list) == 0 || list[len(list)-1].Name != run.Table.Name {
				list = append(list, run.Table)
			}
		}
		return len(list) == 0 || g.everySheet(f)
	})
	if errors.Is(err, sdk.ErrBad) {
		return list, nil
	}
	return list, err
}

func (g *guard) everySheet(f sourceFile) bool {
	return f.format != "" && g.parseSettings(f.format).Values.Get("sheet") == "*"
}

func (g *guard) checkFiles(ctx context.Context) error { return g.eachLanding(ctx, g.checkFree) }

// eachLanding visits the names that files would have in the target folder. from is nil unless one file gives just that one.
func (g *guard) eachLanding(ctx context.Context, visit func(name string, from *sourceFile) error) error {
	if g.source.isDatabase() {
		for _, t := range g.sent {
			if err := visit(g.landsAs(t.Name+".table"), nil); err != nil {
				return err
			}
		}
		return nil
	}
	return g.walkTaken(func(f sourceFile) error {
		if g.everySheet(f) {
			sheets, err := g.fileTables(ctx, f)
			if err != nil {
				return err
			}
			for _, t := range sheets {
				if err := visit(stem(f.name)+"."+strings.ReplaceAll(t.Name, "/", "_")+"."+g.format, nil); err != nil {
					return err
				}
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(g.landsAs(f.name), &f)
	})
}

// checkFree refuses a name that is taken, unless by the very file that would land there. from may be nil.
func (g *guard) checkFree(name string, from *sourceFile) error {
	path := filepath.Join(g.into, name)
	if g.Existing == "replace" && g.source.isFolder() {
		if _, inside := disk.Within(g.dir, filepath.Dir(path)); inside {
			return usageError("%s is part of SOURCE, and would be replaced", path)
		}
	}
	there, err := os.Lstat(path)
	if g.Existing != "" || err != nil {
		return nil //nolint:nilerr // The load reports what is wrong with its folder.
	}
	if from != nil && !g.parses && isSame(*from, path, there) {
		return nil
	}
	return usageError("%s already exists; give --existing replace, or --existing keep to have both", path)
}

// isSame reports whether a load would take a file that is there for the one that arrives, and leave it.
func isSame(f sourceFile, path string, there fs.FileInfo) bool {
	if there.Mode() != f.info.Mode().Perm() || there.Size() != f.info.Size() || !there.ModTime().Equal(f.info.ModTime()) {
		return false
	}
	ours, errOurs := service.Digest(f.path)
	theirs, errTheirs := service.Digest(path)
	return errOurs == nil && errTheirs == nil && ours == theirs
}

func (g *guard) checkTables(ctx context.Context) error {
	if g.target.path != "" && g.target.info == nil {
		return nil
	}
	if len(g.Key) > 0 || (g.Append && g.Existing == "replace") {
		// This only shows that it can be reached.
		_, err := tablesOf(ctx, g.reader, g.target, map[string]any{"query": "SELECT 1 AS one", "key": []string{"one"}})
		return err
	}
	target, err := look(g.reader, g.target, nil)
	if err != nil {
		return err
	}
	defer target.Close()
	existing, err := target.tables(ctx)
	if err != nil {
		return err
	}
	// empty has the tables that have been found so.
	empty := map[string]bool{}
	return g.eachArrival(ctx, existing, func(sent sdk.Table) error {
		for _, t := range existing {
			if !sameTable(sent.Name, t.Name) || empty[t.Name] {
				continue
			}
			replaces := upserts(sent, t)
			if (replaces && g.Existing == "replace") || (!replaces && g.Append) {
				continue
			}
			filled, err := target.hasRows(ctx, t.Name)
			if err != nil {
				return err
			}
			if filled && replaces {
				return usageError("table %q has rows already, and these would replace those with the same key; give --existing replace, or --key, to allow that", t.Name)
			}
			if filled {
				return usageError("table %q has rows already, and no key tells which of these are among them; give --key to replace those, or --append to add all", t.Name)
			}
			empty[t.Name] = true
		}
		return nil
	})
}

// eachArrival visits the source's tables under their names at the target. It may leave out those that cannot be among existing.
func (g *guard) eachArrival(ctx context.Context, existing []sdk.Table, visit func(sdk.Table) error) error {
	for _, t := range g.sent {
		if err := visit(t); err != nil {
			return err
		}
	}
	if g.source.isDatabase() || len(existing) == 0 {
		return nil
	}
	only := g.onlyTable()
	return g.walkTaken(func(f sourceFile) error {
		name := cmp.Or(only, stem(filepath.Base(f.name)))
		if !g.everySheet(f) && !slices.ContainsFunc(existing, func(t sdk.Table) bool { return sameTable(name, t.Name) }) {
			return nil
		}
		tables, err := g.fileTables(ctx, f)
		if err != nil {
			return err
		}
		if len(tables) == 0 {
			// A retry may yet read it.
			tables = []sdk.Table{{Name: name}}
		}
		for _, t := range tables {
			t.Name = cmp.Or(only, t.Name)
			if err := visit(t); err != nil {
				return err
			}
		}
		return nil
	})
}

// upserts reports whether a load with no key of its own would replace a table's rows, and not add to them.
func upserts(sent, there sdk.Table) bool {
	lacks := func(name string) bool {
		return !slices.ContainsFunc(sent.Columns, func(c sdk.Column) bool { return names.Alike(c.Name, name) })
	}
	return len(sent.Key) > 0 || (len(there.Key) > 0 && !slices.ContainsFunc(there.Key, lacks))
}
