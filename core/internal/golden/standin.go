package golden

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/sdk"
)

// StandIns returns the services that take the place of extracts and loads.
func StandIns() (services []sdk.Service) {
	for _, carries := range []sdk.Content{sdk.ContentFiles, sdk.ContentRecords, ""} {
		info := sdk.Info{Code: config.StandIn(carries), Carries: carries}
		services = append(services,
			sdk.NewSource(info, func(_ context.Context, env *sdk.Env, t tape) (sdk.Source, error) { return player{t, env}, nil }),
			sdk.NewSink(info, func(_ context.Context, _ *sdk.Env, t tape) (sdk.Sink, error) { return t, nil }))
	}
	return services
}

// A tape is a folder of batches, a file to each, whose names sort in their order.
type tape struct {
	Dir string `xflow:"dir" json:"dir"`
}

// stream returns the part of a load's tape that holds one stream.
func (t tape) stream(name string) tape {
	return tape{filepath.Join(t.Dir, fmt.Sprintf("%x", sha256.Sum256([]byte(name))))}
}

const frameName = "%020d-%020d"

func (t tape) put(epoch, seq uint64, b *sdk.Batch) error {
	data, err := b.Bytes()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(t.Dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.Dir, fmt.Sprintf(frameName, epoch, seq)), data, 0o600)
}

// each calls f with the batches whose names follow after.
func (t tape) each(after string, f func(name string, b *sdk.Batch) error) error {
	entries, err := os.ReadDir(t.Dir)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	for _, e := range entries {
		if e.Name() <= after {
			continue
		}
		data, err := os.ReadFile(filepath.Join(t.Dir, e.Name()))
		if err != nil {
			return err
		}
		b, err := sdk.ReadBatch(data)
		if err != nil {
			return err
		}
		if err := f(e.Name(), b); err != nil {
			return err
		}
	}
	return nil
}

// Write records a batch. One that comes again replaces itself.
func (t tape) Write(_ context.Context, m sdk.Mark, b *sdk.Batch) error {
	return t.stream(m.Stream).put(m.Epoch, m.Seq, b)
}

type player struct {
	tape tape
	env  *sdk.Env
}

// Read emits the batches that xflow has yet to take.
func (p player) Read(ctx context.Context, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	const key = "played"
	var played string
	for entry, err := range p.env.State(ctx, key) {
		if err != nil {
			return err
		}
		played = string(entry.Value)
	}
	return p.tape.each(played, func(name string, b *sdk.Batch) error {
		return emit(b, sdk.Checkpoint{State: map[string][]byte{key: []byte(name)}})
	})
}
