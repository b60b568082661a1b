// Package base64 encodes packet bodies as text.
package base64

import (
	"context"
	"encoding/base64"
	"io"

	"github.com/xflow-etl/xflow/sdk"
)

// Service returns the encode stage "base64".
func Service() sdk.Service {
	info := sdk.Info{Code: "base64", Summary: "Standard padded base64 (RFC 4648)."}
	return sdk.NewCodec(sdk.KindEncode, info, func(context.Context, *sdk.Env, struct{}) (sdk.Codec, error) {
		return codec{}, nil
	})
}

type codec struct{}

func (codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	out := sdk.Buffer(dst, base64.StdEncoding.EncodedLen(len(f.Data)))
	_, err := dst.Write(base64.StdEncoding.AppendEncode(out, f.Data))
	return err
}

func (codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	out, err := base64.StdEncoding.AppendDecode(sdk.Buffer(dst, base64.StdEncoding.DecodedLen(len(f.Data))), f.Data)
	if err != nil {
		return sdk.Bad(err)
	}
	_, err = dst.Write(out)
	return err
}
