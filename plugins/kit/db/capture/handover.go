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
	old  Predecessor
	next Reader
	// done is called once the checkpoint that ends the predecessor has been emitted.
	done func()
}

// Record implements [Recorder].
func (h *handover) Record(ctx context.Context, emit Emit) error { return record(ctx, h.Reader, emit) }

// Wait implements [Reader].
func (h *handover) Wait(context.Context) (due bool, err error) { return true, nil }

// Read implements [Reader].
func (h *handover) Read(ctx context.Context, emit Emit) error {
	if err := h.Reader.Read(ctx, emit); err != nil {
		return err
	}
	var legacies map[string]Legacy
	if testator, ok := h.Reader.(Testator); ok {
		legacies = testator.Legacies()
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

// An abandoner stands for the last reader of a predecessor whose changes the block can no longer send.
type abandoner struct {
	env  *sdk.Env
	mode string
}

func (abandoner) Units() []*snapshot.Unit            { return nil }
func (abandoner) Resume(context.Context) error       { return nil }
func (abandoner) Wait(context.Context) (bool, error) { return true, nil }

func (a abandoner) Read(ctx context.Context, _ Emit) error {
	return a.env.Doubt(ctx, Abandoned(a.mode))
}
