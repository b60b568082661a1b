// Command faulty is a plugin whose services each break one rule, to test the
// conformance checks. A service's code names its fault.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/xflow-etl/xflow/sdk"
)

func main() {
	var services []sdk.Service
	add := func(service func(sdk.Info) sdk.Service, faults ...string) {
		for _, fault := range faults {
			services = append(services, service(sdk.Info{Code: fault}))
		}
	}
	add(func(i sdk.Info) sdk.Service { return newCodec(sdk.KindEncode, i) },
		"truncates", "needs-settings", "remembers", "scribbles", "unmarked", "panics", "exits")
	add(func(i sdk.Info) sdk.Service { return newCodec(sdk.KindEncrypt, i) }, "clear")
	add(newLeaker, "tells", "logs")
	add(newProtocol, "drops-versions")
	add(newParser, "cursor-early", "unbounded", "malformed", "deaf")
	add(newTransform, "drops-ends")
	add(newPromisingTransform, "drops-repeats", "drops-neighbours", "fills-down", "numbers-rows", "stamps-process", "rebuilds-tables")
	add(newPromisingProtocol, "drops-tags")
	add(newLenient, "lenient")
	add(newFormatter, "unflushed")
	add(newSource, "checkpoint-early", "stateless", "discards", "ack-once")
	add(newSink, "appends", "forgets", "buffers", "no-epochs")
	sdk.Serve(services...)
}

// A codec puts a byte before its input.
type codec struct {
	Mark  int `xflow:"mark" default:"1"`
	fault string
}

// encoded is shared by the instances of a process.
var encoded bool

func newCodec(k sdk.Kind, i sdk.Info) sdk.Service {
	return sdk.NewCodec(k, i, func(_ context.Context, _ *sdk.Env, c codec) (sdk.Codec, error) {
		c.fault = i.Code
		return c, nil
	})
}

func (c codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	if encoded = true; c.fault == "truncates" {
		f.Data = f.Data[:min(len(f.Data), 65535)]
	}
	_, err := dst.Write(append([]byte{byte(c.Mark)}, f.Data...))
	if c.fault == "scribbles" {
		clear(f.Data)
	}
	return err
}

func (c codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	data, marked := bytes.CutPrefix(f.Data, []byte{byte(c.Mark)})
	switch {
	case c.fault == "remembers" && !encoded:
		return errors.New("no dictionary")
	case marked:
		_, err := dst.Write(data)
		return err
	case c.fault == "unmarked":
		return errors.New("no mark")
	case c.fault == "panics":
		panic("no mark")
	case c.fault == "exits":
		os.Exit(3)
	}
	return sdk.Bad(errors.New("no mark"))
}

func newLeaker(i sdk.Info) sdk.Service {
	type settings struct {
		Password sdk.Secret `xflow:"password"`
	}
	return sdk.NewCodec(sdk.KindEncode, i, func(_ context.Context, env *sdk.Env, s settings) (sdk.Codec, error) {
		if i.Code == "logs" {
			env.Log.Debug("signing in", "with", string(s.Password))
		} else if s.Password != "" {
			return nil, fmt.Errorf("wrong password %q", string(s.Password))
		}
		return codec{}, nil
	})
}

type protocol struct{}

func newProtocol(i sdk.Info) sdk.Service {
	return sdk.NewProtocol(i, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) { return protocol{}, nil })
}

func (protocol) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	for i, run := range b.Rows {
		b.Rows[i] = run.Like()
		for _, row := range run.All() {
			row.Version = sdk.Version{}
			b.Rows[i].Append(row)
		}
	}
	_, err := b.WriteTo(dst)
	return err
}

func (protocol) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) { return sdk.ReadBatch(src) }
