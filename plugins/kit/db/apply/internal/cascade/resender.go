package cascade

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Marker has what f writes captured, and then goes on with a trail.
type Marker interface {
	Resend(ctx context.Context, trail string, f func() error) error
}

// A Resender serves one transaction under conflict = "newest". Nothing that a load does is
// captured for its own pipeline, so it changes the children that a change's node did not know of
// by statements of their own, which are captured.
type Resender struct {
	finder *finder
	marker Marker
}

// NewResender follows the changes that have won into the tables that are captured.
func NewResender(t Transaction, m Marker, winners []*batch.Change, captured func(table string) bool) *Resender {
	follows := func(table string) (bool, error) { return captured(table), nil }
	return &Resender{finder: &finder{Transaction: t, changes: winners, follows: follows, children: map[string][]childTable{}}, marker: m}
}

// BeforeTruncation doubts the tables that emptying one will cascade to.
func (s *Resender) BeforeTruncation(ctx context.Context, b *schema.Binding) error {
	return s.finder.doubtTruncation(ctx, b)
}

// Around calls write, which deletes the rows of changes or gives them other keys.
func (s *Resender) Around(ctx context.Context, changes []*batch.Change, write func() error) error {
	b, trail := changes[0].To, changes[0].Trail
	r, err := s.finder.reachOf(ctx, changes)
	if err != nil {
		return err
	}
	for _, rows := range r.deleted {
		if _, err := s.resend(ctx, trail, "DELETE FROM "+rows.SQL, rows); err != nil {
			return err
		}
	}
	if err := write(); err != nil {
		return err
	}
	if r.seen > mostChildren {
		return s.finder.doubtChildren(ctx, b, s.finder.children[b.Table.Name]...)
	}
	for _, rows := range r.updated {
		rows.keys = slices.DeleteFunc(rows.keys, func(key []sdk.Value) bool { return r.gone[rows.index.ID(key)] })
		column := rows.Columns[0]
		n, err := s.resend(ctx, trail, "UPDATE "+rows.SQL+" SET "+column+" = "+column, rows)
		if err == nil && n < int64(len(rows.keys)) {
			err = s.finder.doubtChildren(ctx, b, rows.childTable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resend runs a statement on some rows so that it is captured, and returns how many it matched.
func (s *Resender) resend(ctx context.Context, trail, statement string, rows childRows) (count int64, err error) {
	err = s.marker.Resend(ctx, trail, func() error {
		for chunk := range slices.Chunk(rows.keys, tables.KeysPerStatement) {
			n, err := s.finder.Conn.Exec(ctx, tables.Statement(statement, " WHERE ").Among(rows.index.Key, chunk))
			if err != nil {
				return err
			}
			count += n
		}
		return nil
	})
	return count, err
}

// WarnOfUnfollowed names, once, the children that an ordinary update alters, which is not followed.
func (s *Resender) WarnOfUnfollowed(ctx context.Context) error {
	f := s.finder
	for _, b := range f.Batch.Bindings {
		if b == nil || b.Table == nil {
			continue
		}
		// What is captured is known already, so this has no error.
		captured, _ := f.follows(b.Table.Name)
		if !captured || !f.Block.FirstTime("cascades", b.Table.Name) {
			continue
		}
		children, err := f.childrenOf(ctx, b.Table)
		if err != nil {
			return err
		}
		for _, child := range children {
			if slices.ContainsFunc(child.To, func(name string) bool { return !slices.Contains(b.Key, b.Table.Column(name)) }) {
				f.Block.WarnOnce("a foreign key refers to other columns than its parent's key, so nodes may come to differ if one changes a child "+
					"while another changes those columns; run xflow verify from time to time", child.Name, "parent", b.Table.Name)
			}
		}
	}
	return nil
}
