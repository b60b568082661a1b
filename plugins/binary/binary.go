// Package binary is the default protocol: a batch in the SDK's own layout.
package binary

import (
	"bytes"
	"context"
	"io"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
)

// version2 comes before a batch with an attribute that is no hint. A node that would
// pass over attributes takes it for a later layout, and holds the packet.
const version2 = "XFB\x02"

// Service returns the protocol "binary".
func Service() sdk.Service {
	info := sdk.Info{Code: "binary", Summary: "The compact default layout of a batch.", KeepsAttributes: true}
	return sdk.NewProtocol(info, func(context.Context, *sdk.Env, struct{}) (sdk.Protocol, error) {
		return protocol{}, nil
	})
}

type protocol struct{}

func (protocol) Wrap(_ context.Context, dst io.Writer, b *sdk.Batch) error {
	if !carry.OnlyHints(b) {
		if _, err := io.WriteString(dst, version2); err != nil {
			return err
		}
	}
	_, err := b.WriteTo(dst)
	return err
}

func (protocol) Unwrap(_ context.Context, src []byte) (*sdk.Batch, error) {
	return sdk.ReadBatch(bytes.TrimPrefix(src, []byte(version2)))
}
