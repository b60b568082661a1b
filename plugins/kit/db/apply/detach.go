package apply

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Detach implements [sdk.Detacher].
func (s *sink) Detach(ctx context.Context, _ bool) error {
	if s.own = (ownTables{}); s.link.Absent() {
		return nil
	}
	return s.link.Use(ctx, func(conn tables.Conn) error {
		refs, err := conn.Tables(ctx)
		if err != nil {
			return err
		}
		// The streams of this block are those whose IDs it would give them.
		var streams [][]string
		if ref, found := tables.Named(refs, positionsLayout.Name); found {
			if streams, err = tables.Texts(ctx, conn, "SELECT id, stream FROM "+ref.SQL); err != nil {
				return err
			}
		}
		var own, targets, feeds [][]sdk.Value
		for _, row := range streams {
			if id := s.id(row[1]); id.String() == row[0] {
				own = append(own, []sdk.Value{id})
			}
		}
		if len(own) == len(streams) {
			if err := tables.Drop(ctx, conn, refs, ownersLayout.Name, appendedLayout.Name, namesLayout.Name, positionsLayout.Name); err != nil {
				return err
			}
			return tables.Tidy(ctx, conn)
		}
		for _, ref := range refs {
			targets = append(targets, []sdk.Value{s.id(ref.Name)})
		}
		for _, origin := range s.env.Origins {
			feeds = append(feeds, []sdk.Value{s.id(origin)})
		}
		feeds = append(feeds, []sdk.Value{s.tenancyFeed()})
		if err := deleteOwn(ctx, conn, ownersLayout, [][]sdk.Value{{s.id()}}); err != nil {
			return err
		}
		if err := deleteOwn(ctx, conn, appendedLayout, targets); err != nil {
			return err
		}
		if err := deleteOwn(ctx, conn, namesLayout, feeds); err != nil {
			return err
		}
		return deleteOwn(ctx, conn, positionsLayout, own)
	})
}

// deleteOwn deletes rows from one of xflow's tables by its first column.
func deleteOwn(ctx context.Context, conn tables.Conn, layout sdk.Table, ids [][]sdk.Value) error {
	t, err := tables.Existing(ctx, conn, layout)
	if t == nil {
		return err
	}
	for chunk := range slices.Chunk(ids, tables.KeysPerStatement) {
		if _, err := conn.Exec(ctx, tables.Statement("DELETE FROM ", t.SQL, " WHERE ").Among(t.Columns[:1], chunk)); err != nil {
			return err
		}
	}
	return nil
}
