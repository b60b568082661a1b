package conform

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// marked returns a copy of a run with attributes on all its parts, under names that start with prefix.
func marked(run *sdk.Rows, prefix string) *sdk.Rows {
	attributes := func(owner string) sdk.Attributes {
		return sdk.Attributes{}.With(prefix+"check.owner", owner).With(prefix+"check.<\"\xb1 &=|", "数量\x00\r\n\xed ")
	}
	own := *run
	own.File = new(fileOf("a.csv", 1))
	own.First, own.Last = true, true
	own.File.Attributes = attributes("file")
	own.Attributes = attributes("run")
	own.Table.Attributes = attributes("table")
	own.Table.Columns = nil
	for _, c := range run.Table.Columns {
		c.Attributes = attributes("column " + c.Name)
		own.Table.Columns = append(own.Table.Columns, c)
	}
	return &own
}

// keepsAttributes checks a protocol's promise or, if it makes none, that xflow can take attributes round it.
func (s stage) keepsAttributes(ctx context.Context) error {
	part := wholeFile(Sample{"a.txt", prose(70)})
	part.File.Attributes = sdk.Attributes{}.With("check.owner", "part")
	sample := plainRows("row", 1, 3)
	change := sample.Collect()[0]
	change.Version = sdk.Version{Clock: 1, Node: "a", Trail: "0123456789.abcdef0123 3210fedcba.9876543210"}
	sender, receiver := s.open(), s.decoder()
	for _, input := range []struct {
		name  string
		batch sdk.Batch
	}{
		{"a file's attributes", sdk.Batch{Parts: []sdk.Part{part}}},
		{"a run's attributes", sdk.Batch{Rows: []*sdk.Rows{sample, marked(sample, "")}}},
		{"hints", sdk.Batch{Rows: []*sdk.Rows{marked(sample, "hint."), sample}}},
		{"a version's trail", sdk.Batch{Rows: []*sdk.Rows{runOf(sample, change)}}},
	} {
		if err := s.roundTrip(ctx, sender, receiver, layout(&input.batch)); err != nil {
			return fmt.Errorf("%s: %w", input.name, err)
		}
	}
	if s.Service.KeepsAttributes {
		return nil
	}
	return s.refusesLabel(ctx, sender, receiver, part)
}

// refusesLabel checks what the protocol does at a node that knows no labels, and gives it one whole.
func (s stage) refusesLabel(ctx context.Context, sender, receiver *host.Instance, part sdk.Part) error {
	labelled, err := s.encode(ctx, sender, layout(&sdk.Batch{Parts: []sdk.Part{part}}))
	if err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	// Without its first letter, this host does not know it either.
	if _, err = s.decode(ctx, receiver, labelled[1:]); err == nil {
		return errors.New("it decodes bytes that are not of its format, so at an older node it would not refuse a batch with attributes")
	}
	return s.refusal("a batch with attributes, as an older node gives it,", err)
}

// passesAttributes checks that a transform passes on those of a run, its table and its
// file. Whether a column's still hold is for the transform to say.
func (s *subject) passesAttributes(ctx context.Context) error {
	input := marked(s.rows(), "")
	out, err := s.apply(ctx, s.open(), input)
	if err != nil {
		return err
	}
	for _, run := range out.Rows {
		if run.Len() == 0 {
			continue
		}
		var file sdk.File
		if run.File != nil {
			file = *run.File
		}
		for _, kept := range []struct {
			owner      string
			attributes sdk.Attributes
		}{{"run", run.Attributes}, {"table", run.Table.Attributes}, {"file", file.Attributes}} {
			if kept.attributes.Get("check.owner") != kept.owner {
				return fmt.Errorf("it drops the attributes of a %s; make each run with Rows.Like, and copy its table before you change it", kept.owner)
			}
		}
	}
	return nil
}
