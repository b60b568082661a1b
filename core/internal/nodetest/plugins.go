package nodetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/xflow-etl/xflow/plugins/binary"
	"github.com/xflow-etl/xflow/sdk"
)

// serveArgument makes a test binary act as the built-in plugins.
const serveArgument = "serve-test-plugins"

// Main is the TestMain of a package whose tests use a [World]. The test binary is its own
// plugin, and serves more beside the usual services.
func Main(m *testing.M, more ...sdk.Service) {
	if len(os.Args) < 2 || os.Args[1] != serveArgument {
		os.Exit(m.Run())
	}
	sdk.Serve(append(more,
		binary.Service(),
		sdk.NewSource(sdk.Info{Code: "spool"}, func(_ context.Context, _ *sdk.Env, s spool) (sdk.Source, error) { return &s, nil }),
		sdk.NewSource(sdk.Info{Code: "hasty"}, func(_ context.Context, _ *sdk.Env, s spool) (sdk.Source, error) { return &hasty{spool: s}, nil }),
		sdk.NewSink(sdk.Info{Code: "journal"}, func(_ context.Context, _ *sdk.Env, j journal) (sdk.Sink, error) {
			return j, nil
		}),
	)...)
}

// A spool emits each file of a folder as a batch. It renames the file to NAME.acked at Ack,
// and to NAME.finished at Finish.
type spool struct {
	Path sdk.Path `xflow:"path,required"`
	last string
}

func (s *spool) Read(_ context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	entries, err := os.ReadDir(string(s.Path))
	for _, e := range entries {
		name := e.Name()
		if name <= s.last || filepath.Ext(name) != "" {
			continue
		}
		s.last = name
		if err := emit(Batch(name), sdk.Checkpoint{Ack: []byte(name), Finish: []byte(name)}); err != nil {
			return err
		}
	}
	return err
}

func (s *spool) Ack(_ context.Context, token []byte) error { return s.rename(token, "", ".acked") }

func (s *spool) Finish(_ context.Context, token []byte) error {
	return errors.Join(s.rename(token, "", ".acked"), s.rename(token, ".acked", ".finished"))
}

func (s *spool) rename(token []byte, from, to string) error {
	name := filepath.Join(string(s.Path), string(token))
	if err := os.Rename(name+from, name+to); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// A hasty is a spool whose read after a Wait looks for no new file, as a busy database's looks
// for no new table. Its Wait makes the file PATH.waiting, and lasts until it is cancelled.
type hasty struct {
	spool
	waited atomic.Bool
}

func (h *hasty) Wait(ctx context.Context) error {
	h.waited.Store(true)
	if err := os.WriteFile(string(h.Path)+".waiting", nil, 0o600); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (h *hasty) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if h.waited.Swap(false) {
		return nil
	}
	return h.spool.Read(ctx, emit)
}

// Batch returns a batch of one small file.
func Batch(name string) *sdk.Batch {
	return &sdk.Batch{Parts: []sdk.Part{{File: sdk.File{ID: name, Name: name, Size: 2}, Data: []byte("ok"), Last: true}}}
}

// A journal appends the name of each file that it is given to the file at Path, repeats
// included. Every call fails while PATH.shut exists, and each batch is refused as bad while
// PATH.picky does. It has lost its place if the file is gone.
type journal struct {
	Path sdk.Path `xflow:"path,required"`
}

func (j journal) has(suffix string) bool {
	_, err := os.Stat(string(j.Path) + suffix)
	return err == nil
}

func (j journal) Write(_ context.Context, _ sdk.Mark, b *sdk.Batch) error {
	if j.has(".shut") {
		return errors.New("the journal is shut")
	}
	if j.has(".picky") && len(b.Parts) > 0 {
		return sdk.Bad(errors.New("the journal is picky"))
	}
	f, err := os.OpenFile(string(j.Path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	for _, p := range b.Parts {
		fmt.Fprintln(f, p.File.Name)
	}
	return f.Close()
}

func (j journal) Resume(context.Context, sdk.Mark) error {
	switch {
	case j.has(".shut"):
		return errors.New("the journal is shut")
	case !j.has(""):
		return sdk.Lost(errors.New("the journal is gone"))
	}
	return nil
}
