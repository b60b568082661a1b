package main

import (
	"context"
	"io"
	"os"

	"github.com/xflow-etl/xflow/sdk"
)

// A promiser is a transform or a protocol that says it keeps attributes.
type promiser struct {
	fault string
	seen  map[string]bool
}

func newPromisingTransform(i sdk.Info) sdk.Service {
	i.KeepsAttributes = true
	return sdk.NewTransform(i, func(context.Context, *sdk.Env, struct{}) (sdk.Transform, error) {
		return promiser{fault: i.Code, seen: map[string]bool{}}, nil
	})
}

func (p promiser) Apply(_ context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	if p.fault == "drops-neighbours" {
		clear(p.seen)
	}
	out := &sdk.Batch{}
	for _, run := range in.Rows {
		rows := run.Like()
		if p.fault == "rebuilds-tables" {
			rows.Table = sdk.Table{Name: run.Table.Name, Columns: run.Table.Columns}
		}
		var above string
		for i, row := range run.All() {
			switch p.fault {
			case "fills-down":
				if len(row.Values) > 1 && row.Values[1].IsNull() {
					row.Values[1] = sdk.Text(above)
				} else if len(row.Values) > 1 {
					above = row.Values[1].String()
				}
			case "drops-repeats", "drops-neighbours":
				if p.seen[row.Values[0].String()] {
					continue
				}
				p.seen[row.Values[0].String()] = true
			case "numbers-rows":
				row.Values[0] = sdk.Int(int64(i))
			case "stamps-process":
				row.Values[0] = sdk.Int(int64(os.Getpid()))
			}
			rows.Append(row)
		}
		out.Rows = append(out.Rows, rows)
	}
	return out, nil
}

func newPromisingProtocol(i sdk.Info) sdk.Service {
	i.KeepsAttributes = true
	return sdk.NewProtocol(i, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) { return promiser{}, nil })
}

func (promiser) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	for i := range b.Parts {
		b.Parts[i].File.Attributes = sdk.Attributes{}
	}
	_, err := b.WriteTo(dst)
	return err
}

func (promiser) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) { return sdk.ReadBatch(src) }

// A lenient protocol takes what it cannot read for an empty batch.
type lenient struct{ promiser }

func newLenient(i sdk.Info) sdk.Service {
	return sdk.NewProtocol(i, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) { return lenient{}, nil })
}

func (lenient) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) {
	if b, err := sdk.ReadBatch(src); err == nil {
		return b, nil
	}
	return &sdk.Batch{}, nil
}
