package transform

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// GuardOptions describe the source that a [Guard] watches.
type GuardOptions struct {
	Plan     *config.Plan
	Pipeline *config.Pipeline
	Extract  *config.Block
	// Chain is the transforms that run at the source's node. The guard may substitute its steps.
	Chain Chain
	// Source makes another instance of an extract, and Transform one of a transform with
	// other settings. Their maker closes them.
	Source    func(*config.Block) *service.Instance
	Transform func(b *config.Block, settings []byte) *service.Instance
	Log       *slog.Logger
}

// A Guard holds a source while a transform names a table that the source lacks. It looks
// before the first read, and again before the first rows of any table that it has
// not seen, which may be a masked one under a new name.
//
// It is for one goroutine. A nil Guard lets everything pass.
type Guard struct {
	lister    lister
	coverage  Coverage
	transform func(b *config.Block, settings []byte) *service.Instance
	plan      *config.Plan
	// substitutes has a slot for each transform that runs here.
	substitutes map[*config.Block]*atomic.Pointer[service.Instance]
	// exact holds the tables that a transform has been limited to.
	exact map[*config.Block][]string
	// checked holds the tables of the last check. It is nil until one has passed.
	checked map[string]bool
	// blind is set if the source cannot list its tables.
	blind bool
}

// NewGuard returns nil if no setting names a table.
func NewGuard(o GuardOptions) *Guard {
	selections := o.Plan.Selections[o.Pipeline]
	if len(selections) == 0 {
		return nil
	}
	g := &Guard{
		lister:      lister{plan: o.Plan, pipeline: o.Pipeline, extract: o.Extract, source: o.Source, scanners: map[*config.Block]*service.Instance{}},
		coverage:    Coverage{Selections: selections, Log: o.Log},
		transform:   o.Transform,
		plan:        o.Plan,
		substitutes: map[*config.Block]*atomic.Pointer[service.Instance]{},
		exact:       map[*config.Block][]string{},
	}
	for i, b := range o.Pipeline.Flows[o.Plan.Node.Name].AtSender {
		o.Chain[i].Substitute = new(atomic.Pointer[service.Instance])
		g.substitutes[b] = o.Chain[i].Substitute
	}
	return g
}

// Ready fails until the settings fit the source.
func (g *Guard) Ready(ctx context.Context) error {
	if g == nil || g.blind || g.checked != nil {
		return nil
	}
	return g.Check(ctx, nil)
}

// Admit is given each batch of records before it is sent.
func (g *Guard) Admit(ctx context.Context, batch []byte) error {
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
		if run.Count == 0 {
			continue
		}
		name := string(run.GetTable().GetName())
		tables = append(tables, name)
		if err := g.coverage.CheckRenamed(name, formerNames(run.GetTable())); err != nil {
			return err
		}
	}
	if !g.blind && slices.ContainsFunc(tables, func(table string) bool { return !g.checked[table] }) {
		if err := g.Check(ctx, tables); err != nil {
			return err
		}
	}
	if g.blind {
		g.coverage.Watch(tables)
	}
	return nil
}

func formerNames(t *wire.Table) []string {
	for _, a := range t.GetAttributes() {
		if string(a.Name) == wire.HintFormerNames {
			return wire.FormerNames(string(a.Value))
		}
	}
	return nil
}

// Check lists the source's tables now, and judges the settings by them and by
// passing, the tables whose rows are about to be sent.
func (g *Guard) Check(ctx context.Context, passing []string) error {
	if g == nil {
		return nil
	}
	g.checked = nil
	listed, known, err := g.lister.own(ctx)
	if err != nil {
		return err
	}
	if !known {
		g.blind = true
		return nil
	}
	meant, err := g.coverage.Check(Tables{Listed: listed.tables, Columns: listed.columns, Passing: passing, Others: g.lister.others(ctx)})
	if err != nil {
		return err
	}
	for _, s := range g.coverage.Selections {
		tables, needed := meant[s.Block]
		if !needed {
			g.unlimit(s.Block)
		} else if err := g.limit(s.Block, tables); err != nil {
			return err
		}
	}
	g.checked = map[string]bool{}
	for _, table := range slices.Concat(listed.tables, passing) {
		g.checked[table] = true
	}
	return nil
}

func (g *Guard) unlimit(b *config.Block) {
	if slot, here := g.substitutes[b]; here {
		slot.Store(nil)
		delete(g.exact, b)
	}
}

// limit has a transform act on exactly some tables. One that runs at another node cannot be told.
func (g *Guard) limit(b *config.Block, tables []string) error {
	slot, here := g.substitutes[b]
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
	slot.Store(g.transform(b, g.plan.With(b, sdk.RoleTables, entries)))
	g.exact[b] = tables
	return nil
}
