package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A tableGuard holds a source while a transform names a table that it lacks. It looks
// before the first read, and again before the first rows of any table that it has
// not seen, which may be a masked one under a new name. Only the header generator and its chores use it.
type tableGuard struct {
	part     *part
	extract  *config.Block
	coverage transform.Coverage
	// scanners are instances of their own, which are open only while they list.
	scanners map[*config.Block]*service.Instance
	// steps holds the transforms that run here.
	steps map[*config.Block]transform.Step
	// exact holds the tables that a step has been limited to.
	exact map[*config.Block][]string
	// checked holds the tables of the last check. It is nil until one has passed.
	checked map[string]bool
	// blind is set if the source cannot list its tables.
	blind bool
}

// newTableGuard returns nil if no setting names a table.
func (o *outgoing) newTableGuard() *tableGuard {
	selections := o.part.plan.Selections[o.pipeline]
	if o.source == nil || len(selections) == 0 {
		return nil
	}
	g := &tableGuard{
		part: o.part, extract: o.streams[0].route.Extract, steps: map[*config.Block]transform.Step{}, exact: map[*config.Block][]string{},
		scanners: map[*config.Block]*service.Instance{},
		coverage: transform.Coverage{Selections: selections, Log: o.node.log.With("task", o.task)},
	}
	for i, b := range o.pipeline.Flows[o.origin].AtSender {
		o.transforms[i].Substitute = new(atomic.Pointer[service.Instance])
		g.steps[b] = o.transforms[i]
	}
	return g
}

// ready fails until the settings fit the source.
func (g *tableGuard) ready(ctx context.Context) error {
	if g == nil || g.blind || g.checked != nil {
		return nil
	}
	return g.check(ctx, nil)
}

// admit is given each batch of records before it is sent.
func (g *tableGuard) admit(ctx context.Context, batch []byte) error {
	if g == nil || len(batch) == 0 {
		return nil
	}
	index, _, err := wire.ReadIndex(batch)
	if err != nil {
		return fmt.Errorf("extract: %w", err)
	}
	var tables []string
	for _, run := range index.Runs {
		// A file that is empty or withdrawn has no table to speak of.
		if run.Count > 0 {
			tables = append(tables, string(run.GetTable().GetName()))
		}
	}
	if !g.blind && slices.ContainsFunc(tables, func(table string) bool { return !g.checked[table] }) {
		if err := g.check(ctx, tables); err != nil {
			return err
		}
	}
	if g.blind {
		g.coverage.Watch(tables)
	}
	return nil
}

func (g *tableGuard) check(ctx context.Context, passing []string) error {
	g.checked = nil
	listed, known, err := g.tablesOf(ctx, g.extract)
	if err != nil {
		return err
	}
	if !known {
		g.blind = true
		return nil
	}
	others := sync.OnceValues(func() (otherTables, error) { return g.others(ctx) })
	meant, err := g.coverage.Check(transform.Tables{Listed: listed, Passing: passing, Others: func() ([]string, bool, error) {
		found, err := others()
		return found.tables, found.all, err
	}})
	if err != nil {
		return err
	}
	for _, s := range g.coverage.Selections {
		tables, needed := meant[s.Block]
		if err := g.limit(s.Block, tables, needed); err != nil {
			return err
		}
	}
	g.checked = map[string]bool{}
	for _, table := range slices.Concat(listed, passing) {
		g.checked[table] = true
	}
	return nil
}

// tablesOf lists the tables of an extract that this node runs.
func (g *tableGuard) tablesOf(ctx context.Context, extract *config.Block) (tables []string, known bool, err error) {
	p := g.part
	if tables, named := p.plan.NamedTables(p.pipeline, extract); named {
		return tables, true, nil
	}
	if g.scanners[extract] == nil {
		g.scanners[extract] = p.source(extract)
	}
	scanner := g.scanners[extract]
	defer scanner.Close()
	err = scanner.Scan(ctx, sdk.Table{}, func(batch service.Data) error {
		return eachRun(batch, func(rows *sdk.Rows) error {
			tables = append(tables, strings.Clone(rows.Table.Name))
			return nil
		})
	})
	if errors.Is(err, service.ErrCannotScan) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("extract: %w", err)
	}
	return tables, true, nil
}

type otherTables struct {
	tables []string
	all    bool
}

func (g *tableGuard) others(ctx context.Context) (otherTables, error) {
	found := otherTables{all: true}
	for _, b := range g.part.pipeline.Extracts {
		if b == g.extract {
			continue
		}
		if !slices.Contains(b.At, g.part.node.name) {
			found.all = false
			continue
		}
		tables, known, err := g.tablesOf(ctx, b)
		if err != nil {
			return found, err
		}
		found.tables = append(found.tables, tables...)
		found.all = found.all && known
	}
	return found, nil
}

// limit has a transform act on exactly some tables, if that is needed. One that runs
// at another node cannot be told.
func (g *tableGuard) limit(b *config.Block, tables []string, needed bool) error {
	step, here := g.steps[b]
	if !needed {
		if here {
			step.Substitute.Store(nil)
			delete(g.exact, b)
		}
		return nil
	}
	if !here {
		return fmt.Errorf("transform %q: tables: it runs at another node, which cannot tell from these names that just %q is meant; "+
			"write the names as they travel, and to leave out a table that differs only in spelling, a pattern such as \"[S]tock\"", b.Name, tables)
	}
	if before, limited := g.exact[b]; limited && slices.Equal(before, tables) {
		return nil
	}
	// The list may not be empty, and no table has an empty name.
	entries := []string{`\`}
	for _, table := range tables {
		entries = append(entries, names.Only(table))
	}
	spec := g.part.spec(b)
	spec.Settings = config.WithSetting(spec.Settings, "tables", entries)
	step.Substitute.Store(g.part.instance(spec))
	g.exact[b] = tables
	return nil
}
