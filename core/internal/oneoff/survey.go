package oneoff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/sdk"
)

// Survey notes which files or tables hold data after a run that has left work, so that the next run can miss them.
func (j *Job) Survey(ctx context.Context, r reading.Reader) error {
	filled, err := j.guard(r).filled(ctx)
	if err != nil {
		return err
	}
	all := slices.Concat(j.record.Filled, filled)
	slices.Sort(all)
	j.record.Filled, j.record.Surveyed = slices.Compact(all), true
	return j.enter(j.record.Phase)
}

// guard returns one that knows the source's tables without reaching it.
func (j *Job) guard(r reading.Reader) *guard {
	g := &guard{Plan: j.plan, reader: r}
	for _, name := range j.record.Sent {
		g.sent = append(g.sent, sdk.Table{Name: name})
	}
	return g
}

// checkFilled refuses to go on if what had arrived has gone, since that is not sent again.
func (j *Job) checkFilled(ctx context.Context, g *guard) error {
	const advice = "give --restart to copy everything again"
	filled, err := g.filled(ctx)
	if err != nil {
		return fmt.Errorf("TARGET %s: %w", g.target, err)
	}
	for _, name := range j.record.Filled {
		if _, found := slices.BinarySearch(filled, name); !found {
			return usageError("TARGET %s: %q had received data, and is now gone or empty; %s", g.target, name, advice)
		}
	}
	// A run that was killed has noted nothing. A folder may hold just a part of its first file.
	if !j.record.Surveyed && len(filled) == 0 && (g.target.isDatabase() || isMissing(g.into)) {
		return usageError("TARGET %s has nothing of the copy that was stopped, and may have lost it; %s", g.target, advice)
	}
	return nil
}

// filled returns, sorted, the copy's files that are at the target, or its tables that have rows there.
func (g *guard) filled(ctx context.Context) (list []string, err error) {
	if g.target.isDatabase() {
		list, err = g.filledTables(ctx)
	} else {
		err = g.eachLanding(ctx, func(name string, _ *sourceFile) error {
			if !isMissing(filepath.Join(g.into, name)) {
				// JSON holds only UTF-8.
				list = append(list, string([]rune(name)))
			}
			return nil
		})
	}
	slices.Sort(list)
	return list, err
}

func (g *guard) filledTables(ctx context.Context) (list []string, err error) {
	if g.target.path != "" && isMissing(g.target.path) {
		return nil, nil
	}
	target, err := look(g.reader, g.target, nil)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	existing, err := target.tables(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	err = g.eachArrival(ctx, existing, func(sent sdk.Table) error {
		for _, t := range existing {
			if seen[t.Name] || !sameTable(sent.Name, t.Name) {
				continue
			}
			seen[t.Name] = true
			filled, err := target.hasRows(ctx, t.Name)
			if err != nil {
				return err
			}
			if filled {
				list = append(list, t.Name)
			}
		}
		return nil
	})
	return list, err
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
