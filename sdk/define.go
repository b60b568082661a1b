package sdk

import (
	"context"
	"strings"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Definer is a [Sink] that can show `xflow schema` how it would make its tables.
type Definer interface {
	// Define is given an empty run of each table, as the first of a copy would be given to Write.
	// It changes nothing, and is called on an instance of its own.
	Define(ctx context.Context, b *Batch) (Definition, error)
}

// A Definition is a sink's DDL for some tables.
type Definition struct {
	// Statements make them in a database that has none of them. None ends with a semicolon.
	Statements []string
	// Omitted lists what the source has and they lack.
	Omitted []Omission
	// Notes are sentences for the reader.
	Notes []string
}

// An Omission is something of a source's schema that is not carried, or not wholly.
type Omission struct {
	// Table is the sink's name for its table, and is empty if it belongs to none.
	Table string
	// Text names it and says why, as in: view "sales" is not carried: it is SQL.
	Text string
}

func (s *server) Define(ctx context.Context, req *wire.DefineRequest) (*wire.DefineReply, error) {
	in, definer, err := lookup[Definer](s, req.Instance)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	b, err := ReadBatch(req.Batch)
	if err != nil {
		return nil, err
	}
	d, err := definer.Define(ctx, b)
	if err != nil {
		return nil, err
	}
	reply := new(wire.DefineReply)
	for _, statement := range d.Statements {
		reply.Statements = append(reply.Statements, []byte(statement))
	}
	for _, o := range d.Omitted {
		reply.Omitted = append(reply.Omitted, &wire.Omission{Table: []byte(o.Table), Text: strings.ToValidUTF8(o.Text, "?")})
	}
	for _, note := range d.Notes {
		reply.Notes = append(reply.Notes, strings.ToValidUTF8(note, "?"))
	}
	return reply, nil
}
