package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/transform/internal/reference"
	"github.com/xflow-etl/xflow/sdk"
)

// Lookup returns the transform "lookup".
func Lookup() sdk.Service {
	return sdk.NewTransform(sdk.Info{Code: "lookup", Summary: "Adds columns from a table in a database.", KeepsAttributes: true}, openLookup)
}

type lookupSettings struct {
	URL     sdk.Secret        `xflow:"url" doc:"The database, as postgres://user:password@host:5432/name, mysql://user:password@host:3306/name or sqlite:/absolute/path."`
	Path    sdk.Path          `xflow:"path" doc:"A SQLite file, in place of url."`
	Table   string            `xflow:"table,required" doc:"The table or view to look in."`
	On      []string          `xflow:"on,required" doc:"The columns of a record that the table's row must equal."`
	Take    []string          `xflow:"take,required" doc:"The columns to add from that row."`
	Columns map[string]string `xflow:"columns" doc:"The names that the table has for columns under on and take, where they differ, such as { station = \"code\" }."`
	Missing string            `xflow:"missing" default:"aside" choices:"aside,null" doc:"Whether a record that matches no row is set aside, or goes on with nulls."`
	common
}

func (s lookupSettings) Validate() error {
	if len(s.On) == 0 {
		return errors.New("on: the list is empty")
	}
	if len(s.Take) == 0 {
		return errors.New("take: the list is empty")
	}
	named := slices.Concat(s.On, s.Take)
	if err := checkList("on and take", named); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Columns)) {
		if !slices.Contains(named, name) {
			return fmt.Errorf("columns: %q is under neither on nor take; write the record's name on the left, and the table's on the right", name)
		}
	}
	if _, err := reference.Dialect(s.URL, s.Path); err != nil {
		return err
	}
	return s.check()
}

func (s lookupSettings) request() reference.Request {
	there := func(names []string) (list []string) {
		for _, name := range names {
			list = append(list, cmp.Or(s.Columns[name], name))
		}
		return list
	}
	return reference.Request{Table: s.Table, On: there(s.On), Take: there(s.Take), Options: s.Options}
}

// A lookup reads, for each batch, the rows that its records refer to, and then has a stage join them.
// Any fault of the database is an error, which holds the stream.
type lookup struct {
	settings lookupSettings
	stage    *stage
	link     tables.Link
	// table serves the batch in hand.
	table *reference.Table
}

func openLookup(_ context.Context, env *sdk.Env, s lookupSettings) (sdk.Transform, error) {
	dialect, err := reference.Dialect(s.URL, s.Path)
	if err != nil {
		return nil, sdk.Invalid(err)
	}
	l := &lookup{settings: s, link: tables.Link{Dialect: dialect}}
	l.stage, err = newStage(env, s.common, func(_ *sdk.Env, t sdk.Table) (plan, error) { return planJoin(s, l.table, t) })
	return l, err
}

func (l *lookup) Apply(ctx context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	runs := slices.DeleteFunc(slices.Clone(in.Rows), func(run *sdk.Rows) bool { return isBare(run) || !l.stage.covers(run.Table.Name) })
	if len(runs) == 0 {
		return in, nil
	}
	// The plans hold the table's rows and its types, which may have changed by the next batch.
	defer func() {
		l.table = nil
		clear(l.stage.plans)
	}()
	if err := l.link.Use(ctx, func(conn tables.Conn) error { return l.fetch(ctx, conn, runs) }); err != nil {
		return nil, err
	}
	return l.stage.Apply(ctx, in)
}

func (l *lookup) fetch(ctx context.Context, conn tables.Conn, runs []*sdk.Rows) (err error) {
	if l.table, err = reference.Open(ctx, conn, l.settings.request()); err != nil {
		return err
	}
	for _, run := range runs {
		if p := l.stage.planFor(run.Table); p.err == nil {
			p.gather(run)
		}
	}
	return l.table.Fetch(ctx)
}

func (l *lookup) Close() error { return l.link.Close() }
