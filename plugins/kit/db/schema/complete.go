package schema

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/deferred"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Deferred returns what builds the block's indexes and constraints. It must be told of each rename here.
func (s *Schema) Deferred() *deferred.Builder { return s.builder }

// Complete follows the commit of a batch, or is given an empty one when the block starts. Unless a copy is
// under way, it builds the indexes and constraints that are due, and returns how many.
func (s *Schema) Complete(ctx context.Context, conn tables.Conn, b *sdk.Batch) (built int, err error) {
	if !s.mapping.Full {
		return 0, nil
	}
	if err := s.followCopies(ctx, conn, b.Rows); err != nil {
		return 0, err
	}
	if tables.MidCopy(b) {
		return 0, s.builder.Postpone(ctx, conn)
	}
	dialect, err := dialectOf(conn)
	if err != nil {
		return 0, err
	}
	return s.builder.Build(ctx, conn, dialect, func(source string, refs []tables.Ref) string {
		return s.mapping.tableFor(source, true, refs).table
	})
}

// followCopies tells the builder of the copies that some runs begin or end.
func (s *Schema) followCopies(ctx context.Context, conn tables.Conn, runs []*sdk.Rows) error {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *sdk.Rows) bool { return run.Retried || (!run.First && !run.Last) })
	if len(runs) == 0 {
		return nil
	}
	refs, err := conn.Tables(ctx)
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	for _, run := range runs {
		local := s.mapping.destination(run.Table, refs).table
		if run.First {
			if err := s.noteCopying(ctx, conn, run.Table, local); err != nil {
				return err
			}
		}
		if run.Last {
			if err := s.builder.Copied(ctx, conn, local); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Schema) noteCopying(ctx context.Context, conn tables.Conn, source sdk.Table, local string) error {
	description, err := ddl.Of(source)
	if description == nil {
		return err
	}
	made, err := s.builder.Copying(ctx, conn, local, description.Origin)
	if made || err != nil {
		return err
	}
	omitted := []ddl.Omission{{Object: ddl.ObjectProperty, Name: "schema", Reason: "the table was here already, and is left as it is"}}
	for _, o := range description.Omitted {
		if o.OfDatabase() {
			omitted = append(omitted, o)
		}
	}
	s.builder.List(local, omitted)
	return nil
}
