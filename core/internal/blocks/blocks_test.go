package blocks_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

func TestSetRunsAWireStageAndUndoesIt(t *testing.T) {
	w := nodetest.New(t, nodetest.Direct)
	set := w.Parts("a").Blocks
	protocol, stages := set.Pipeline.Wire[0], set.Pipeline.Stages()
	shared := set.Shared(protocol)
	if set.Shared(protocol) != shared || set.Private(protocol) == shared {
		t.Fatal("instances are shared wrongly")
	}
	batch, err := nodetest.Batch("x").Bytes()
	w.Check(err)
	var watch monitor.Stopwatch
	body, err := blocks.Wire(&watch, service.Data{Bytes: batch}, slices.All(stages), func(_ int, in service.Data) (service.Data, error) {
		return shared.Encode(t.Context(), in, nil, nil)
	})
	w.Check(err)
	defer body.Release()
	if len(watch.Steps) != 1 || watch.Steps[0].Kind != sdk.KindProtocol || watch.Steps[0].Bytes != int64(len(body.Bytes)) {
		t.Errorf("steps: %+v", watch.Steps)
	}

	undo := func(_ int, in service.Data) (service.Data, error) {
		return set.Decoder(stages[0]).Decode(t.Context(), in, nil, nil)
	}
	back, err := blocks.Wire(&watch, body, slices.Backward(stages), undo)
	w.Check(err)
	defer back.Release()
	if !bytes.Equal(back.Bytes, batch) {
		t.Error("the batch came back changed")
	}
	_, err = blocks.Wire(&watch, service.Data{Bytes: []byte("noise")}, slices.Backward(stages), undo)
	if err == nil || !strings.HasPrefix(err.Error(), `protocol "binary": `) {
		t.Errorf("the error does not name its stage: %v", err)
	}
}
