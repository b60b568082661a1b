// Command testplugin is a third party's plugin, with services that misbehave on request.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

func main() {
	services := []sdk.Service{
		sdk.NewSource(sdk.Info{Code: "names"}, func(_ context.Context, _ *sdk.Env, s names) (sdk.Source, error) { return s, nil }),
		sdk.NewSource(sdk.Info{Code: "spool"}, func(_ context.Context, _ *sdk.Env, s spool) (sdk.Source, error) { return &s, nil }),
		sdk.NewCodec(sdk.KindEncode, sdk.Info{Code: "moody"}, func(_ context.Context, _ *sdk.Env, s moody) (sdk.Codec, error) { return s, nil }),
		sdk.NewSink(sdk.Info{Code: "ledger", Summary: "Notes each write.", Version: "1.2"},
			func(_ context.Context, _ *sdk.Env, s ledger) (sdk.Sink, error) { return s, nil }),
	}
	sdk.Serve(append(services, attributeServices()...)...)
}

// names emits one batch, with a file of each name.
type names struct {
	Names []string `xflow:"names,required"`
}

func (s names) Read(_ context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	var b sdk.Batch
	for i, name := range s.Names {
		b.Parts = append(b.Parts, sdk.Part{File: sdk.File{ID: fmt.Sprint(i), Name: name, Size: 2}, Data: []byte("ok"), Last: true})
	}
	return emit(&b, sdk.Checkpoint{})
}

// spool emits each file of a folder as a batch, and deletes it when acknowledged.
type spool struct {
	Path sdk.Path `xflow:"path,required"`
	last string
}

func (s *spool) Read(_ context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	entries, err := os.ReadDir(string(s.Path))
	for _, e := range entries {
		if e.Name() <= s.last {
			continue
		}
		data, err := os.ReadFile(filepath.Join(string(s.Path), e.Name()))
		if err != nil {
			return err
		}
		s.last = e.Name()
		part := sdk.Part{File: sdk.File{ID: e.Name(), Name: e.Name(), Size: int64(len(data))}, Data: data, Last: true}
		if err := emit(&sdk.Batch{Parts: []sdk.Part{part}}, sdk.Checkpoint{Ack: []byte(e.Name())}); err != nil {
			return err
		}
	}
	return err
}

func (s *spool) Ack(_ context.Context, token []byte) error {
	return os.RemoveAll(filepath.Join(string(s.Path), string(token)))
}

// moody passes data through, once it has acted on the file Mood and removed it.
type moody struct {
	Mood sdk.Path `xflow:"mood,required"`
}

func (s moody) Encode(ctx context.Context, dst io.Writer, f sdk.Frame) error {
	mood, _ := os.ReadFile(string(s.Mood))
	_ = os.Remove(string(s.Mood))
	switch string(mood) {
	case "hang":
		time.Sleep(time.Hour)
	case "exit":
		os.Exit(7)
	case "panic":
		panic("in a mood")
	case "env":
		if err := os.WriteFile(string(s.Mood)+".env", []byte(strings.Join(os.Environ(), "\n")), 0o600); err != nil {
			return err
		}
	}
	return s.Decode(ctx, dst, f)
}

func (moody) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	_, err := dst.Write(f.Data)
	return err
}

// ledger appends a line for each part that it is given, repeats included.
type ledger struct {
	Path  sdk.Path      `xflow:"path,required"`
	Delay time.Duration `xflow:"delay" doc:"Added to each write."`
	Gate  sdk.Path      `xflow:"gate" doc:"Writes fail while this file exists."`
}

func (s ledger) Write(_ context.Context, m sdk.Mark, b *sdk.Batch) error {
	if _, err := os.Stat(string(s.Gate)); err == nil {
		return errors.New("the gate is shut")
	}
	time.Sleep(s.Delay)
	f, err := os.OpenFile(string(s.Path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	for _, p := range b.Parts {
		fmt.Fprintf(f, "%s %d %s\n", b.Origin, m.Seq, p.File.Name)
	}
	return f.Close()
}
