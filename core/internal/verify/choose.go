package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// Choose returns those of a source's tables that some entries stand for, in the source's order.
// An entry is a name or a pattern, as in an extract's tables. One that matches nothing is an error.
func Choose(entries, tables []string) ([]string, error) {
	if len(tables) == 0 {
		return nil, errors.New("--table: the source has no tables")
	}
	var chosen []string
	for _, entry := range entries {
		found, err := names.Select(entry, tables)
		if err != nil {
			return nil, fmt.Errorf("--table: %w", err)
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("--table: the source has no table %q. %s", entry, config.Suggest(entry, tables))
		}
		chosen = append(chosen, found...)
	}
	return slices.DeleteFunc(slices.Clone(tables), func(name string) bool { return !slices.Contains(chosen, name) }), nil
}

// Distribute returns, for each of several sources, the entries that stand for some of its tables.
// An entry that matches nothing in any is an error.
func Distribute(entries []string, sources [][]string) ([][]string, error) {
	shares := make([][]string, len(sources))
	for _, entry := range entries {
		matched := false
		for i, tables := range sources {
			found, err := names.Select(entry, tables)
			if err != nil {
				return nil, fmt.Errorf("--table: %w", err)
			}
			if len(found) > 0 {
				shares[i] = append(shares[i], entry)
				matched = true
			}
		}
		if !matched {
			all := slices.Concat(sources...)
			slices.Sort(all)
			return nil, fmt.Errorf("--table: no source has a table %q. %s", entry, config.Suggest(entry, slices.Compact(all)))
		}
	}
	return shares, nil
}

// chosen returns the listed tables that are to be compared.
func (v *Verifier) chosen() ([]sdk.Table, error) {
	if len(v.Tables) == 0 {
		return v.tables, nil
	}
	wanted, err := Choose(v.Tables, namesOf(v.tables))
	return slices.DeleteFunc(slices.Clone(v.tables), func(t sdk.Table) bool { return !slices.Contains(wanted, t.Name) }), err
}

func namesOf(tables []sdk.Table) (list []string) {
	for _, t := range tables {
		list = append(list, t.Name)
	}
	return list
}

// ListTables returns the names of a source's tables, parents first, or none if it is not a database.
// It does not wait for a read to end.
func ListTables(ctx context.Context, from Sender) ([]string, error) {
	scanner := from.Scanner()
	defer scanner.Close()
	tables, err := list(ctx, scanner)
	if errors.Is(err, service.ErrCannotScan) {
		return nil, nil
	}
	return namesOf(tables), err
}

func list(ctx context.Context, scanner *service.Instance) (tables []sdk.Table, err error) {
	err = scanner.Scan(ctx, sdk.Table{}, func(batch service.Data) error {
		return eachRun(batch, func(rows *sdk.Rows) error {
			tables = append(tables, rows.Table)
			return nil
		})
	})
	return tables, err
}
