package sdk

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Matcher is a [Sink] and a [Scanner] that can tell `xflow verify` what a scan
// cannot: the key that it loads by, whose its rows are, and whether a row that
// reads differently is only its record in another spelling, as a UUID in lower case is.
type Matcher interface {
	// Match is given a run as Write would be, which may be empty. Like Scan, it
	// changes nothing and is called on an instance of its own.
	Match(ctx context.Context, rows *Rows) (Match, error)
}

// A Match is a sink's view of a run.
type Match struct {
	// Rows has the run's table, with the key that rows are found by here. For each
	// record that has a row, it holds that row as Scan gives it, under the record's
	// Number. Its Op is [OpUpdate] if it differs from the record in meaning, and else [OpInsert].
	Rows      *Rows
	Ownership Ownership
}

// Ownership says whose a table's rows are, and so whether a repair may delete
// those that the source lacks.
type Ownership string

// The kinds of ownership.
const (
	// OwnershipOwn: the block found the table empty, and no other loads it.
	OwnershipOwn Ownership = "own"
	// OwnershipInherited: it had rows before the block first wrote to it, or may have had.
	OwnershipInherited Ownership = "inherited"
	// OwnershipShared: something else loads it too.
	OwnershipShared Ownership = "shared"
)

func (s *server) Match(ctx context.Context, req *wire.MatchRequest) (*wire.MatchReply, error) {
	in, matcher, err := lookup[Matcher](s, req.Instance)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	b, err := ReadBatch(req.Batch)
	if err != nil || len(b.Rows) != 1 {
		return nil, errors.New("a match must give one run")
	}
	m, err := matcher.Match(ctx, b.Rows[0])
	if err != nil {
		return nil, err
	}
	batch, err := (&Batch{Rows: []*Rows{m.Rows}}).Bytes()
	return &wire.MatchReply{Batch: batch, Ownership: string(m.Ownership)}, err
}
