package verify

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk"
)

// matchBytes bounds the rows of one ask, which is one message.
const matchBytes = 256 << 10

// A respelling gives the target a second look at the rows that seem to differ. A
// database may store a value in a spelling of its own, and only it can tell that
// the two mean the same. Where that value is a key, the row has seemed both
// missing and extra.
type respelling struct {
	*Comparison
	result *Result
	hasher
	// rows are those not yet asked about. Each one's Number, less one, is its place in asked.
	rows  *sdk.Rows
	asked []askedRow
}

type askedRow struct {
	id   ID
	hash uint64
	// keyOnly is set if the row was too large to send whole.
	keyOnly bool
}

func (c *Comparison) respell(ctx context.Context, r *Result) error {
	s := &respelling{Comparison: c, result: r, rows: &sdk.Rows{Table: c.Table}}
	var key, values []sdk.Value
	err := c.Rows(ctx, func(rows *sdk.Rows) error {
		l, err := layoutOf(c.Table, rows)
		if err != nil {
			return err
		}
		for _, row := range rows.All() {
			key = pick(key, row.Values, l.key)
			id := s.id(key)
			if row.Op == sdk.OpDelete || !r.suspects(id) {
				continue
			}
			values = pick(values, row.Values, l.columns)
			if err := s.add(ctx, id, key, values); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.flush(ctx)
}

func (s *respelling) add(ctx context.Context, id ID, key, values []sdk.Value) error {
	asked := askedRow{id: id, hash: s.row(values)}
	size := 0
	for _, v := range values {
		size += len(v.Bytes())
	}
	if size > matchBytes {
		asked.keyOnly = true
		values = withKey(s.Table, key)
	}
	s.asked = append(s.asked, asked)
	s.rows.Append(sdk.Row{Values: values, Number: int64(len(s.asked))})
	if s.rows.Size() < matchBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *respelling) flush(ctx context.Context) error {
	if s.rows.Len() == 0 {
		return nil
	}
	batch, err := (&sdk.Batch{Rows: []*sdk.Rows{s.rows}}).Bytes()
	if err != nil {
		return err
	}
	answer, err := s.Target.Do(ctx, Ask{Op: Match, Session: s.session, Load: s.Load, Table: batch})
	if err != nil {
		return err
	}
	for _, found := range answer.Found {
		if found.Number < 1 || found.Number > int64(len(s.asked)) || len(found.ID) != len(ID{}) {
			return errors.New("a list of matched rows is damaged")
		}
		ours := s.asked[found.Number-1]
		s.result.pair(ours.id, ID(found.ID), found.Equal && !ours.keyOnly, found.Hash == ours.hash)
	}
	s.rows.Reset()
	s.asked = s.asked[:0]
	return nil
}

// A Found is the target's row for one of the rows of a [Match].
type Found struct {
	Number int64 `json:"n"`
	// ID and Hash are the row's in the target's snapshot.
	ID   []byte `json:"id"`
	Hash uint64 `json:"hash"`
	// Equal is set if the source's row would leave it as it is.
	Equal bool `json:"equal,omitempty"`
}

func (l *Local) match(ctx context.Context, a Ask) (out Answer, err error) {
	asked, err := runOf(a)
	if err != nil || l.Match == nil {
		return out, err
	}
	m, err := l.Match(ctx, a.Load, asked)
	if err != nil || m == nil {
		return out, err
	}
	at, err := layoutOf(asked.Table, m.Rows)
	if err != nil {
		return out, err
	}
	var h hasher
	var picked []sdk.Value
	for _, row := range m.Rows.All() {
		picked = pick(picked, row.Values, at.key)
		id := h.id(picked)
		picked = pick(picked, row.Values, at.columns)
		out.Found = append(out.Found, Found{Number: row.Number, ID: id[:], Hash: h.row(picked), Equal: row.Op != sdk.OpUpdate})
	}
	return out, nil
}

// withKey returns a row of t in which all but the key is absent.
func withKey(t sdk.Table, key []sdk.Value) []sdk.Value {
	values := make([]sdk.Value, len(t.Columns))
	for i, name := range t.Key[:min(len(t.Key), len(key))] {
		values[t.Index(name)] = key[i]
	}
	return values
}
