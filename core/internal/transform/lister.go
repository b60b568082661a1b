package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// A lister lists the tables of a pipeline's extracts at one node.
type lister struct {
	plan     *config.Plan
	pipeline *config.Pipeline
	extract  *config.Block
	source   func(*config.Block) *service.Instance
	// scanners are instances of their own, which are open only while they list.
	scanners map[*config.Block]*service.Instance
}

// A listing is some tables, and the names of their columns where those are known.
type listing struct {
	tables  []string
	columns map[string][]string
}

func (l *listing) add(t sdk.Table) {
	// The batch's texts do not outlast the call that gave it.
	name := strings.Clone(t.Name)
	l.tables = append(l.tables, name)
	for _, c := range t.Columns {
		l.columns[name] = append(l.columns[name], strings.Clone(c.Name))
	}
}

// own lists the tables of the guarded extract. known is false if it cannot tell.
func (l lister) own(ctx context.Context) (found listing, known bool, err error) {
	return l.list(ctx, l.extract)
}

// others returns a [Tables.Others] that asks the sources once.
func (l lister) others(ctx context.Context) func() ([]string, bool, error) {
	var all bool
	once := sync.OnceValues(func() (tables []string, err error) {
		tables, all, err = l.listOthers(ctx)
		return tables, err
	})
	return func() ([]string, bool, error) {
		tables, err := once()
		return tables, all, err
	}
}

func (l lister) listOthers(ctx context.Context) (tables []string, all bool, err error) {
	all = true
	for _, b := range l.pipeline.Extracts {
		if b == l.extract {
			continue
		}
		if !slices.Contains(b.At, l.plan.Node.Name) {
			all = false
			continue
		}
		more, known, err := l.list(ctx, b)
		if err != nil {
			return nil, false, err
		}
		tables = append(tables, more.tables...)
		all = all && known
	}
	return tables, all, nil
}

func (l lister) list(ctx context.Context, extract *config.Block) (found listing, known bool, err error) {
	if tables, named := l.plan.NamedTables(l.pipeline, extract); named {
		return listing{tables: tables}, true, nil
	}
	found.columns = map[string][]string{}
	if l.scanners[extract] == nil {
		l.scanners[extract] = l.source(extract)
	}
	scanner := l.scanners[extract]
	defer scanner.Close()
	err = scanner.Scan(ctx, sdk.Table{}, func(data service.Data) error {
		batch, err := sdk.ReadBatch(data.Bytes)
		if err != nil {
			return err
		}
		for _, rows := range batch.Rows {
			found.add(rows.Table)
		}
		return nil
	})
	if errors.Is(err, service.ErrCannotScan) {
		return listing{}, false, nil
	}
	if err != nil {
		return listing{}, false, fmt.Errorf("extract: %w", err)
	}
	return found, true, nil
}
