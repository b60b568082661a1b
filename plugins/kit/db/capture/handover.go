package capture

import (
	"context"
	"fmt"
	"maps"

	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/sdk"
)

// A handover is a predecessor's last reader. The feed that takes over was recording before it was prepared.
type handover struct {
	Reader
	env  *sdk.Env
	old  Predecessor
	next Reader
	// done is called once the checkpoint that ends the predecessor has been emitted.
	done func()
}

// usable reports whether the pipeline can take what the predecessor gives.
func (h *handover) usable() bool {
	_, versions := h.old.(Versioner)
	return versions || !h.env.Versioned
}

// Units implements [Reader].
func (h *handover) Units() []*snapshot.Unit {
	if !h.usable() {
		return nil
	}
	return h.Reader.Units()
}

// Record implements [Recorder].
func (h *handover) Record(ctx context.Context, emit Emit) error { return record(ctx, h.Reader, emit) }

// Wait implements [Reader].
func (h *handover) Wait(context.Context) (due bool, err error) { return true, nil }

// Read implements [Reader].
func (h *handover) Read(ctx context.Context, emit Emit) error {
	legacies, err := h.finish(ctx, emit)
	if err != nil {
		return err
	}
	c := sdk.Checkpoint{Ack: []byte(retirePrefix + h.old.Name()), State: map[string][]byte{}}
	for _, key := range h.old.StateKeys() {
		c.State[key] = nil
	}
	if heir, ok := h.next.(Heir); ok {
		state, err := heir.Inherit(ctx, legacies)
		if err != nil {
			return err
		}
		maps.Copy(c.State, state)
	}
	if err := emit(new(sdk.Batch), c); err != nil {
		return err
	}
	h.done()
	return ErrReplan
}

// finish sends the predecessor's last changes, and returns what it passes on.
func (h *handover) finish(ctx context.Context, emit Emit) (legacies map[string]Legacy, err error) {
	if !h.usable() {
		return nil, h.env.Doubt(ctx, Abandoned(h.old.Name()))
	}
	if err := h.Reader.Read(ctx, emit); err != nil {
		return nil, err
	}
	if testator, ok := h.Reader.(Testator); ok {
		legacies = testator.Legacies()
	}
	return legacies, nil
}

// Abandoned returns the doubt of a block that has left a mode without sending that one's last changes.
func Abandoned(mode string) sdk.Doubt {
	return sdk.Doubt{Reason: fmt.Sprintf("the block no longer has mode %q, whose last changes were not sent", mode), Heal: true}
}

// Close drops both readers.
func (h *handover) Close() error {
	closeReader(h.Reader)
	closeReader(h.next)
	return nil
}
