package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
)

// A TableReport is the comparison of one table with one target.
type TableReport struct {
	From  string   `json:"from"`
	To    string   `json:"to"`
	Load  string   `json:"load"`
	Table string   `json:"table"`
	Key   []string `json:"key"`
	// MadeOf names the source's table, if Table is another that a transform makes of it.
	MadeOf string `json:"made_of,omitempty"`
	// Skipped says why there is no comparison.
	Skipped string `json:"skipped,omitempty"`
	Result
	// Shared is set if rows that only the target has are not counted.
	Shared bool `json:"shared"`
	// Left, after a repair, counts the rows that differ still.
	Left *int64 `json:"left,omitempty"`
	// Bytes is the size of the messages that the comparison took.
	Bytes int64 `json:"bytes"`

	// proven is set if the table is now known to be equal.
	proven bool
	// left is the drift that was last seen.
	left Counts

	tallyName string
}

// SourceTable returns the name of the table that was read.
func (r TableReport) SourceTable() string { return cmp.Or(r.MadeOf, r.Table) }

// A Sender is the running sending end of one stream, at the node that extracts.
type Sender interface {
	// Scanner returns another instance of the source, which the caller closes.
	Scanner() *service.Instance
	// Transforms returns all that the recipient's rows pass at this node.
	Transforms() transform.Chain
	// Peers lists the source's recipients that can be compared.
	Peers() []string
	// CatchUp returns once the recipient has signed for all that the source has now.
	CatchUp(context.Context) error
	// CheckTables fails unless the settings that name tables fit the source, which has these.
	CheckTables(ctx context.Context, tables []string) error
	// Inject calls produce while nothing else is being sent, and sends what it emits as it is.
	Inject(ctx context.Context, produce func(emit func(*sdk.Rows) error) error) error
	// Watch lends see each of the source's batches that enters the stream, until stop is called.
	Watch(see func(batch []byte)) (stop func())
}

// A Verifier compares a source's tables with those of one recipient, whose [Responder] answers it.
type Verifier struct {
	Route   *route.Stream
	Sender  Sender
	Via     Messenger
	Answers *Answers
	// Scratch is a folder in which snapshots may be kept.
	Scratch string
	// Doubts are the source's, which a comparison may end.
	Doubts doubt.Keeper
	// Repair mends what has drifted. With Reclaim it also deletes extra rows which the target
	// had before the pipeline.
	Repair, Reclaim bool
	// Tables, unless it is empty, keeps [Verifier.Run] to those that [Choose] finds.
	Tables []string
	// Tallies has both sides give checksums, even of the tables that are skipped for having no key.
	Tallies bool
	// Cutover names the one that the comparison is part of, if any.
	Cutover string

	scanner *service.Instance
	tables  []sdk.Table
	// products has those of the tables that have been asked about, by the table's name.
	products map[string][]product
}

// Run compares every table with every load of the recipient. With an error it returns the
// reports that it has made.
func (v *Verifier) Run(ctx context.Context) (reports []TableReport, err error) {
	v.scanner = v.Sender.Scanner()
	defer v.scanner.Close()
	if err := v.Sender.CatchUp(ctx); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := v.listTables(ctx); err != nil {
		return nil, err
	}
	tables, err := v.chosen()
	if err != nil {
		return nil, err
	}
	for _, load := range v.loads() {
		for _, table := range tables {
			more, err := v.report(ctx, load, table)
			reports = append(reports, more...)
			if err != nil {
				return reports, err
			}
		}
	}
	return reports, v.disprove(reports, began)
}

// report compares each product of one of the source's tables with one load.
func (v *Verifier) report(ctx context.Context, load *config.Block, source sdk.Table) (reports []TableReport, err error) {
	products, err := v.productsOf(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", source.Name, err)
	}
	for _, p := range products {
		r := TableReport{From: v.Route.Origin, To: v.Route.To, Load: load.Name, Table: p.name, Shared: v.shared(load)}
		if p.name != source.Name {
			r.MadeOf = source.Name
		}
		if r.tallyName, err = v.tallyName(ctx, p); err != nil {
			return reports, fmt.Errorf("table %q: %w", r.Table, err)
		}
		r.Rows = []Difference{}
		if err := v.compare(ctx, &r, load, p); errors.Is(err, service.ErrCannotScan) {
			r.Skipped = NoTables
		} else if err != nil {
			return reports, fmt.Errorf("table %q: %w", r.Table, err)
		}
		reports = append(reports, r)
	}
	return reports, nil
}

// loads returns those of the recipient.
func (v *Verifier) loads() []*config.Block {
	return slices.DeleteFunc(slices.Clone(v.Route.Pipeline.Loads), func(load *config.Block) bool { return !slices.Contains(load.At, v.Route.To) })
}

func (v *Verifier) listTables(ctx context.Context) (err error) {
	v.products = map[string][]product{}
	v.tables, err = list(ctx, v.scanner)
	if err != nil {
		return fmt.Errorf("extract %q: %w", v.Route.Extract.Name, err)
	}
	// A comparison sends rows too, and may meet a masked table under a new name before any read has.
	return v.Sender.CheckTables(ctx, namesOf(v.tables))
}

// shared reports whether a load may rightly hold rows that are not this source's.
func (v *Verifier) shared(load *config.Block) bool {
	s, p := v.Route, v.Route.Pipeline
	if p.TwoWay() {
		return load.KeepsRows || len(p.Extracts) > len(p.Senders()) || len(p.Routes)+len(p.Transforms) > 0 || !slices.Contains(p.Origins(s.Origin), s.To)
	}
	return load.KeepsRows || len(p.Extracts) > 1 || len(p.Origins(s.To)) > 1 || (p.OneTable && len(v.tables) > 1)
}

// A pairing is the comparison of one table with one load, and its two sides. The caller closes ours.
type pairing struct {
	comparison *Comparison
	ours       *Local
	theirs     *remote
}

// open returns nil if the table has no key, unless it is to be tallied.
func (v *Verifier) open(ctx context.Context, load *config.Block, made product) (*pairing, error) {
	t, err := made.layout(v.Route.Pipeline.Key)
	if err != nil || (len(t.Key) == 0 && !v.Tallies) {
		return nil, err
	}
	twinned, err := v.hasTwin(ctx, made)
	if err != nil {
		return nil, err
	}
	sent := v.shaperOf(made)
	ours := &Local{
		Dir: filepath.Join(v.Scratch, rand.Text()), Distinct: true,
		Scan: func(ctx context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error {
			return sent.scan(ctx, emit)
		},
		Settle: v.Sender.CatchUp,
		// The target may have an earlier form of a row that is now refused, under a key that cannot be told.
		Shared:   func(Ask, string) bool { return sent.refused > 0 },
		Filtered: func() bool { return sent.withheld > 0 },
	}
	theirs := &remote{via: v.Via, answers: v.Answers, route: v.Route}
	c := &Comparison{
		Source: ours, Target: theirs, Rows: sent.scan, Load: load.Name, Table: t, Shared: twinned || v.shared(load), Several: len(v.tables) > 1,
		// A two-way pipeline captures every row that either side has.
		Claimed: v.Reclaim || v.Route.Pipeline.TwoWay(),
	}
	if v.Tallies {
		name, err := v.tallyName(ctx, made)
		if err != nil {
			return nil, err
		}
		c.scanning = Ask{Checksum: true, Cutover: v.Cutover, Name: name}
	}
	return &pairing{comparison: c, ours: ours, theirs: theirs}, nil
}

// compare fills in the report of one table, and repairs it if that is asked for.
func (v *Verifier) compare(ctx context.Context, r *TableReport, load *config.Block, made product) error {
	p, err := v.open(ctx, load, made)
	if errors.Is(err, errOfChanges) {
		r.Skipped = OfChanges
		return nil
	}
	if p == nil {
		r.Skipped = NoKey
		return err
	}
	defer p.ours.Close()
	c := p.comparison
	if len(c.Table.Key) == 0 {
		r.Skipped = NoKey
		r.Result, err = c.tallyOnly(ctx)
		return err
	}
	r.Key = c.Table.Key
	found, err := c.Run(ctx)
	if err != nil {
		return err
	}
	r.Result = *found
	r.Key, r.Shared = c.Table.Key, c.Shared
	if v.Repair && found.Differing > 0 {
		if found, err = v.repair(ctx, c, found, made); err != nil {
			return err
		}
		r.Left = &found.Differing
	}
	r.proven, r.left = found.Proven(), found.counts()
	if r.proven {
		// An older node does not know this step, and has no doubts to end.
		_ = c.Vouch(ctx)
	}
	r.Bytes = p.theirs.bytes
	return nil
}

// repair sends what mends the drift that was found, and compares again.
func (v *Verifier) repair(ctx context.Context, c *Comparison, found *Result, made product) (*Result, error) {
	// The comparison has read the source to its end, which is when a restore is noticed.
	if err := v.Doubts.CheckRepair(made.source.Name); err != nil {
		return nil, err
	}
	scan := func(emit func(*sdk.Rows) error) error { return c.Rows(ctx, emit) }
	err := v.Sender.Inject(ctx, func(emit func(*sdk.Rows) error) error {
		return found.Repair(c.Table, v.Route.Pipeline.Batch, scan, emit)
	})
	if err != nil {
		return nil, err
	}
	if err := v.Sender.CatchUp(ctx); err != nil {
		return nil, err
	}
	return c.Run(ctx)
}

// disprove tells the source's doubts which tables are equal in every load of the
// recipient. The table "" stands for all of them.
func (v *Verifier) disprove(reports []TableReport, began time.Time) error {
	proven := map[string]bool{}
	for _, r := range reports {
		for _, table := range []string{r.SourceTable(), ""} {
			sofar, seen := proven[table]
			proven[table] = r.proven && (sofar || !seen)
		}
	}
	if len(v.Tables) > 0 {
		delete(proven, "")
	}
	peers := v.Sender.Peers()
	for table, equal := range proven {
		if !equal {
			continue
		}
		if err := v.Doubts.Disprove(store.Proof{Table: table, Peer: v.Route.To, Began: began}, peers); err != nil {
			return err
		}
	}
	return nil
}
