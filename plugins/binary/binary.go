// Package binary is the default protocol: a batch in the SDK's own layout.
package binary

import (
	"context"
	"io"

	"github.com/xflow-etl/xflow/sdk"
)

// Service returns the protocol "binary".
func Service() sdk.Service {
	info := sdk.Info{Code: "binary", Summary: "The compact default layout of a batch."}
	return sdk.NewProtocol(info, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) {
		return protocol{}, nil
	})
}

type protocol struct{}

func (protocol) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	_, err := b.WriteTo(dst)
	return err
}

func (protocol) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) { return sdk.ReadBatch(src) }
