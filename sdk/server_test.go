package sdk

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A call finds its instance before it takes its turn, so Close may come between.
func TestNoCallBeginsAfterClose(t *testing.T) {
	s := &server{instances: map[uint64]*instance{1: {aside: &asides{}, impl: struct{}{}}}}
	in, _, err := lookup[any](s, 1)
	if err != nil {
		t.Fatal(err)
	}
	if err := in.begin(); err != nil {
		t.Fatal(err)
	}
	in.end()
	if _, err := s.Close(t.Context(), &wire.InstanceRequest{Instance: 1}); err != nil {
		t.Fatal(err)
	}
	if in.begin() == nil {
		t.Error("a call began on a closed instance")
	}
}
