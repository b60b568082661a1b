// Package sdktest tests services, with no xflow process.
//
// [Check] tests that a service keeps its contract. To test what is particular to
// it, [Open] it on a [Host] and call its methods.
package sdktest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// Settings are a block's settings, as they cross to a plugin: a duration is a
// [time.Duration], a row expression an [sdk.Expr], a secret is a string, and blocks are a
// map by label.
type Settings map[string]any

// A Host stands in for xflow. Change its Env before [Open].
type Host struct {
	Env sdk.Env
	// State holds what [Host.Store] has been given.
	State map[string][]byte
	// Aside lists what has been set aside.
	Aside []sdk.Aside

	t      testing.TB
	doubts doubts
}

// NewHost returns the host of a node named "local".
func NewHost(t testing.TB) *Host {
	h := &Host{t: t, State: map[string][]byte{}}
	h.Env = sdk.Env{
		Node: "local", Pipeline: "test", Block: "test", DataDir: t.TempDir(), Origins: []string{"local"},
		Batch: sdk.Limits{Bytes: 4_000_000, Rows: 50_000}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		State: h.state, SetAside: h.setAside, Doubt: h.doubts.add, Review: h.doubts.review,
	}
	return h
}

// Open opens an instance of a service, as the interface T, and closes it when the test ends.
func Open[T any](h *Host, s sdk.Service, settings Settings) (T, error) {
	var instance T
	data, err := json.Marshal(settings)
	if err != nil {
		return instance, err
	}
	opened, err := s.Open(h.t.Context(), &h.Env, data)
	if err != nil {
		return instance, err
	}
	if c, ok := opened.(io.Closer); ok {
		h.t.Cleanup(func() { _ = c.Close() })
	}
	instance, ok := opened.(T)
	if !ok {
		h.t.Fatalf("%s %q is not a %T", s.Kind(), s.Info().Code, new(T))
	}
	return instance, nil
}

// Store applies a checkpoint's changes to State.
func (h *Host) Store(c sdk.Checkpoint) {
	for key, value := range c.State {
		if h.State[key] = slices.Clone(value); value == nil {
			delete(h.State, key)
		}
	}
}

func (h *Host) state(_ context.Context, prefix string) iter.Seq2[sdk.Entry, error] {
	return func(yield func(sdk.Entry, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(h.State)) {
			if strings.HasPrefix(key, prefix) && !yield(sdk.Entry{Key: key, Value: h.State[key]}, nil) {
				return
			}
		}
	}
}

func (h *Host) setAside(a sdk.Aside) error {
	a.Row, a.Rows, a.Parts = a.Row.Clone(), cmp.Or(a.Rows, &sdk.Rows{}).Like(), slices.Clone(a.Parts)
	for i := range a.Parts {
		a.Parts[i].Data = slices.Clone(a.Parts[i].Data)
	}
	h.Aside = append(h.Aside, a)
	return nil
}
